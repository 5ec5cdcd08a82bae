package events

import (
	"bytes"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Escaping can make a message several times as long, and an answer that holds
// two must still fit in one NATS message.
const (
	maxReceivedBytes = 448 << 10
	cutContentBytes  = 32 << 10
)

// Received is an accepted message as keepword hands it on: one flat JSON object,
// whichever of the protocol's forms it was sent in.
type Received struct {
	Message
	Seq    uint64    // Its place in MESSAGES.
	Stored time.Time // When JetStream stored it.
	// Redacted says that it was erased, and only Seq is known.
	Redacted bool
	// Cut says that it was too long to hand on, and has only its envelope, its
	// target and the start of its content.
	Cut bool
}

type receivedJSON struct {
	Seq           uint64    `json:"seq"`
	Stored        time.Time `json:"stored,omitzero"`
	ID            string    `json:"id,omitzero"`
	Word          Word      `json:"word,omitzero"`
	Sender        string    `json:"sender,omitzero"`
	Channel       string    `json:"channel,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"`
	Via           string    `json:"via,omitzero"`
	TraceParent   string    `json:"traceparent,omitzero"`
	messageData
	Data     jsontext.Value `json:"data,omitzero"` // As sent, where it is not just the fields above.
	Redacted bool           `json:"redacted,omitzero"`
	Cut      bool           `json:"cut,omitzero"`
}

// MarshalJSON implements [json.Marshaler].
func (r Received) MarshalJSON() ([]byte, error) {
	flat := receivedJSON{
		r.Seq, r.Stored, r.ID, r.Word, r.Sender, r.Channel, r.CorrelationID, r.Via, r.TraceParent,
		r.fields(), nil, r.Redacted, r.Cut,
	}
	if len(r.data) > 0 && !bytes.Equal(r.data, flat.sorted()) {
		flat.Data = r.data
	}
	text, err := json.Marshal(flat, halfSurrogates)
	if len(text) > maxReceivedBytes {
		flat.Data = nil
		text, err = json.Marshal(flat, halfSurrogates)
	}
	if len(text) > maxReceivedBytes {
		flat.messageData = messageData{Content: start(r.Content, cutContentBytes), Target: r.Target}
		flat.ID, flat.Cut = start(r.ID, maxNameBytes), true
		return json.Marshal(flat, halfSurrogates)
	}
	return text, err
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Received) UnmarshalJSON(text []byte) error {
	var f receivedJSON
	if err := json.Unmarshal(text, &f, halfSurrogates); err != nil {
		return err
	}
	if f.Data == nil {
		f.Data = f.sorted()
	}
	*r = Received{Seq: f.Seq, Stored: f.Stored, Redacted: f.Redacted, Cut: f.Cut, Message: Message{
		ID: f.ID, Word: f.Word, Sender: f.Sender, Channel: f.Channel, CorrelationID: f.CorrelationID, Via: f.Via, TraceParent: f.TraceParent,
		Content: f.Content, Target: f.Target, Deadline: f.Deadline, Timeout: time.Duration(f.Timeout), Parent: f.Parent,
		Capability: f.Capability, Expect: f.Expect, Artefacts: f.Artefacts, Token: f.Token, Refusal: f.Refusal, Verdict: f.Verdict,
		data: f.Data,
	}}
	return nil
}

// sorted returns d in the form of [Message.Data], or nil if it has none.
func (d messageData) sorted() jsontext.Value {
	text, err := json.Marshal(d, halfSurrogates)
	if err != nil {
		return nil
	}
	sorted, _ := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true)) // The text is valid.
	return sorted
}

func start(s string, bytes int) string { return strings.ToValidUTF8(s[:min(len(s), bytes)], "") }
