package transcript

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A block is one part of a message, in Anthropic's form or OpenAI's.
type block struct {
	Type      string `json:"type"`
	Text      loose  `json:"text"`
	Refusal   loose  `json:"refusal"`
	ID        loose  `json:"id"`
	Name      loose  `json:"name"`
	Input     loose  `json:"input"`
	ToolUseID loose  `json:"tool_use_id"`
	Content   plain  `json:"content"`
	IsError   *flag  `json:"is_error"`
}

// A flag may be absent. It prints as its value, not its address, since a run's channel is a digest of its printed blocks.
type flag bool

func (f *flag) String() string {
	if f == nil {
		return fmt.Sprint(nil)
	}
	return fmt.Sprint(bool(*f))
}

func (b block) isError() bool  { return b.IsError != nil && bool(*b.IsError) }
func (b block) isCall() bool   { return strings.HasSuffix(b.Type, "tool_use") }
func (b block) isResult() bool { return strings.HasSuffix(b.Type, "tool_result") }

// A content is a message's blocks. Anything but a list of them is one block of text.
type content []block

func (c *content) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() == '[' && json.Unmarshal(value, (*[]block)(c), lenient) == nil {
		return nil
	}
	*c = content{{}}
	return (*c)[0].Text.UnmarshalJSON(value)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if text := string(cmp.Or(b.Text, b.Refusal)); text != "" && !b.isResult() {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// A plain is a tool's result: the text of its blocks if it has any, or else as a [loose].
type plain string

func (p *plain) UnmarshalJSON(value []byte) error {
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	var texts []string
	if jsontext.Value(value).Kind() == '[' && json.Unmarshal(value, &blocks, lenient) == nil {
		for _, b := range blocks {
			if strings.HasSuffix(b.Type, "text") {
				texts = append(texts, b.Text)
			}
		}
	}
	if texts == nil {
		return (*loose)(p).UnmarshalJSON(value)
	}
	*p = plain(strings.Join(texts, "\n"))
	return nil
}
