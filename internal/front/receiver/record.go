package receiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/traces"
)

// The kinds of record.
const (
	kindSpans = "spans"
	kindClaim = "claim"
	kindTold  = "told"
)

// A mark is a record's headers. Its body is a JSON array of digests.
type mark struct {
	kind    string
	rooted  bool   // The root is among its spans.
	over    bool   // A claim's trace is over.
	through uint64 // The claim that a told record ends.
}

const (
	headerKind    = "Keepword-Kind"
	headerRooted  = "Keepword-Rooted"
	headerOver    = "Keepword-Over"
	headerThrough = "Keepword-Through"
)

func (m mark) header() nats.Header {
	h := nats.Header{headerKind: {m.kind}}
	if m.rooted {
		h.Set(headerRooted, "true")
	}
	if m.over {
		h.Set(headerOver, "true")
	}
	if m.through != 0 {
		h.Set(headerThrough, strconv.FormatUint(m.through, 10))
	}
	return h
}

func markOf(h nats.Header) mark {
	through, _ := strconv.ParseUint(h.Get(headerThrough), 10, 64) // Only one kind has it.
	return mark{h.Get(headerKind), h.Get(headerRooted) != "", h.Get(headerOver) != "", through}
}

// subject keeps each sender's spans apart, so that none can add to another's trace.
func (r *Receiver) subject(via, trace string) string {
	return r.Bus.Subject("spans", "via-"+events.EscapeName(via), trace)
}

func (r *Receiver) parseSubject(subject string) (via, trace string) {
	via, trace, _ = strings.Cut(strings.TrimPrefix(subject, r.Bus.Subject("spans", "via-")), ".")
	via, _ = events.UnescapeName(via)
	return via, trace
}

// encode returns as many records as the spans need.
func encode(subject string, m mark, spans []traces.Span) ([]*nats.Msg, error) {
	const mostBytes, mostSpans = 512 << 10, 1024
	if len(spans) == 0 {
		return nil, nil
	}
	if len(spans) <= mostSpans {
		body, err := json.Marshal(spans)
		if err != nil {
			return nil, fmt.Errorf("encode the spans of %s: %w", subject, err)
		}
		if len(body) <= mostBytes || len(spans) == 1 {
			return []*nats.Msg{{Subject: subject, Header: m.header(), Data: body}}, nil
		}
	}
	first, err1 := encode(subject, m, spans[:len(spans)/2])
	rest, err2 := encode(subject, m, spans[len(spans)/2:])
	return append(first, rest...), cmp.Or(err1, err2)
}

// A waiting trace is what its subject holds.
type waiting struct {
	spans []traces.Span // Up to the claim, if there is one.
	last  uint64        // The sequence of the last record.
	claim uint64        // That of a claim which has not ended, or 0.
	over  bool          // What that claim says.
}

func (r *Receiver) load(ctx context.Context, stream jetstream.Stream, subject string) (w waiting, _ error) {
	beforeClaim := 0
	for {
		record, err := stream.GetMsg(ctx, w.last+1, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		if err != nil {
			return w, fmt.Errorf("read the waiting spans: %w", err)
		}
		w.last = record.Sequence
		var spans []traces.Span
		switch m := markOf(record.Header); {
		case m.kind == kindClaim:
			w.claim, w.over, beforeClaim = record.Sequence, m.over, len(w.spans)
		case json.Unmarshal(record.Data, &spans) != nil:
			r.Log.Error().Uint64("seq", record.Sequence).Msg("a record of waiting spans cannot be read, and is passed over")
		case m.kind == kindTold && m.through == w.claim:
			w.claim = 0
		}
		w.spans = append(w.spans, spans...)
	}
	if w.claim != 0 {
		w.spans = w.spans[:beforeClaim]
	}
	return w, nil
}
