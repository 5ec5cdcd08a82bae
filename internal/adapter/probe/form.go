package probe

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxFormText keeps a model that never ends a sentence from running into the server's limit.
const maxFormText = 200

// A Form is the JSON that a model was asked for: an object of strings, of which the first is one of some choices.
type Form struct {
	Keys    []string
	Choices []string
}

// A responseFormat asks for structured output, as OpenAI's API does.
type responseFormat struct {
	Type   string `json:"type"`
	Schema struct {
		Name   string         `json:"name"`
		Strict bool           `json:"strict"`
		Schema jsontext.Value `json:"schema"`
	} `json:"json_schema"`
}

// formatOf writes the schema out, since a model fills the keys in the order that they have there.
func formatOf(form Form) *responseFormat {
	keys, _ := json.Marshal(form.Keys) // These are our own words.
	choices, _ := json.Marshal(form.Choices)
	properties := []string{fmt.Sprintf(`%q: {"type": "string", "enum": %s}`, form.Keys[0], choices)}
	for _, key := range form.Keys[1:] {
		properties = append(properties, fmt.Sprintf(`%q: {"type": "string", "maxLength": %d}`, key, maxFormText))
	}
	format := &responseFormat{Type: "json_schema"}
	format.Schema.Name, format.Schema.Strict = "answer", true
	format.Schema.Schema = fmt.Appendf(nil, `{"type": "object", "properties": {%s}, "required": %s, "additionalProperties": false}`, strings.Join(properties, ", "), keys)
	return format
}
