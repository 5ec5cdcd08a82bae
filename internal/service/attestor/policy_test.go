package attestor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

type slowRecord struct {
	pipeline.Record
	takes time.Duration
}

func (r slowRecord) HadMessage(context.Context, string, uint64) (bool, error) {
	time.Sleep(r.takes)
	return true, nil
}

// thinker asks the record one thing, and then takes its time.
type thinker struct {
	record judge.Record
	takes  time.Duration
}

func (p *thinker) Decide(ctx context.Context, _ events.Word, _ string, _ attest.CommitmentContext) (attest.Decision, error) {
	_, _ = p.record.HadMessage(ctx, "shop", 1)
	time.Sleep(p.takes)
	return attest.Decision{}, ctx.Err()
}

func TestOurSlownessIsNotThePolicys(t *testing.T) {
	for _, c := range []struct {
		record, policy time.Duration
		want           error
	}{
		{20 * time.Second, time.Second, nil},
		{time.Second, time.Minute, context.DeadlineExceeded},
		{time.Minute, 0, judge.ErrSlow},
		{25 * time.Second, 10 * time.Second, judge.ErrSlow},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := &watched{Record: slowRecord{takes: c.record}, log: zerolog.Nop()}
			w.policy = &thinker{w, c.policy}
			if _, err := w.Decide(t.Context(), events.WordDone, "welder", attest.CommitmentContext{}); !errors.Is(err, c.want) {
				t.Errorf("with a record that takes %s and a policy that takes %s, the error is %v, want %v", c.record, c.policy, err, c.want)
			}
		})
	}
}
