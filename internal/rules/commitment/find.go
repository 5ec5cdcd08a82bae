package commitment

import (
	"strings"

	"github.com/keepword/keepword/events"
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
		if c, ok := newestUnder(tx, events.Ref{Channel: channel, CorrelationID: correlationID}); ok {
			found.Commitments = append(found.Commitments, c)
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
