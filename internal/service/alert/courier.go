package alert

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// rest is the pause between rounds that have nothing to send.
	rest = 500 * time.Millisecond
	// claimTime outlasts a try. A replica that dies in one holds the alert up for this long.
	claimTime = sendTime + 5*time.Second
	// scoresTime is how long findings wait for an attestor that is behind.
	scoresTime = 5 * time.Second
)

// findingType spares a courier from decoding the facts that are not for it.
var findingType = []byte(events.Fact{Body: events.Finding{}}.Type())

// A courier serves one webhook from one replica.
type courier struct {
	daemon.Env
	hook  webhook
	shelf shelf
}

func (c *courier) streams() []*bus.Stream {
	return []*bus.Stream{c.Bus.Commitments, c.Bus.Attestations, c.Bus.Ledger}
}

// enrol starts a new webhook at the streams' ends. One that is known is tried at
// once, since a restart is how its settings get mended.
func (c *courier) enrol(ctx context.Context) (err error) {
	if c.shelf, err = openShelf(ctx, c.Bus, c.hook.Name); err != nil {
		return err
	}
	p, err := c.shelf.load(ctx)
	if err != nil {
		return err
	}
	if p.revision != 0 && !time.Now().Before(p.Retry) {
		return nil
	}
	if p.revision == 0 {
		_, err = c.readFindings(ctx, &p.progress, new(digest))
	}
	p.Retry = (time.Time{})
	if err == nil {
		err = c.shelf.save(ctx, &p)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (c *courier) run(ctx context.Context) error {
	return bus.Retry(ctx, c.Log, "alerts are held up", func() error {
		for ctx.Err() == nil {
			began := time.Now()
			more, err := c.round(ctx)
			if err != nil && !errors.Is(err, errOvertaken) {
				return err
			}
			if !more {
				select {
				case <-ctx.Done():
				case <-time.After(rest + min(time.Since(began), 10*rest)): // Costly rounds come less often.
				}
			}
		}
		return nil
	})
}

// round takes one step, and reports whether there is another to take at once.
func (c *courier) round(ctx context.Context) (more bool, _ error) {
	p, err := c.shelf.load(ctx)
	switch now := time.Now().UTC(); {
	case err != nil:
	case p.maySend(now):
		err = c.deliver(ctx, &p, now)
	case p.mayGather(now):
		err = c.gather(ctx, &p)
	}
	return err == nil && p.maySend(time.Now()), err
}

// deliver tries the first of the outbox, unless another replica claims it first.
func (c *courier) deliver(ctx context.Context, p *saved, now time.Time) error {
	// Being told to stop does not break off a try, which would have to be made again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTime)
	defer cancel()
	p.Claimed = now.Add(claimTime)
	if err := c.shelf.save(ctx, p); err != nil {
		return err
	}
	failure := c.hook.send(ctx, p.Outbox[0], now)
	if failure != nil {
		c.Log.Warn().Int("tries", p.Failures+1).Msgf("the webhook %v; it will be tried again", failure)
	}
	p.sent(failure, time.Now().UTC())
	return c.shelf.save(ctx, p)
}

// gather stores the alerts that are new together with the cursors that pass them.
func (c *courier) gather(ctx context.Context, p *saved) error {
	var d digest
	full, scored := slices.Clone(p.Full), p.Scored
	for _, disk := range disks(ctx, c.Env) {
		p.noteDisk(&d, disk, c.hook.DiskAbove)
	}
	moved, err := c.readFindings(ctx, &p.progress, &d)
	if err != nil {
		return err
	}
	// Scores fade by the record's clock, so they change only when a stream does.
	if c.hook.TrustBelow > 0 && (moved || !scored) {
		p.Scored = c.readScores(ctx, &p.progress, &d)
	}
	if !moved && d.total == 0 && p.Scored == scored && slices.Equal(p.Full, full) {
		return nil
	}
	p.queue(d, "alert-"+rand.Text(), time.Now().UTC())
	return c.shelf.save(ctx, p)
}

// readFindings moves the cursors to the streams' ends. A stream that p has no
// place in is not read, so nobody is sent history.
func (c *courier) readFindings(ctx context.Context, p *progress, d *digest) (moved bool, _ error) {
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

func (c *courier) readStream(ctx context.Context, stream *bus.Stream, from, to uint64, d *digest) error {
	for record, err := range stream.Read(ctx, ">", from) {
		if err != nil || record.Seq > to {
			return err
		}
		// A compressed record does not start as JSON does.
		if bytes.HasPrefix(record.Data, []byte("{")) && !bytes.Contains(record.Data, findingType) {
			continue
		}
		fact, _ := record.Fact() // One that this release cannot read is no finding that it knows.
		if f, ok := fact.Body.(events.Finding); ok && slices.Contains(c.hook.Findings, f.Kind) {
			d.add(ofFinding(f))
		}
	}
	return nil
}

// readScores reports whether it saw every score. Findings do not wait on that.
func (c *courier) readScores(ctx context.Context, p *progress, d *digest) bool {
	ctx, cancel := context.WithTimeout(ctx, scoresTime)
	defer cancel()
	services := query.NewClient(c.Bus)
	if !services.Running(ctx, query.Attestor) {
		return false
	}
	page := func(f listing.Filter) (listing.Page[trust.Score], error) { return services.Scores(ctx, f) }
	for score, err := range listing.All(listing.Filter{Limit: listing.MaxLimit}, page) {
		if err != nil {
			return false
		}
		p.noteScore(d, score, c.hook.TrustBelow)
	}
	return true
}

func (c *courier) status(ctx context.Context) (query.Webhook, error) {
	p, err := c.shelf.load(ctx)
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
