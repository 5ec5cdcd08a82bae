package replay

import (
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

func TestATransitionLosesItsTextOnlyIfNothingElseIsLost(t *testing.T) {
	at := time.Date(2026, 3, 2, 9, 0, 0, 1, time.UTC)
	for zone, kept := range map[*time.Location]bool{time.UTC: true, time.FixedZone("", 3600): false} {
		f := events.Fact{
			ID: "3-1", Source: "keepword/tracker", Time: at, Cause: events.Cause{Stream: events.StreamMessages, Seq: 7}, Rules: "2", TraceParent: "00-1-2-01",
			Body: events.Transition{Commitment: events.Commitment{ID: 7, Opened: at.In(zone)}},
		}
		text, err := f.Encode()
		if err != nil {
			t.Fatal(err)
		}
		r := record{Transition: transitionIn(bus.Record{Data: text}, new([]byte))}
		if (r.Transition != nil) != kept || kept && r.fact() != f {
			t.Errorf("%s was kept as %+v", text, r.Transition)
		}
	}
}
