package receiver

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/bus"
)

// look gives v its telling if the trace is ready, with the claim to make or to take over.
// It returns when to look again, or zero if the trace is gone.
func (r *Receiver) look(ctx context.Context, stream jetstream.Stream, v *visit) (next time.Time, _ error) {
	subject, s := v.subject, v.before
	w, err := r.load(ctx, stream, subject)
	switch {
	case err != nil || w.last == 0:
		return time.Time{}, err
	case w.last != s.last:
		return time.Now().Add(settle), nil // The schedule is behind.
	case w.claim != 0 && time.Since(s.claimed) < r.Lease:
		return s.claimed.Add(r.Lease), nil
	}
	_, trace := r.parseSubject(subject)
	if w.claim != 0 {
		v.claim, v.over, v.telling = w.claim, w.over, traces.Tell(trace, w.spans, r.Options, w.over)
		return time.Now().Add(settle), nil
	}

	quiet := time.Since(s.heard)
	telling := traces.Tell(trace, w.spans, r.Options, false)
	w.over = quiet >= r.Keep || quiet >= r.Quiet && r.crowded.Load() && (telling.Complete || isAllTold(telling.Spans))
	if w.over {
		telling = traces.Tell(trace, w.spans, r.Options, true)
	}
	switch {
	case quiet < r.Quiet && (!telling.Complete || telling.Doubtful):
		return s.heard.Add(r.Quiet), nil
	case len(telling.Messages) == 0 && w.over:
		if telling.Strays > 0 {
			r.Log.Warn().Str("trace", trace).Int("calls", telling.Strays).Msg("calls of tools or models were outside any agent's span, and are not recorded")
		}
		return time.Time{}, purge(ctx, stream, subject, w.last)
	case len(telling.Messages) == 0:
		return s.heard.Add(r.Keep), nil
	}

	v.bid = &nats.Msg{Subject: subject, Header: mark{kind: kindClaim, over: w.over}.header()}
	v.bid.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.last, 10))
	v.over, v.telling = w.over, telling
	return time.Now().Add(settle), nil
}

// claimAll stores the visits' bids in one batch, or if that is refused one by one.
func (r *Receiver) claimAll(ctx context.Context, visits []*visit) {
	var bids []*nats.Msg
	for _, v := range visits {
		bids = append(bids, v.bid)
	}
	if len(bids) > 1 {
		last, err := r.Bus.Publish(ctx, bids...)
		if !errors.Is(err, bus.ErrConflict) && !errors.Is(err, bus.ErrTooManyBatches) {
			for i, v := range visits {
				if v.err = err; err == nil {
					v.claim = last - uint64(len(visits)-1-i)
				}
			}
			return
		}
	}
	inParallel(visits, func(v *visit) {
		if v.claim, v.err = r.Bus.Publish(ctx, v.bid); errors.Is(v.err, bus.ErrConflict) {
			v.err = nil // Another replica was first, or more spans have come.
		}
	})
}

func isAllTold(spans []traces.Span) bool {
	return slices.ContainsFunc(spans, func(s traces.Span) bool { return s.Told }) &&
		!slices.ContainsFunc(spans, func(s traces.Span) bool { return s.Kind != "" && !s.Told })
}

// records returns all of a telling's messages, or none if one is not allowed: work that
// was told in part would stay open, and be held against its agent.
func (r *Receiver) records(v *visit) (msgs []*nats.Msg) {
	via, trace := r.parseSubject(v.subject)
	for _, m := range v.telling.Messages {
		m.Via = via
		text, err := m.Encode()
		if err == nil {
			err = r.Allow(via, m)
		}
		if err != nil {
			r.Log.Error().Err(err).Str("trace", trace).Msg("a trace is not recorded")
			return nil
		}
		msgs = append(msgs, &nats.Msg{Subject: m.Subject(r.Bus.Prefix), Data: text})
	}
	return msgs
}

// endClaims is called once the claims' messages are stored. If the process dies on the
// way, a claim or its marked spans are still there, and nothing is lost.
func (r *Receiver) endClaims(ctx context.Context, stream jetstream.Stream, visits []*visit) error {
	var singles []*nats.Msg
	for _, v := range visits {
		if v.over {
			continue
		}
		records, err := encode(v.subject, mark{kind: kindTold, rooted: v.telling.Complete, through: v.claim}, v.telling.Spans)
		if len(records) > 1 {
			_, v.err = r.Bus.Publish(ctx, records...) // They must not fall into different batches.
		} else {
			singles, v.err = append(singles, records...), err
		}
	}
	if err := r.Bus.PublishAll(ctx, singles); err != nil {
		return err
	}
	inParallel(visits, func(v *visit) {
		if v.err == nil {
			v.err = purge(ctx, stream, v.subject, v.claim)
		}
	})
	return nil
}

// purge removes a trace's records up to and with one.
func purge(ctx context.Context, stream jetstream.Stream, subject string, through uint64) error {
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
}
