package replay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bundle"
	"github.com/keepword/keepword/internal/judge"
	"github.com/keepword/keepword/internal/proof"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/store"
)

// A stage is one stage of the pipeline, to be run again beside its record.
type stage struct {
	inputs iter.Seq2[string, proof.Record]
	out    string // The stream of its outputs.
	rules  string
	tx     *store.Tx
	// decide returns an input's facts, given those recorded for it. It reports
	// whether it could see all that it needed.
	decide func(in proof.Record, recorded []output) (want []events.Fact, sighted bool, err error)
	// apply changes the state by what the record has for an input.
	apply func(in proof.Record, recorded []output, want []events.Fact)
}

// An output is a recorded fact. Its Body is nil if it is closed or unreadable.
type output struct {
	events.Fact
	leaf proof.Record
}

// replay decides each input again, and compares. The state follows the record
// and not the new decision, so that one difference does not breed others.
func (r *run) replay(ctx context.Context, s stage) error {
	next, stop := iter.Pull2(outputs.Scan(r.spool.Tx, state.Range{Prefix: state.Key(s.out, "")}))
	defer stop()
	_, leaf, more := next()
	var first *Fault
	note := func(f *Fault) { first = cmp.Or(first, f) }
	defer func() {
		if first != nil {
			r.Faults = append(r.Faults, *first)
		}
	}()
	for _, in := range s.inputs {
		var recorded []output
		for ; more && leaf.Input <= in.Seq; _, leaf, more = next() {
			if leaf.Input < in.Seq {
				note(stray(leaf))
				continue
			}
			o := output{leaf: leaf}
			if leaf.IsOpen() {
				o.Fact, _ = bundle.Stored(leaf).Fact()
			}
			recorded = append(recorded, o)
		}
		if r.Progress("recomputing "+s.out+" from "+in.Stream, in.Seq); r.tooLate(in) {
			continue
		}
		want, sighted, err := s.decide(in, recorded)
		if err != nil {
			return err
		}
		note(r.compare(s, in, want, sighted, recorded))
		s.apply(in, recorded, want)
		if err := ease(ctx, s.tx); err != nil {
			return err
		}
	}
	if more {
		note(stray(leaf))
	}
	return s.tx.Commit()
}

func stray(leaf proof.Record) *Fault {
	return &Fault{Forged, leaf.Stream, leaf.Seq, fmt.Sprintf("%s is from no input: it was forged, or its input removed", describe(leaf))}
}

// tooLate reports whether an input is past the time that was asked for.
func (r *run) tooLate(in proof.Record) bool {
	if r.Until.IsZero() {
		return false
	}
	if in.Stream == proof.Commitments && in.IsOpen() {
		// The tracker's fact is as of its message, however late it was stored.
		f, _ := bundle.Stored(in).Fact()
		return f.Time.After(r.Until)
	}
	return in.Time.After(r.Until)
}

// compare returns the fault in what was recorded for an input, if it has one.
func (r *run) compare(s stage, in proof.Record, want []events.Fact, sighted bool, recorded []output) *Fault {
	i, hidden := 0, 0 // want[:i] is accounted for, but for as many as there are closed outputs.
	var odd *output
	for _, o := range recorded {
		switch {
		case !o.leaf.IsOpen():
			hidden++
		case odd != nil:
		default:
			ahead := want[i:min(len(want), i+hidden+1)]
			if skip := slices.IndexFunc(ahead, o.is); skip >= 0 {
				i, hidden = i+skip+1, hidden-skip
				r.Recomputed++
			} else {
				odd = &o
			}
		}
	}
	subject := func() string { return describe(in) }
	rules := func(holds func(string) bool) bool {
		return slices.ContainsFunc(recorded, func(o output) bool { return o.Body != nil && holds(o.Rules) })
	}
	reached, _ := furthest.Get(r.spool.Tx, partitionKey(s.out, partitionOf(in)))
	switch {
	case odd == nil && len(want)-i <= hidden:
	case !sighted:
		r.Unseen.add(subject)
	case s.out == proof.Attestations && rules(func(v string) bool { return v == judge.PolicyRules }):
		r.ByPolicy.add(subject)
	case rules(func(v string) bool { return older(v, s.rules) }):
		r.OlderRules.add(subject)
	case odd == nil && len(recorded) == 0 && in.Seq > reached:
		r.Unjudged.add(subject)
	case odd == nil:
		return &Fault{Missing, s.out, 0, fmt.Sprintf("%s should have given %s, which %s lacks", describe(in), kindOf(want[i]), s.out)}
	case i < len(want):
		return &Fault{Altered, s.out, odd.leaf.Seq, fmt.Sprintf("%s is not what %s gives: %s", describe(odd.leaf), describe(in), difference(*odd, want[i]))}
	default:
		return &Fault{Forged, s.out, odd.leaf.Seq, fmt.Sprintf("%s does not follow from %s", describe(odd.leaf), describe(in))}
	}
	return nil
}

// older reports whether a fact names an earlier version of the rules than ours.
func older(recorded, ours string) bool {
	version, _, _ := strings.Cut(recorded, "+")
	was, err := strconv.Atoi(version)
	is, _ := strconv.Atoi(ours)
	return err == nil && 1 <= was && was < is
}

// is reports whether o says what f does, whichever rules it names.
func (o output) is(f events.Fact) bool {
	if o.Body == nil || o.Type() != f.Type() {
		return false
	}
	f.ID, f.Source, f.Rules = o.ID, o.Source, o.Rules
	got, err1 := o.Encode()
	want, err2 := f.Encode()
	return err1 == nil && err2 == nil && bytes.Equal(got, want)
}

func kindOf(f events.Fact) string { return "the " + strings.TrimPrefix(f.Type(), "io.keepword.") }

func describe(leaf proof.Record) string {
	about := leaf.Kind
	if leaf.Link != nil {
		about = fmt.Sprintf("%s's entry %d", leaf.Link.Agent, leaf.Link.Index+1)
	} else if leaf.CorrelationID != "" {
		about += fmt.Sprintf(" for %q in %s", leaf.CorrelationID, leaf.Channel)
	}
	return fmt.Sprintf("record %d of %s (%s)", leaf.Seq, leaf.Stream, about)
}

// difference names the fields that differ, and never shows a long or private value.
func difference(got output, want events.Fact) string {
	if got.Body == nil || got.Type() != want.Type() {
		return kindOf(want) + " should be in its place"
	}
	fields := func(f events.Fact) (m map[string]jsontext.Value) {
		text, _ := json.Marshal(f.Body, json.Deterministic(true))
		_ = json.Unmarshal(text, &m) // A body is an object.
		return m
	}
	was, is := fields(got.Fact), fields(want)
	all := maps.Clone(was)
	maps.Copy(all, is)
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch a, b := cmp.Or(string(was[name]), "absent"), cmp.Or(string(is[name]), "absent"); {
		case a == b:
		case len(a) > 40 || len(b) > 40:
			differences = append(differences, name+" differs")
		default:
			differences = append(differences, fmt.Sprintf("%s is %s and should be %s", name, a, b))
		}
	}
	return cmp.Or(strings.Join(differences, "; "), "its time or cause differs")
}

// partitionOf returns the partition of a record, from its subject.
func partitionOf(leaf proof.Record) int {
	tokens := strings.Split(leaf.Subject, ".")
	token := tokens[len(tokens)-1]
	if leaf.Stream == events.StreamMessages {
		if token = ""; len(tokens) > 2 && tokens[1] == "log" {
			token = tokens[2]
		}
	}
	partition, _ := strconv.Atoi(token)
	return partition
}

func partitionKey(stream string, partition int) string {
	if stream == proof.Ledger {
		partition = 0
	}
	return state.Key(stream, strconv.Itoa(partition))
}
