package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// compare returns the fault in what was recorded for an input, if it has one.
func (r *run) compare(d *decision) *Fault {
	s, in, want, recorded := d.stage, d.in, d.want, d.recorded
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
	byPolicy := func(o output) bool { return o.Body != nil && o.Rules == d.rules.String()+judge.ByPolicy }
	reached, _ := furthest.Get(r.index.Tx, partitionKey(s.Out, partitionOf(in)))
	switch {
	case odd == nil && len(want)-i <= hidden:
	case d.blind:
		r.Unseen.add(subject)
	case s == pipeline.Attestor && slices.ContainsFunc(recorded, byPolicy):
		r.ByPolicy.add(subject)
	case odd == nil && len(recorded) == 0 && in.Seq > reached:
		r.Unjudged.add(subject)
	case odd == nil:
		return &Fault{Missing, s.Out, 0, fmt.Sprintf("%s should have given %s, which %s lacks", describe(in), kindOf(want[i]), s.Out)}
	case i < len(want):
		return &Fault{Altered, s.Out, odd.leaf.Seq, fmt.Sprintf("%s is not what %s gives: %s", describe(odd.leaf), describe(in), difference(*odd, want[i]))}
	default:
		return &Fault{Forged, s.Out, odd.leaf.Seq, fmt.Sprintf("%s does not follow from %s", describe(odd.leaf), describe(in))}
	}
	return nil
}

// is reports whether o says what f does under the same rules, by a policy or not.
func (o output) is(f events.Fact) bool {
	if o.Body == nil || strings.TrimSuffix(o.Rules, judge.ByPolicy) != f.Rules {
		return false
	}
	f.ID, f.Source, f.Rules = o.ID, o.Source, o.Rules
	if equal(o.Fact, f) {
		return true
	}
	// Values that differ in memory, as nil and empty do, may still be written alike.
	got, err1 := o.Encode()
	want, err2 := f.Encode()
	return err1 == nil && err2 == nil && bytes.Equal(got, want)
}

func equal(a, b events.Fact) bool {
	if _, ok := a.Body.(events.Transition); ok {
		return a == b // Not every body can be compared so.
	}
	return reflect.DeepEqual(a, b)
}

// factPrefix is what a fact's type has before the kind of its envelope.
const factPrefix = "io.keepword."

func kindOf(f events.Fact) string { return "the " + strings.TrimPrefix(f.Type(), factPrefix) }

func describe(leaf record) string {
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
	if rules := strings.TrimSuffix(got.Rules, judge.ByPolicy); rules != want.Rules {
		differences = append(differences, fmt.Sprintf("it names rules %.8q, and rules %s were in force", rules, want.Rules))
	}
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
