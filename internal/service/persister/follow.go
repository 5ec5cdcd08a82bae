package persister

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/service/daemon"
)

const (
	// leastRest lets changes gather, so that a busy system makes few requests.
	leastRest = 2 * time.Second
	// mostRest is how soon a summary that was not due is looked at again.
	mostRest = mirror.DefaultSummaryEvery / 2
	// restFactor is how much longer the persister rests than it spent asking the
	// other services, which bounds the share of their time that it takes.
	restFactor = 10
)

// follow syncs after each change, and on a timer, until ctx is done.
func (p *Persister) follow(ctx context.Context, roster *bus.Roster) error {
	afterFailure := &backoff.ExponentialBackOff{InitialInterval: leastRest, MaxInterval: mostRest, Multiplier: 2}
	var conditions []mirror.Condition
	for ctx.Err() == nil {
		if !roster.Share().Owns[0] {
			p.rest(ctx, time.Second, nil) // Another is active, and this one stands by.
			continue
		}
		// The ends are read first, so that a change during the sync is not missed.
		changes, err := p.changes(ctx)
		if bus.IsPermanent(err) {
			return err
		}
		err = errors.Join(err, p.sync(ctx))
		conditions = p.logChanges(conditions)
		if err != nil && !errors.Is(err, context.Canceled) {
			p.rest(ctx, afterFailure.NextBackOff(), nil)
			continue
		}
		afterFailure.Reset()
		if p.rest(ctx, min(max(leastRest, restFactor*p.source.cost()), mostRest), nil) && err == nil {
			p.rest(ctx, mostRest, changes)
		}
	}
	return nil
}

// sync is one routine sync, which gives way to the operator's.
func (p *Persister) sync(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.mu.Lock()
	restored := p.restored
	p.interrupt = cancel
	p.mu.Unlock()

	m, err := p.open(ctx)
	if err == nil {
		err = m.Sync(ctx, p.source)
	}
	if restored && ctx.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.restored = false
	}
	return err
}

// giveWay stops the routine sync in hand, which may be waiting out an outage.
func (p *Persister) giveWay() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interrupt()
}

// changes returns a wait for each stream, which ends once the stream has grown
// from where it is now. It reads only that far, however busy the stream is.
func (p *Persister) changes(ctx context.Context) (waits []daemon.Task, _ error) {
	b := p.source.Bus
	for _, stream := range []*bus.Stream{b.Ledger, b.Attestations, b.Commitments} {
		end, err := stream.End(ctx)
		if err != nil {
			return nil, err
		}
		waits = append(waits, func(ctx context.Context) error {
			return stream.Tail(ctx, end.Seq+1, func(bus.Record) error { return bus.Permanent(errWoken) })
		})
	}
	return waits, nil
}

var errWoken = errors.New("woken")

// rest waits for d, a nudge, or one of the waits to end. It reports whether all
// of d passed.
func (p *Persister) rest(ctx context.Context, d time.Duration, waits []daemon.Task) bool {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return daemon.Together(ctx, append(waits, func(ctx context.Context) error {
		select {
		case <-p.nudged:
			return errWoken
		case <-ctx.Done():
			return nil
		}
	})...) == nil
}

// nudge has the next routine sync start without delay.
func (p *Persister) nudge() {
	select {
	case p.nudged <- struct{}{}:
	default:
	}
}
