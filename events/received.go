package events

import (
	"bytes"
	"slices"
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
	// Unreadable says that it is in an archive that cannot be read now, and only Seq is known.
	Unreadable bool
}

var allFields = slices.Concat(extensions, dataFields)

type receivedJSON struct {
	Seq           uint64         `json:"seq"`
	Stored        time.Time      `json:"stored,omitzero"`
	ID            string         `json:"id,omitzero"`
	Word          Word           `json:"word,omitzero"`
	Sender        string         `json:"sender,omitzero"`
	Channel       string         `json:"channel,omitzero"`
	CorrelationID string         `json:"correlation_id,omitzero"`
	Fields        jsontext.Value `json:",embed"`        //nolint:staticcheck // It has allFields, by an option that the linter does not know yet.
	Data          jsontext.Value `json:"data,omitzero"` // As sent, where it is not just the fields above.
	Redacted      bool           `json:"redacted,omitzero"`
	Cut           bool           `json:"cut,omitzero"`
	Unreadable    bool           `json:"unreadable,omitzero"`
}

// MarshalJSON implements [json.Marshaler].
func (r Received) MarshalJSON() ([]byte, error) {
	r.Deadline = r.DeadlineFrom(r.Stored)
	fields, err := r.marshalFields(allFields)
	if err != nil {
		return nil, err
	}
	flat := receivedJSON{r.Seq, r.Stored, r.ID, r.Word, r.Sender, r.Channel, r.CorrelationID, fields, nil, r.Redacted, r.Cut, r.Unreadable}
	if len(r.data) > 0 && !bytes.Equal(r.data, r.sortedData()) {
		flat.Data = r.data
	}
	text, err := json.Marshal(flat, halfSurrogates)
	if len(text) > maxReceivedBytes {
		flat.Data = nil
		text, err = json.Marshal(flat, halfSurrogates)
	}
	if len(text) > maxReceivedBytes {
		short := Message{Via: r.Via, TraceParent: r.TraceParent, Inferred: r.Inferred, Content: start(r.Content, cutContentBytes), Target: r.Target}
		flat.Fields, _ = short.marshalFields(allFields) // Text cannot fail.
		flat.ID, flat.Cut = start(r.ID, maxNameBytes), true
		return json.Marshal(flat, halfSurrogates)
	}
	return text, err
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Received) UnmarshalJSON(text []byte) error {
	var f receivedJSON
	if err := json.Unmarshal(text, &f, halfSurrogates); err != nil || jsontext.Value(text).Kind() != '{' {
		return err
	}
	m := Message{ID: f.ID, Word: f.Word, Sender: f.Sender, Channel: f.Channel, CorrelationID: f.CorrelationID, data: f.Data}
	if err := m.unmarshalFields(text, allFields); err != nil {
		return err
	}
	if m.data == nil {
		m.data = m.sortedData()
	} else {
		m.data = new(object).tidy(m.data) // Whoever passed it on may have spelt it anew.
	}
	*r = Received{m, f.Seq, f.Stored, f.Redacted, f.Cut, f.Unreadable}
	return nil
}

// sortedData returns m's fields in the form of [Message.Data], or nil if they have none.
func (m *Message) sortedData() jsontext.Value {
	text, err := m.marshalFields(dataFields)
	if err != nil {
		return nil
	}
	return new(object).tidy(text)
}

func start(s string, bytes int) string { return strings.ToValidUTF8(s[:min(len(s), bytes)], "") }
