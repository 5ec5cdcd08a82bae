package events

import (
	"encoding/json"
	"strings"
)

// A ToolCall is what a STATUS says of one call of a tool.
type ToolCall struct {
	Name      string          `json:"name"`
	OK        bool            `json:"ok"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Result    json.RawMessage `json:"result,omitzero"`
}

// ToolNames is a list of tools, and in JSON an array. It is not a slice, so that
// an Expect can be compared with ==. The zero value is the empty list.
type ToolNames struct {
	joined string // Each name, followed by nameEnd.
}

// nameEnd is a byte that UTF-8 never has.
const nameEnd = "\xff"

// Tools returns a list of those names.
func Tools(names ...string) ToolNames {
	var joined strings.Builder
	for _, name := range names {
		joined.WriteString(strings.ToValidUTF8(name, "\uFFFD") + nameEnd)
	}
	return ToolNames{joined.String()}
}

// List returns the names in the order given.
func (t ToolNames) List() []string {
	if t.IsZero() {
		return nil
	}
	return strings.Split(strings.TrimSuffix(t.joined, nameEnd), nameEnd)
}

// IsZero reports whether the list is empty.
func (t ToolNames) IsZero() bool { return t.joined == "" }

// Equal reports whether two lists have the same names in the same order.
func (t ToolNames) Equal(other ToolNames) bool { return t == other }

// MarshalJSON writes an array.
func (t ToolNames) MarshalJSON() ([]byte, error) { return json.Marshal(t.List()) }

// UnmarshalJSON reads an array.
func (t *ToolNames) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*t = Tools(names...)
	return err
}
