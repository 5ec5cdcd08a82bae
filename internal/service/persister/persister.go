// Package persister is the service that keeps the mirror in Cathedral.
//
// Nothing in the pipeline waits for it. It watches the streams only to learn
// that something has changed, and then asks the other services what. It keeps
// no cursor: each sync starts from what the mirror holds.
package persister

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/keepword/keepword/internal/bus/metrics"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

// A Persister is run once.
type Persister struct {
	config
	// Set by Run, before anything else reads them.
	log    zerolog.Logger
	folder daemon.Folder
	source *source

	opening *semaphore.Weighted // Held while the seal key is looked for.
	nudged  chan struct{}       // Asks for a sync without delay.

	mu        sync.Mutex     // Guards the rest, and is never held across a request.
	mirror    *mirror.Mirror // Nil until there is a seal key.
	unopened  error          // Why there is none.
	retrying  string
	restored  bool   // A restore has ended since the latest sync began.
	interrupt func() // Stops the routine sync in hand.
}

// New returns a persister as the environment describes it. It contacts nobody.
func New(getenv func(string) string) (p *Persister, err error) {
	p = &Persister{opening: semaphore.NewWeighted(1), nudged: make(chan struct{}, 1), interrupt: func() {}}
	if p.config, err = readConfig(getenv, p.watch); err != nil {
		return nil, err
	}
	return p, nil
}

// Run keeps the mirror and answers queries until ctx is done. It then stops at
// once, whatever the server is doing: the next start makes up for what is left.
func (p *Persister) Run(ctx context.Context, env daemon.Env) error {
	p.log, p.folder, p.source = env.Log, env.Folder, newSource(env.Bus)
	ctx, cancel := context.WithCancel(ctx)
	jobs := &jobs{ctx: ctx, replica: query.NewReplica()}
	defer jobs.running.Wait()
	defer cancel()

	server, err := env.Bus.Serve(query.Persister)
	if err != nil {
		return err
	}
	defer server.Stop()
	query.MirrorStatus.Answer(server, func(ctx context.Context, _ views.None) (query.Mirror, error) {
		s, _ := p.freshStatus(ctx)
		return s, nil
	})
	query.MirrorHealth.Answer(server, func(context.Context, views.None) (query.Health, error) { return p.Health(), nil })
	query.MirrorInBrief.Answer(server, func(ctx context.Context, _ views.None) (query.MirrorBrief, error) { return p.brief(ctx), nil })
	query.StartJob.Answer(server, func(_ context.Context, task query.Task) (query.Job, error) { return p.start(jobs, task) })
	jobs.replica.Jobs().Answer(server, func(ctx context.Context, id string) (query.Job, error) {
		job, err := jobs.await(ctx, id)
		job.Mirror = p.status()
		return job, err
	})
	if err := server.Listen(ctx); err != nil {
		return err
	}
	p.announce()
	env.Started()
	roster := env.Bus.Roster(query.Persister, true)
	if !p.on() {
		return roster.Run(ctx)
	}
	defer metrics.WatchMirrorBacklog(func() float64 { return float64(p.status().Backlog) })()
	roster.Report(0, nil)
	return daemon.Together(ctx, roster.Run, func(ctx context.Context) error { return p.follow(ctx, roster) })
}

func (p *Persister) announce() {
	if !p.on() {
		p.log.Info().Msg(errOff.Error())
		return
	}
	p.log.Info().Str("server", p.server).Int("accounts", len(p.accounts())).Msg("mirroring ledgers and trust")
	if p.Bridge {
		p.log.Warn().Msg(envBridge + " is set: that form shows holdouts to whoever wakes the account, and snapshots keep it for good")
	}
}

// watch hears of each try of a request to the server, and then of how it ends.
func (p *Persister) watch() func(error) {
	slow := time.AfterFunc(slowAnswer, func() { p.noteRetrying(fmt.Sprintf("the server has not answered a request for over %s", slowAnswer)) })
	return func(err error) {
		slow.Stop()
		switch {
		case errors.Is(err, cathedral.ErrUnavailable):
			p.noteRetrying(err.Error())
		case !errors.Is(err, context.Canceled):
			p.noteRetrying("")
		}
	}
}

// slowAnswer is how long a try may hang before that is shown.
const slowAnswer = 3 * time.Second

func (p *Persister) noteRetrying(why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retrying = why
}
