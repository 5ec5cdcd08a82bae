package bundle

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
)

func TestTheShortWayToAHeadingAgreesWithJSON(t *testing.T) {
	ref := events.Ref{Channel: "shop", CorrelationID: "k-1"}
	for _, body := range []events.Body{events.Transition{Commitment: events.Commitment{ID: 70, Ref: ref}}, events.Attestation{ID: 7, Ref: ref}, events.Accepted{Ref: ref}} {
		text, err := events.Fact{
			ID: "3-1", Source: "keepword/tracker", Time: time.Unix(1, 0), Cause: events.Cause{Stream: events.StreamMessages, Seq: 70},
			Rules: "2", TraceParent: "00-1-2-01", Body: body,
		}.Encode()
		start, _, _ := bytes.Cut(text, afterChannel)
		if _, ok := readUsualStart(start); err != nil || !ok {
			t.Fatalf("%s is not read the short way: %v", start, err)
		}
		agrees := func(start []byte) {
			var want heading
			if got, ok := readUsualStart(start); ok && (json.Unmarshal(slices.Concat(start, []byte(`"}}`)), &want) != nil || !reflect.DeepEqual(got, want)) {
				t.Fatalf("%s is read as %+v, and not as %+v", start, got, want)
			}
		}
		// Every part is taken out, and every byte is changed and added to.
		for i := range start {
			for j := i; j <= len(start); j++ {
				agrees(slices.Concat(start[:i], start[j:]))
			}
			for _, c := range []byte("\"\\,:{} 019x_+-\n\xff") {
				agrees(slices.Concat(start[:i], []byte{c}, start[i:]))
				agrees(slices.Concat(start[:i], []byte{c}, start[i+1:]))
			}
		}
	}
}

// The notary, an export and a replay each read the heading of every fact.
func BenchmarkHeading(b *testing.B) {
	text, err := events.Fact{
		ID: "3-1", Source: "keepword/tracker", Time: time.Unix(1, 0), Cause: events.Cause{Stream: events.StreamMessages, Seq: 70}, Rules: "2",
		Body: events.Transition{Commitment: events.Commitment{ID: 70, Ref: events.Ref{Channel: "shop", CorrelationID: "k-1"}}},
	}.Encode()
	if err != nil {
		b.Fatal(err)
	}
	start, _, _ := bytes.Cut(text, afterChannel)
	b.Run("usual", func(b *testing.B) {
		for b.Loop() {
			readUsualStart(start)
		}
	})
	b.Run("json", func(b *testing.B) {
		for b.Loop() {
			_ = json.Unmarshal(append(slices.Clip(start), `"}}`...), new(heading))
		}
	})
}
