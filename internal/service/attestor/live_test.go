package attestor

import (
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

func TestOnlyALiveTransitionIsPassedOver(t *testing.T) {
	for _, state := range []events.State{events.StateOpen, events.StateAcknowledged, events.StateFulfilled, events.StateExpired} {
		for _, name := range []string{"j", `","state":"OPEN","x":"`, `\","state":"FAILED`} {
			c := events.Commitment{Ref: events.Ref{Channel: name, CorrelationID: name}, Requester: name, State: state}
			for body, want := range map[events.Body]bool{events.Transition{Commitment: c}: state.Live(), events.Review{Commitment: c}: false} {
				data, err := events.Fact{Body: body}.Encode()
				if got := isLive(bus.Record{Data: data}); err != nil || got != want {
					t.Errorf("%s is live: %t, %v", data, got, err)
				}
			}
		}
	}
}
