package replay

import (
	"reflect"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

func TestATransitionLosesItsTextOnlyIfNothingElseIsLost(t *testing.T) {
	at := time.Date(2026, 3, 2, 9, 0, 0, 1, time.UTC)
	bodies := map[events.Commitment]bool{{ID: 7, Opened: at}: true}
	for field := range reflect.TypeFor[events.Commitment]().Fields() {
		if field.Type == reflect.TypeFor[time.Time]() {
			var c events.Commitment
			reflect.ValueOf(&c).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(at.In(time.FixedZone("", 3600))))
			bodies[c] = false
		}
	}
	for c, kept := range bodies {
		f := events.Fact{
			ID: "3-1", Source: "keepword/tracker", Time: at, Cause: events.Cause{Stream: events.StreamMessages, Seq: 7}, Rules: "2", TraceParent: "00-1-2-01",
			Body: events.Transition{Commitment: c},
		}
		text, err := f.Encode()
		if err != nil {
			t.Fatal(err)
		}
		r := record{Transition: transitionIn(bus.Record{Data: text})}
		if (r.Transition != nil) != kept || kept && r.fact() != f {
			t.Errorf("%s was kept as %+v", text, r.Transition)
		}
	}
}
