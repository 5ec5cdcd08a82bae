package bus

import "context"

// maxConsumers bounds the consumers that are looked at on each stream.
const maxConsumers = 1000

// A Durable is a consumer of the users' own. None of keepword's is durable.
type Durable struct {
	Name   string
	Behind uint64 // How many records it has yet to acknowledge.
	Done   uint64 // It has acknowledged all up to this sequence.
}

// Durables returns the stream's.
func (s *Stream) Durables(ctx context.Context) (found []Durable, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	consumers, looked := s.handle.ListConsumers(ctx), 0
	for c := range consumers.Info() {
		if c.Config.Durable != "" {
			found = append(found, Durable{c.Name, c.NumPending + uint64(c.NumAckPending), c.AckFloor.Stream})
		}
		if looked++; looked == maxConsumers {
			return found, nil
		}
	}
	return found, consumers.Err()
}
