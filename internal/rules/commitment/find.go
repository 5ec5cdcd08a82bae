package commitment

import (
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// MaxChannels is how many channels, in order of name, [Find] looks in.
const MaxChannels = 1000

// Found is the newest commitment under one correlation id in each channel.
type Found struct {
	Commitments []events.Commitment `json:"commitments"`
	Cut         bool                `json:"cut,omitzero"` // There are more channels.
}

// Find looks for a correlation id whose channel is not known.
func Find(tx *state.Tx, correlationID string) (found Found) {
	channel := nextChannel(tx, "")
	for looked := 0; channel != "" && looked < MaxChannels; looked++ {
		if id, ok := newest.Get(tx, events.Ref{Channel: channel, CorrelationID: correlationID}); ok {
			found.Commitments = append(found.Commitments, ByID(tx, []uint64{id})...)
		}
		channel = nextChannel(tx, channel)
	}
	found.Cut = channel != ""
	return found
}

// nextChannel skips every key of a channel, and returns "" after the last.
func nextChannel(tx *state.Tx, channel string) string {
	for key := range newest.Scan(tx, state.Range{After: channel + "\x01"}) {
		next, _, _ := strings.Cut(key, state.Key("", ""))
		return next
	}
	return ""
}

// A Place is where a message is.
type Place struct {
	Channel string `json:"channel"`
	Seq     uint64 `json:"seq"`
}

// MovedBy returns what the request that each message opened or moved has come to,
// and a zero commitment for one that did neither. It needs [Deliver].
func MovedBy(tx *state.Tx, places []Place) []events.Commitment {
	moved := make([]events.Commitment, len(places))
	for i, p := range places {
		span := inbox.Span{Addresses: []inbox.Address{inbox.Channel(p.Channel)}, After: inbox.Position{Seq: p.Seq - 1}, Through: p.Seq, Limit: 1}
		for _, d := range inbox.Read(tx, span).Deliveries {
			if c, ok := Get(tx, d.Commitment); ok {
				moved[i] = Latest(tx, c.Request)
			}
		}
	}
	return moved
}
