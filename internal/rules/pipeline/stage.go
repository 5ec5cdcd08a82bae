package pipeline

import (
	"context"
	"time"

	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A Stage turns the records of one stream into the facts of another.
type Stage struct {
	Name    string
	Service string // That runs it.
	In, Out string // Streams.
	// Reads are the only facts that Decide is given, by any driver.
	Reads FactTypes
	// Fire, if set, returns the facts of the earliest timer that is due before an
	// input, which may be yet to be decoded.
	Fire func(*state.Tx, Input) []events.Fact
	// Decide returns what follows from an input, and changes no state. After an
	// error it may be called again.
	Decide func(context.Context, Env, *state.Tx, Input) ([]events.Fact, error)
	// Apply is the only thing that changes state.
	Apply func(tx *state.Tx, partition int, f events.Fact)
	// Sweeps, if set, returns those that drop what the stage has forgotten.
	Sweeps func(terms.Cull) []state.Sweep
}

// An Env is what a stage needs beside its own state.
type Env struct {
	Record Record
	Policy attest.Policy // Nil for the default.
}

// A Record is the past, as a stage may ask about it.
type Record interface {
	judge.Record
	// EntryID returns the id for the ledger entry that a record of REFUSALS makes.
	EntryID(ctx context.Context, seq uint64) (string, error)
}

// An Input is one record of a stage's input. Just one of Message, Fact and Stored is set.
type Input struct {
	Partition int
	Seq       uint64
	Time      time.Time

	Message *events.Message // A valid message of an agent's.
	Fact    events.Fact     // A rejection, or anything that keepword wrote.
	Stored  Stored          // Either of them, yet to be decoded.

	Sighting *dedupe.Sighting // The message's, if its reader has one.
}

// A Stored is a record as its stream has it.
type Stored interface {
	// FactType returns the CloudEvents type of a fact without decoding the rest, or
	// "" if it finds none.
	FactType() string
	// Decode returns the message or else the fact.
	Decode(events.Rules) (*events.Message, events.Fact, error)
}

// Step returns the next facts for an input. While it returns again, they are a
// timer's: apply them, and call it with the same input. So timers that are due
// before an upgrade fire under the old rules.
func (s *Stage) Step(ctx context.Context, env Env, tx *state.Tx, in Input) (facts []events.Fact, again bool, err error) {
	if s.Fire != nil {
		if fired := s.Fire(tx, in); fired != nil {
			return fired, true, nil
		}
	}
	if in.Stored != nil {
		if s.Reads.Skips(in.Stored) {
			return nil, false, nil
		}
		if in.Message, in.Fact, err = in.Stored.Decode(terms.Rules(tx, in.Partition)); err != nil {
			return nil, false, err
		}
	}
	if in.Message == nil && !s.Reads.Has(in.Fact.Type()) {
		return nil, false, nil
	}
	facts, err = s.Decide(ctx, env, tx, in)
	return facts, false, err
}

// FactTypes is a set of facts' CloudEvents types. The nil set has them all.
type FactTypes map[string]bool

// TypesOf returns the types of facts with such bodies.
func TypesOf(bodies ...events.Body) FactTypes {
	types := FactTypes{}
	for _, body := range bodies {
		types[events.Fact{Body: body}.Type()] = true
	}
	return types
}

// Has reports whether a type is in the set.
func (t FactTypes) Has(factType string) bool { return t == nil || t[factType] }

// Skips reports whether a stored fact is of some other type, and so need not be
// decoded. One whose type cannot be read is not skipped, so that decoding names its fault.
func (t FactTypes) Skips(fact Stored) bool {
	if t == nil {
		return false
	}
	factType := fact.FactType()
	return factType != "" && !t[factType]
}

// Tracked is the part of a [Record] that the tracker answers, wherever it runs.
type Tracked struct{ views.Reader }

// HadMessage implements [Record].
func (t Tracked) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	return views.Spoke.Ask(ctx, t.Reader, commitment.Past{Filter: listing.Filter{Channel: channel}, Before: before})
}

// History implements [Record].
func (t Tracked) History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return views.History.Ask(ctx, t.Reader, p)
}

// Subtasks implements [Record].
func (t Tracked) Subtasks(ctx context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	return views.Subtasks.Ask(ctx, t.Reader, q)
}

// LastCall implements [Record].
func (t Tracked) LastCall(ctx context.Context, q commitment.CallQuery) (attest.Call, error) {
	return views.LastCall.Ask(ctx, t.Reader, q)
}
