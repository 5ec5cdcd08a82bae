package bundle

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A heading is what an envelope needs of a fact. Signed leaves rest on how it is
// read, damaged facts included, so what this file does is frozen with rules 1.
type heading struct {
	Type          string `json:"type"`
	CorrelationID string `json:"correlationid"`
	Cause         uint64 `json:"causeseq,string"`
	Data          struct {
		Channel string `json:"channel"`
		Holdout bool   `json:"holdout"`
		// These are a ledger entry's.
		Agent   string         `json:"agent"`
		Index   uint64         `json:"index"`
		Derived bool           `json:"derived"`
		Entry   jsontext.Value `json:"entry"`
	} `json:"data"`
}

// A conversation's facts have these two side by side, after every attribute.
var afterChannel = []byte(`","correlation_id":"`)

// readHeading reads a fact. Unless it is to read it whole, it stops after the channel.
func readHeading(text []byte, whole bool) (h heading, ok bool) {
	if start, _, found := bytes.Cut(text, afterChannel); found && !whole {
		if h, ok := readUsualStart(start); ok {
			return h, true
		}
		if json.Unmarshal(append(slices.Clip(start), `"}}`...), &h) == nil {
			return h, true
		}
		h = heading{} // They lay deeper in the data.
	}
	return h, json.Unmarshal(text, &h) == nil
}

func (h heading) link() *events.Link {
	var entry refusal.Entry
	if entry.UnmarshalJSON(h.Data.Entry) != nil {
		return nil
	}
	d := h.Data
	return &events.Link{Agent: d.Agent, Index: d.Index, PrevHash: entry.PrevHash, Hash: entry.Hash, Holdout: d.Holdout, Derived: d.Derived}
}
