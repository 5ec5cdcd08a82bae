// Package bundle reads the streams as leaves of their trees, and writes them
// out as one file that an outsider can check.
package bundle

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// Leaf returns a stored record as an open leaf, under the rules in force at it.
func Leaf(stream string, r bus.Record, rules events.Rules, blinder proof.Blinder) proof.Record {
	return blinder.Open(EnvelopeOf(stream, r, rules), appendPayload(nil, r))
}

func appendPayload(payload []byte, r bus.Record) []byte {
	names := make([]string, 0, 4)
	for name := range r.Header {
		if !strings.HasPrefix(name, "Nats-") { // The server may add or drop its own.
			names = append(names, name)
		}
	}
	slices.Sort(names)
	payload = slices.Grow(payload, 32*len(names)+1+len(r.Data))
	for _, name := range names {
		for _, value := range r.Header[name] {
			payload = append(append(append(append(payload, name...), ": "...), value...), '\n')
		}
	}
	return append(append(payload, '\n'), r.Data...)
}

// Stored undoes [Leaf].
func Stored(leaf proof.Record) bus.Record {
	r := bus.Record{Seq: leaf.Seq, Time: leaf.Time, Subject: leaf.Subject, Data: leaf.Payload()}
	for {
		var line []byte
		if line, r.Data, _ = bytes.Cut(r.Data, []byte("\n")); len(line) == 0 {
			return r
		}
		if r.Header == nil {
			r.Header = nats.Header{}
		}
		name, value, _ := strings.Cut(string(line), ": ")
		r.Header[name] = append(r.Header[name], value)
	}
}

// EnvelopeOf describes a stored record, under the rules in force at it. Signed
// trees rest on it, so it must never change for a record that has been stored.
func EnvelopeOf(stream string, r bus.Record, rules events.Rules) proof.Envelope {
	var m *events.Message
	if r.FromAgent() {
		m, _ = r.Message(rules) // With none it is rejected.
	}
	return DecodedEnvelope(stream, r, m)
}

// DecodedEnvelope is [EnvelopeOf] for a caller that has the record's message, or knows that it holds no valid one.
func DecodedEnvelope(stream string, r bus.Record, m *events.Message) proof.Envelope {
	e := proof.Envelope{Stream: stream, Seq: r.Seq, Subject: strings.ToValidUTF8(r.Subject, "?"), Time: r.Time, Kind: proof.Rejected}
	switch {
	case m != nil:
		e.Kind, e.Channel, e.CorrelationID = string(m.Word), m.Channel, m.CorrelationID
		e.Private = m.Word == events.WordRefusal && m.Refusal.Holdout
	case r.FromAgent():
		e.Channel, _ = events.ParseSubject(r.Subject)
		e.Private = true // What could not be read may have been meant as a holdout.
	case r.IsRejected():
		e.Private = true
	default:
		describeFact(&e, r)
	}
	return e
}

func describeFact(e *proof.Envelope, r bus.Record) {
	mayBePrivate := e.Stream == events.StreamRefusals || e.Stream == proof.Ledger
	text, err := r.Unpacked()
	f, ok := readHeading(text, mayBePrivate)
	if err != nil || !ok {
		e.Private = true
		return
	}
	e.Kind, e.Channel, e.CorrelationID = strings.TrimPrefix(f.Type, "io.keepword."), f.Data.Channel, f.CorrelationID
	if e.Stream == proof.Commitments {
		e.Input = f.Cause // A timer's facts come before their input is done.
	} else if done := r.Header.Get(bus.DoneHeader); done != "" {
		e.Input, _ = strconv.ParseUint(done, 10, 64)
	}
	if mayBePrivate {
		e.Private = f.Data.Holdout || !slices.Contains(publicInLedger, e.Kind)
	}
	if e.Kind == "ledger.entry" {
		e.Link = f.link()
	}
}

// publicInLedger lists the facts of REFUSALS and LEDGER that give no holdout
// away, unless they are marked as one.
var publicInLedger = []string{"ledger.entry", "ledger.imported", "ledger.relayed", "identity.verdict", "redaction", "upgrade"}

// ErasedLeaf returns the closed leaf that a redaction keeps.
func ErasedLeaf(r events.Redaction) (leaf proof.Record, _ error) {
	if json.Unmarshal(r.Leaf, &leaf) != nil || leaf.Stream != r.Stream || leaf.Seq != r.Seq || leaf.IsOpen() {
		return leaf, errors.New("a redaction does not describe the record that it names")
	}
	return leaf, nil
}
