package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/proof"
)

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
	reached, _ := furthest.Get(r.index.Tx, partitionKey(s.out, partitionOf(in)))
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
	if o.Body == nil {
		return false
	}
	f.ID, f.Source, f.Rules = o.ID, o.Source, o.Rules
	if reflect.DeepEqual(&o.Fact, &f) {
		return true
	}
	// Values that differ in memory, as nil and empty do, may still be written alike.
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
		if stamp := m["accepted"]; stamp != nil {
			delete(m, "accepted")
			_ = json.Unmarshal(stamp, &m)
		}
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
