package receiver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/bus"
)

const (
	tick     = 200 * time.Millisecond
	atOnce   = 16  // How many traces are looked at together.
	perRound = 256 // And how many before the schedules are read again.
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
			r.visitAll(ctx, stream, due)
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

// due returns the traces whose time has come. To thin, it first brings forward
// those that are only being kept.
func (r *Receiver) due(thin bool) (due []*visit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for subject, s := range r.traces {
		if quiet := s.heard.Add(r.Quiet); thin && quiet.Before(s.due) {
			s.due = quiet
		}
		if len(due) < perRound && !s.due.After(now) {
			due = append(due, &visit{subject: subject, before: *s})
		}
	}
	return due
}

// Waiting returns how many traces have spans that are yet to be told.
func (r *Receiver) Waiting() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.traces {
		if s.due.Before(s.heard.Add(r.Keep)) { // The others are only being kept.
			n++
		}
	}
	return n
}

// A visit is one look at a trace.
type visit struct {
	subject string
	before  schedule
	next    time.Time // When to look again; zero if the trace is gone.
	err     error

	// These are set if this replica is to tell it now.
	bid     *nats.Msg // The claim, until it is stored.
	claim   uint64
	over    bool
	telling traces.Telling
}

// visitAll takes each step for all that are ready together, since a batch costs
// the server far more than a record in one.
func (r *Receiver) visitAll(ctx context.Context, stream jetstream.Stream, visits []*visit) {
	inParallel(visits, func(v *visit) { v.next, v.err = r.look(ctx, stream, v) })
	r.claimAll(ctx, slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool { return v.bid == nil }))
	claimed := slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool { return v.claim == 0 })
	var msgs []*nats.Msg
	for _, v := range claimed {
		msgs = append(msgs, r.records(v)...)
	}
	err := r.Bus.PublishAll(ctx, msgs)
	if err == nil {
		err = r.endClaims(ctx, stream, claimed)
	}
	for _, v := range claimed {
		v.err = cmp.Or(v.err, err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range visits {
		err = cmp.Or(err, v.err)
		switch s := r.traces[v.subject]; {
		case s.last != v.before.last: // A later record has set the time.
		case v.err != nil:
			s.due = time.Now().Add(settle)
		case v.next.IsZero():
			delete(r.traces, v.subject)
		default:
			s.due = v.next
		}
	}
	if err != nil && ctx.Err() == nil {
		r.Log.Warn().Err(err).Msg("recording a trace, which will be tried again")
	}
}

func inParallel(visits []*visit, do func(*visit)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, v := range visits {
		group.Go(func() error {
			do(v)
			return nil
		})
	}
	_ = group.Wait() // None fails.
}
