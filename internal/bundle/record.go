// Package bundle reads the streams as leaves of their trees, and writes them
// out as one file that an outsider can check.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/proof"
	"github.com/keepword/keepword/internal/refusal"
)

// Leaf returns a stored record as an open leaf.
func Leaf(stream string, r bus.Record, salt []byte) proof.Record {
	var payload []byte
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "Nats-") {
			continue // The server's own, which it may add or drop.
		}
		for _, value := range r.Header[name] {
			payload = fmt.Appendf(payload, "%s: %s\n", name, value)
		}
	}
	return proof.NewRecord(EnvelopeOf(stream, r), append(append(payload, '\n'), r.Data...), salt)
}

// Stored undoes [Leaf].
func Stored(leaf proof.Record) bus.Record {
	r := bus.Record{Seq: leaf.Seq, Time: leaf.Time, Subject: leaf.Subject, Header: nats.Header{}, Data: leaf.Payload()}
	for {
		var line []byte
		if line, r.Data, _ = bytes.Cut(r.Data, []byte("\n")); len(line) == 0 {
			return r
		}
		name, value, _ := strings.Cut(string(line), ": ")
		r.Header[name] = append(r.Header[name], value)
	}
}

// EnvelopeOf describes a stored record. Signed trees rest on it, so it must
// never change for a record that has been stored.
func EnvelopeOf(stream string, r bus.Record) proof.Envelope {
	e := proof.Envelope{Stream: stream, Seq: r.Seq, Subject: strings.ToValidUTF8(r.Subject, "?"), Time: r.Time, Kind: proof.Rejected}
	switch {
	case r.FromAgent():
		m, err := r.Message()
		if e.Channel, _ = events.ParseSubject(r.Subject); err == nil {
			e.Kind, e.Channel, e.CorrelationID = string(m.Word), m.Channel, m.CorrelationID
		}
		// What could not be read may have been meant as a holdout.
		e.Private = err != nil || m.Word == events.WordRefusal && m.Refusal.Holdout
	case r.WasRefused():
		e.Private = true
	default:
		describeFact(&e, r)
	}
	return e
}

func describeFact(e *proof.Envelope, r bus.Record) {
	var f struct {
		Type          string `json:"type"`
		CorrelationID string `json:"correlationid"`
		Cause         uint64 `json:"causeseq,string"`
		Data          struct {
			Channel string `json:"channel"`
			Holdout bool   `json:"holdout"`
		} `json:"data"`
	}
	text, err := r.Unpacked()
	if err != nil || json.Unmarshal(text, &f) != nil {
		e.Private = true
		return
	}
	e.Kind, e.Channel, e.CorrelationID = strings.TrimPrefix(f.Type, "io.keepword."), f.Data.Channel, f.CorrelationID
	if done := r.Header.Get(bus.DoneHeader); e.Stream == proof.Commitments {
		e.Input = f.Cause // A timer's facts come before their input is done.
	} else if done != "" {
		e.Input, _ = strconv.ParseUint(done, 10, 64)
	}
	if e.Stream == events.StreamRefusals || e.Stream == proof.Ledger {
		e.Private = f.Data.Holdout || !slices.Contains(publicInLedger, e.Kind)
	}
	if e.Kind == "ledger.entry" {
		e.Link = linkOf(r)
	}
}

// publicInLedger lists the facts of REFUSALS and LEDGER that give no holdout
// away, unless they are marked as one.
var publicInLedger = []string{"ledger.entry", "ledger.imported", "ledger.relayed", "identity.verdict", "redaction"}

func linkOf(r bus.Record) *events.Link {
	f, _ := r.Fact()
	body, ok := f.Body.(events.LedgerEntry)
	var entry refusal.Entry
	if !ok || entry.UnmarshalJSON(body.Entry) != nil {
		return nil
	}
	return &events.Link{Agent: body.Agent, Index: body.Index, PrevHash: entry.PrevHash, Hash: entry.Hash, Holdout: body.Holdout, Derived: body.Derived}
}

// ErasedLeaf returns the closed leaf that a redaction keeps.
func ErasedLeaf(r events.Redaction) (leaf proof.Record, _ error) {
	if json.Unmarshal(r.Leaf, &leaf) != nil || leaf.Stream != r.Stream || leaf.Seq != r.Seq || leaf.IsOpen() {
		return leaf, errors.New("a redaction does not describe the record that it names")
	}
	return leaf, nil
}
