package stage

import (
	"context"

	"github.com/keepword/keepword/internal/state"
)

// A chore is a change that the loop makes for someone else.
type chore struct {
	change func(*state.Tx)
	done   chan error
}

// Do calls change between two inputs, on state that is all saved, and commits what it does.
// No decision may rest on that. The stage waits meanwhile, so it must be quick.
func (r *Runner) Do(ctx context.Context, change func(*state.Tx)) error {
	c := chore{change, make(chan error, 1)}
	select {
	case r.chores <- c:
		return <-c.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *loop) do(ctx context.Context, c chore) error {
	err := l.flush(ctx)
	if err == nil {
		c.change(l.tx.Tx)
		err = l.save()
	}
	c.done <- err
	return err
}
