package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/service/daemon"
)

// missingFor is how long a stage may have no replica before that is an alert.
// Services start in any order, and restart.
const missingFor = 30 * time.Second

// A Stall is a stage that makes no progress.
type Stall struct {
	Stage string `json:"stage"`
	Cause string `json:"cause"`
}

// A stageWatch follows the replicas' heartbeats. It is safe for concurrent use.
type stageWatch struct {
	stalls atomic.Pointer[[]Stall] // Nil while that is not known.
}

func (w *stageWatch) run(ctx context.Context, b *bus.Bus) error {
	heard := map[string]time.Time{}
	for ctx.Err() == nil {
		beats, err := b.Heartbeats(ctx)
		if err != nil || !b.Conn.IsConnected() {
			clear(heard) // Silence then says nothing of the stages.
			w.stalls.Store(nil)
			daemon.Sleep(ctx, time.Second)
			continue
		}
		if stalls, sure := stallsOf(beats, heard, time.Now()); sure {
			w.stalls.Store(&stalls)
		}
	}
	return nil
}

// stallsOf returns the stages that are held up or not running, and updates when each
// was last heard. It is not sure while one is silent, but has not been so for long.
func stallsOf(beats []bus.Heartbeat, heard map[string]time.Time, now time.Time) (stalls []Stall, sure bool) {
	sure = true
	for _, stage := range pipeline.Stages {
		cause, running := "", false
		for _, beat := range beats {
			if beat.Role == stage.Name {
				cause, running = cmp.Or(cause, beat.HeldUp), true
			}
		}
		if running || heard[stage.Name].IsZero() {
			heard[stage.Name] = now
		}
		if !running {
			cause, sure = "no replica runs it", sure && now.Sub(heard[stage.Name]) >= missingFor
		}
		if cause != "" {
			stalls = append(stalls, Stall{stage.Name, cause})
		}
	}
	return stalls, sure
}

// noteStalls adds an alert to d for each stage that has newly stopped.
func (p *progress) noteStalls(d *digest, stalls []Stall) {
	known := p.Stalled
	p.Stalled = nil
	for _, s := range stalls {
		p.Stalled = append(p.Stalled, s.Stage)
		if !slices.Contains(known, s.Stage) {
			d.add(Alert{Kind: KindStage, Stage: &s, Link: "/system", Text: fmt.Sprintf(
				"The %s makes no progress, so findings and trust are not up to date: %s.", s.Stage, s.Cause)})
		}
	}
}
