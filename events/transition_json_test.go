package events

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

func usualFact() (Fact, Transition) {
	at := time.Date(2026, 3, 2, 9, 0, 0, 123456000, time.UTC)
	return Fact{ID: "3-17", Source: "keepword/tracker", Time: at, Cause: Cause{StreamMessages, 4711}, Rules: "2"}, Transition{
		Commitment: Commitment{
			ID: 4711, Ref: Ref{"desk-7", "call_da073627c4716c33"}, Kind: WordCommand, Requester: "ann", Obligor: "bob", State: StateOpen,
			Request: 4711, Parent: 4700, Holds: true, Opened: at, Timeout: Duration(5 * time.Minute), Due: at.Add(5 * time.Minute),
		},
		Word: WordCommand, Agent: "ann", Stamp: Stamp{MessageID: "e4711", Digest: "5ce2cc26eb93df6db09555925ce2cc26"},
	}
}

// leavesOf returns every field within a struct, so that one that is added is tested too.
func leavesOf(v reflect.Value) (leaves []reflect.Value) {
	for _, field := range v.Fields() {
		switch {
		case field.Kind() == reflect.Interface:
		case field.Kind() == reflect.Struct && field.Type() != reflect.TypeFor[time.Time]():
			leaves = append(leaves, leavesOf(field)...)
		default:
			leaves = append(leaves, field)
		}
	}
	return leaves
}

// valuesFor returns some for a field, starting with zero and a usual one.
func valuesFor(t *testing.T, field reflect.Value) []any {
	at := time.Date(2027, 1, 2, 3, 4, 5, 60, time.UTC)
	switch field.Interface().(type) {
	case time.Time:
		return []any{time.Time{}, at, at.In(time.FixedZone("", 5400)), at.In(time.FixedZone("", 0)), at.AddDate(9000, 0, 0), time.Time{}.Add(1)}
	case Duration:
		return []any{0, 90 * time.Second, 1, -1, 1<<62 + 1}
	case uint64:
		return []any{0, 12, uint64(1<<64 - 1)}
	case float64:
		return []any{0, 0.25}
	case bool:
		return []any{false, true}
	}
	if field.Kind() != reflect.String {
		t.Fatalf("no values for a %s", field.Type())
	}
	return []any{"", "plain", "Zoë <&> \u2028\x7f", `a"b`, `\`, "\n", "\xff", `","stalled":true,"x":"`}
}

func set(field reflect.Value, v any) { field.Set(reflect.ValueOf(v).Convert(field.Type())) }

func checkDecoding(t *testing.T, text []byte) {
	t.Helper()
	if got, ok := decodeUsual(text); ok {
		if want, err := decodeByTags(text); err != nil || got != want {
			t.Fatalf("%s\nis read as %+v\nand by its tags as %+v (%v)", text, got, want, err)
		}
	}
}

func checkEncoding(t *testing.T, f Fact, body Transition) (text []byte) {
	t.Helper()
	f.Body = body
	want, err := f.encodeByTags()
	if got, usual := f.encodeUsual(); usual && (err != nil || !bytes.Equal(got, want)) {
		t.Fatalf("it is written as %s\nand by its tags as %s (%v)", got, want, err)
	}
	checkDecoding(t, want)
	return want
}

func TestATransitionIsAsItsTagsSay(t *testing.T) {
	f, body := usualFact()
	if _, ok := decodeUsual(checkEncoding(t, f, body)); !ok {
		t.Fatal("a usual transition is left to its tags")
	}
	fields := slices.Concat(leavesOf(reflect.ValueOf(&f).Elem()), leavesOf(reflect.ValueOf(&body).Elem()))
	for _, field := range fields {
		for _, v := range valuesFor(t, field) {
			f, body = usualFact()
			set(field, v)
			checkEncoding(t, f, body)
		}
	}
	// Pairs show the order.
	for _, first := range fields {
		for _, second := range fields {
			f, body = usualFact()
			set(first, valuesFor(t, first)[1])
			set(second, valuesFor(t, second)[1])
			checkEncoding(t, f, body)
		}
	}
}

func TestADamagedTransitionIsAsItsTagsSay(t *testing.T) {
	f, body := usualFact()
	text, random := checkEncoding(t, f, body), rand.New(rand.NewPCG(1, 2))
	const likely = "0159\"\\,:.{}Zz+- \x00\xff"
	for at := range text {
		checkDecoding(t, text[:at])
		checkDecoding(t, slices.Delete(slices.Clone(text), at, min(at+1+random.IntN(20), len(text))))
		for _, c := range []byte(likely) {
			checkDecoding(t, slices.Insert(slices.Clone(text), at, c))
			checkDecoding(t, slices.Replace(slices.Clone(text), at, at+1, c))
		}
	}
}

func BenchmarkTransition(b *testing.B) {
	f, body := usualFact()
	f.Body = body
	text, _ := f.Encode()
	for _, way := range []struct {
		name string
		do   func()
	}{
		{"encode", func() { _, _ = f.Encode() }},
		{"encode by tags", func() { _, _ = f.encodeByTags() }},
		{"decode", func() { _, _ = DecodeFact(text) }},
		{"decode by tags", func() { _, _ = decodeByTags(text) }},
	} {
		b.Run(way.name, func(b *testing.B) {
			for b.Loop() {
				way.do()
			}
		})
	}
}
