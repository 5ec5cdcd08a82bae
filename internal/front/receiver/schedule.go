package receiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/internal/bus"
)

const (
	tick     = 200 * time.Millisecond
	atOnce   = 16   // How many traces are looked at together.
	perRound = 1024 // And how many before the schedules are read again.
)

// A schedule says when to look at a trace. Its times are this replica's own, so no two
// clocks are compared, and after a restart exporters have time to send what they still hold.
type schedule struct {
	last    uint64    // The last record seen.
	spans   uint64    // The last of new spans.
	heard   time.Time // When that was seen.
	claimed time.Time
	rooted  bool
	due     time.Time
}

// Run tells traces as they become ready, until ctx is done.
func (r *Receiver) Run(ctx context.Context) error {
	return bus.Retry(ctx, r.Log, "following the waiting spans", func() error {
		// The stream is made by the first span that any replica takes.
		for ctx.Err() == nil {
			stream, err := r.Bus.Spans(ctx, false)
			if err == nil {
				return r.follow(ctx, stream)
			}
			if !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			select {
			case <-ctx.Done():
			case <-time.After(settle):
			}
		}
		return nil
	})
}

func (r *Receiver) follow(ctx context.Context, stream jetstream.Stream) error {
	r.mu.Lock()
	r.traces = map[string]*schedule{}
	r.mu.Unlock()
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{HeadersOnly: true})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(r.note, jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	var thinned, checked time.Time
	for ticks := time.Tick(tick); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if time.Since(checked) > r.Lease {
			checked = time.Now()
			if now, err := r.Bus.Spans(ctx, false); err == nil && !now.CachedInfo().Created.Equal(stream.CachedInfo().Created) {
				return errors.New("their stream was made again")
			}
		}
		thin := r.crowded.Load() && time.Since(thinned) > r.Quiet
		if thin {
			thinned = time.Now()
		}
		for more := true; more && ctx.Err() == nil; thin = false {
			due := r.due(thin)
			r.lookAtAll(ctx, stream, due)
			more = len(due) == perRound
		}
	}
}

// note moves a trace's schedule for one more record.
func (r *Receiver) note(record jetstream.Msg) {
	place, err := record.Metadata()
	if err != nil {
		return // Every record of a stream has a place.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now, m := time.Now(), markOf(record.Headers())
	s := r.traces[record.Subject()]
	if s == nil {
		s = &schedule{heard: now}
		r.traces[record.Subject()] = s
	}
	s.last, s.rooted = place.Sequence.Stream, s.rooted || m.rooted
	switch {
	case m.kind == kindClaim:
		s.claimed, s.due = now, now.Add(r.Lease)
		return
	case m.kind == kindSpans:
		s.spans, s.heard = s.last, now
	case m.through > s.spans:
		s.due = s.heard.Add(r.Keep)
		return
	}
	s.due = s.heard.Add(r.Quiet)
	if s.rooted {
		s.due = s.heard.Add(min(settle, r.Quiet))
	}
}

// due returns the schedules whose time has come. To thin, it first brings forward
// those that are only being kept.
func (r *Receiver) due(thin bool) map[string]schedule {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, due := time.Now(), map[string]schedule{}
	for subject, s := range r.traces {
		if quiet := s.heard.Add(r.Quiet); thin && quiet.Before(s.due) {
			s.due = quiet
		}
		if len(due) < perRound && !s.due.After(now) {
			due[subject] = *s
		}
	}
	return due
}

func (r *Receiver) lookAtAll(ctx context.Context, stream jetstream.Stream, due map[string]schedule) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for subject, before := range due {
		group.Go(func() error {
			next, err := r.look(ctx, stream, subject, before)
			if err != nil {
				next, err = time.Now().Add(settle), fmt.Errorf("%s: %w", subject, err)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			switch s := r.traces[subject]; {
			case s.last != before.last: // A later record has set the time.
			case next.IsZero():
				delete(r.traces, subject)
			default:
				s.due = next
			}
			return err
		})
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		r.Log.Warn().Err(err).Msg("recording a trace, which will be tried again")
	}
}
