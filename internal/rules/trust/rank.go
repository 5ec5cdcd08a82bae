package trust

import (
	"math"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// A rank sorts a pool's attestations by weight. They fade alike, so their
// order never changes: it is that of log2(confidence) + time/half-life.
type rank struct {
	agent      string
	favourable bool
	halfLife   events.Duration
	order, id  uint64
}

func rankOf(a events.Attestation) rank {
	// Processors differ in a logarithm's last bits, and a key must not.
	weight := math.Round(math.Log2(a.Confidence)*1e9)/1e9 + float64(a.Time.UnixMicro())/1e6/time.Duration(a.HalfLife).Seconds()
	order := math.Float64bits(weight) ^ 1<<63
	if weight < 0 {
		order = ^math.Float64bits(weight)
	}
	return rank{a.Agent, a.Verdict.Favourable(), a.HalfLife, order, a.ID}
}

// pool returns the start of the key of every rank in r's pool.
func (r rank) pool() string {
	return state.Key(r.agent, strconv.FormatBool(r.favourable), state.Num(uint64(r.halfLife)), "")
}

func (r rank) key() string { return r.pool() + state.Num(r.order) + state.Num(r.id) }
