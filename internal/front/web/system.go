package web

import (
	"context"
	"errors"
	"time"

	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/retention"
)

// systemPage is how keepword itself is doing.
type systemPage struct {
	Pulses     []query.Liveness
	Consumers  part[[]stage.Lag] // The users' own.
	Checkpoint part[*checkpoint]
	Archive    part[retention.Status]
	Mirror     part[query.MirrorBrief]
	Webhooks   part[[]query.Webhook]
}

// A checkpoint is the last that was signed.
type checkpoint struct {
	Signed time.Time
	Key    string
	Heads  []coverage
}

// A coverage is how much of one stream a checkpoint commits to.
type coverage struct {
	proof.Head
	Unsigned uint64
}

func (v liveVisit) system() view {
	m := systemPage{
		Pulses: v.pulses, Consumers: partOf(durables(v.ctx, v.client.Bus)), Checkpoint: partOf(lastCheckpoint(v.ctx, v.client.Bus)),
		Archive: partOf(v.Archive(v.ctx)),
		Mirror:  part[query.MirrorBrief]{Missing: "The persister is not running, so nothing is mirrored."},
	}
	if v.client.Running(v.ctx, query.Persister) {
		m.Mirror = partOf(query.MirrorInBrief.Ask(v.ctx, v.client.Bus, views.None{}))
	}
	if v.client.Running(v.ctx, query.Alerts) {
		m.Webhooks = partOf(query.Webhooks.Ask(v.ctx, v.client.Bus, views.None{}))
	}
	about := "How keepword itself is doing now"
	if v.rules != 0 {
		about += ", on rules " + v.rules.String()
	}
	return view{template: "system", title: "System", about: about, section: "/system", data: m}
}

// lastCheckpoint asks for no new signature, and returns nil if there is none.
func lastCheckpoint(ctx context.Context, b *bus.Bus) (*checkpoint, error) {
	last, seq, err := bundle.LastCheckpoint(ctx, b)
	if err != nil || seq == 0 {
		return nil, err
	}
	heads, err1 := proof.Open(last, last.Key)
	record, err2 := b.Checkpoints.Get(ctx, seq)
	source, err3 := bundle.NewLeafReader(ctx, b)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	ends, err := source.Ends(ctx)
	c := &checkpoint{Signed: record.Time, Key: last.Key}
	for _, stream := range proof.Streams {
		head := heads[stream]
		c.Heads = append(c.Heads, coverage{head, ends[stream] - min(ends[stream], uint64(head.Size))})
	}
	return c, err
}

// durables returns the lag of the durable consumers. keepword's own are not durable.
func durables(ctx context.Context, b *bus.Bus) (lags []stage.Lag, _ error) {
	for _, s := range b.Streams() {
		consumers, err := s.Durables(ctx)
		if err != nil {
			return nil, err
		}
		for _, c := range consumers {
			lags = append(lags, stage.Lag{Consumer: c.Name, Stream: s.Name, Behind: c.Behind})
		}
	}
	return lags, nil
}
