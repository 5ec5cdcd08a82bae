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

// look claims a trace if it is ready, and gives v its telling.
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

	claim := &nats.Msg{Subject: subject, Header: mark{kind: kindClaim, over: w.over}.header()}
	claim.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.last, 10))
	v.over, v.telling = w.over, telling
	if v.claim, err = r.Bus.Publish(ctx, claim); errors.Is(err, bus.ErrConflict) {
		err = nil // Another replica was first, or more spans have come.
	}
	return time.Now().Add(settle), err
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

// endClaim is called once a claim's messages are stored. If the process dies on the
// way, the claim or the marked spans are still there, and nothing is lost.
func (r *Receiver) endClaim(ctx context.Context, stream jetstream.Stream, v *visit) error {
	if !v.over {
		records, err := encode(v.subject, mark{kind: kindTold, rooted: v.telling.Complete, through: v.claim}, v.telling.Spans)
		if err == nil {
			_, err = r.Bus.Publish(ctx, records...)
		}
		if err != nil {
			return err
		}
	}
	return purge(ctx, stream, v.subject, v.claim)
}

// purge removes a trace's records up to and with one.
func purge(ctx context.Context, stream jetstream.Stream, subject string, through uint64) error {
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
}
