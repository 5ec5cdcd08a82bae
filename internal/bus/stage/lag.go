package stage

import "context"

// A Lag is how far a consumer has still to read in a stream.
type Lag struct {
	Consumer string `json:"consumer"`
	Stream   string `json:"stream"`
	Behind   uint64 `json:"behind"` // Records.
}

// Lag returns how far the stage is behind its input. It does not wait for the stage.
func (r *Runner) Lag(ctx context.Context) (Lag, error) {
	end, err := r.in.End(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	return Lag{r.stage.Name, r.stage.In.Name, end.Seq - min(end.Seq, r.position)}, err
}
