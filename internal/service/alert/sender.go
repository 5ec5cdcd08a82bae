package alert

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// pollInterval is the pause between steps that have nothing to send.
	pollInterval = 500 * time.Millisecond
	// claimTime is longer than an attempt to send. If a replica dies in one, the alert is delayed this long.
	claimTime = sendTimeout + 5*time.Second
	// scoresTimeout is how long findings wait for an attestor that is behind.
	scoresTimeout = 5 * time.Second
)

var alerting = pipeline.TypesOf(events.Finding{}, events.Attestation{})

// A sender serves one webhook from one replica.
type sender struct {
	daemon.Env
	hook   webhook
	store  progressStore
	stages *stageWatch
}

func (c *sender) streams() []*bus.Stream {
	return []*bus.Stream{c.Bus.Commitments, c.Bus.Attestations, c.Bus.Ledger}
}

// register starts a new webhook at the streams' ends. One that is known is tried at
// once, since a restart is how its settings get mended.
func (c *sender) register(ctx context.Context) (err error) {
	if c.store, err = openProgressStore(ctx, c.Bus, c.hook.Name); err != nil {
		return err
	}
	p, err := c.store.load(ctx)
	if err != nil {
		return err
	}
	if p.revision != 0 && !time.Now().Before(p.Retry) {
		return nil
	}
	if p.revision == 0 {
		_, err = c.readFindings(ctx, &p.progress, new(digest))
	}
	p.Retry = time.Time{}
	if err == nil {
		err = c.store.save(ctx, &p)
	}
	if errors.Is(err, errConflict) {
		return nil
	}
	return err
}

func (c *sender) run(ctx context.Context) error {
	return bus.Retry(ctx, c.Log, "alerts are held up", func() error {
		for ctx.Err() == nil {
			began := time.Now()
			more, err := c.step(ctx)
			if err != nil && !errors.Is(err, errConflict) {
				return err
			}
			if !more {
				daemon.Sleep(ctx, pollInterval+min(time.Since(began), 10*pollInterval)) // Costly steps come less often.
			}
		}
		return nil
	})
}

// step sends one alert or collects new ones, and reports whether an alert is due at once.
func (c *sender) step(ctx context.Context) (more bool, _ error) {
	p, err := c.store.load(ctx)
	switch now := time.Now().UTC(); {
	case err != nil:
	case p.maySend(now):
		err = c.deliver(ctx, &p, now)
	case p.mayCollect(now):
		err = c.collect(ctx, &p)
	}
	return err == nil && p.maySend(time.Now()), err
}

// deliver sends the first alert in the outbox, unless another replica claims it first.
func (c *sender) deliver(ctx context.Context, p *storedProgress, now time.Time) error {
	// Shutdown does not cancel an attempt, since the alert would then be sent twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTime)
	defer cancel()
	p.Claimed = now.Add(claimTime)
	if err := c.store.save(ctx, p); err != nil {
		return err
	}
	failure := c.hook.send(ctx, p.Outbox[0], now)
	if errors.Is(failure, errGone) {
		c.Log.Error().Msgf("the webhook %v", failure)
	} else if failure != nil {
		c.Log.Warn().Int("tries", p.Failures+1).Msgf("the webhook %v; it will be tried again", failure)
	}
	p.noteAttempt(failure, time.Now().UTC(), c.hook.gap())
	return c.store.save(ctx, p)
}

// collect queues the new alerts and advances the cursors, in one write.
func (c *sender) collect(ctx context.Context, p *storedProgress) error {
	var d digest
	full, scored, stalled := slices.Clone(p.Full), p.Scored, p.Stalled
	if stalls := c.stages.stalls.Load(); stalls != nil {
		p.noteStalls(&d, *stalls)
	}
	for _, disk := range disks(ctx, c.Env) {
		p.noteDisk(&d, disk, c.hook.DiskAbove)
	}
	moved, err := c.readFindings(ctx, &p.progress, &d)
	if err != nil {
		return err
	}
	// Scores fade by the record's clock, so they change only when a stream does.
	if max(c.hook.TrustBelow, c.hook.RecentBelow) > 0 && (moved || !scored) {
		p.Scored = c.readScores(ctx, &p.progress, &d)
	}
	if !moved && d.total == 0 && p.Scored == scored && slices.Equal(p.Full, full) && slices.Equal(p.Stalled, stalled) {
		return nil
	}
	p.queue(d, "alert-"+rand.Text(), time.Now().UTC())
	return c.store.save(ctx, p)
}

// readFindings moves the cursors to the streams' ends. A stream for which p has no
// cursor is not read, so nobody is sent history.
func (c *sender) readFindings(ctx context.Context, p *progress, d *digest) (moved bool, _ error) {
	before := maps.Clone(p.Read)
	for _, stream := range c.streams() {
		end, err := stream.End(ctx)
		if err != nil {
			return false, err
		}
		if read, known := p.Read[stream.ID]; known && read < end.Seq {
			if err := c.readStream(ctx, stream, read+1, end.Seq, d); err != nil {
				return false, err
			}
		}
		p.Read[stream.ID] = end.Seq
	}
	return !maps.Equal(before, p.Read), nil
}

func (c *sender) readStream(ctx context.Context, stream *bus.Stream, from, to uint64, d *digest) error {
	oldest, err := stream.Oldest(ctx)
	if err != nil {
		return err
	}
	if from < oldest {
		c.Log.Warn().Str("stream", stream.Name).Uint64("records", oldest-from).Msg("the webhook was behind, and gets no alerts for what has been forgotten")
	}
	for record, err := range stream.Read(ctx, ">", max(from, oldest)) {
		if err != nil || record.Seq > to {
			return err
		}
		if alerting.Skips(record) {
			continue
		}
		fact, _ := record.Fact() // One that this release cannot read is no finding that it knows.
		switch body := fact.Body.(type) {
		case events.Finding:
			if slices.Contains(c.hook.Findings, body.Kind) {
				d.add(ofFinding(body))
			}
		case events.Attestation:
			if a := ofAttestation(body); a.Kind == KindFailure && c.hook.Failures || a.Kind == KindChallenge && c.hook.Challenges {
				d.add(a)
			}
		}
	}
	return nil
}

// readScores reports whether it saw every score. Findings do not wait on that.
func (c *sender) readScores(ctx context.Context, p *progress, d *digest) bool {
	ctx, cancel := context.WithTimeout(ctx, scoresTimeout)
	defer cancel()
	services := query.NewClient(c.Bus)
	if !services.Running(ctx, views.Attestor) {
		return false
	}
	for score, err := range listing.All(ctx, listing.Filter{Limit: listing.MaxLimit}, services.Scores) {
		if err != nil {
			return false
		}
		p.noteScore(d, score, levels{c.hook.TrustBelow, c.hook.RecentBelow})
	}
	return true
}

func (c *sender) status(ctx context.Context) (query.Webhook, error) {
	p, err := c.store.load(ctx)
	status := query.Webhook{Name: c.hook.Name, Waiting: len(p.Outbox), Delivered: p.Delivered, Failing: p.Failing}
	for _, stream := range c.streams() {
		if err != nil {
			break
		}
		var end bus.End
		end, err = stream.End(ctx)
		status.Behind += end.Seq - min(end.Seq, p.Read[stream.ID])
	}
	return status, err
}
