package events

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const qhorusTypePrefix = "io.casehub.qhorus.message."

// readQhorus corrects a message for where Qhorus keeps things. Its source and
// subject name a channel by id, and the sender is in the data.
func (m *Message) readQhorus(data *object) {
	m.origin = m.Sender
	m.Sender = data.name("senderId", data.text("senderId"))
	if m.Sender == "" {
		data.fail("senderId", "is required in a Qhorus event")
	}
	m.Channel = cmp.Or(data.name("channelName", data.text("channelName")), m.Channel)
	m.Target = strings.TrimPrefix(m.Target, "instance:")

	switch {
	case m.Word == WordHandoff && m.Target == "":
		data.fail("target", "is required on HANDOFF")
	case m.Word == WordStatus && m.CorrelationID == "":
		m.Word = WordEvent
	case m.Word == WordCommand && checkJSON("", []byte(m.Content), MaxDepth) == nil && jsontext.Value(m.Content).Kind() == '{':
		// The content is free text, so nothing in it is grounds for rejection.
		task := object{members: appendMembers(nil, []byte(m.Content))}
		if capability := task.text("capability"); CheckName(capability) == nil {
			m.Capability = cmp.Or(m.Capability, capability)
		}
		m.Expect.Contains = cmp.Or(m.Expect.Contains, task.identifier("verification_token"))
	}
}
