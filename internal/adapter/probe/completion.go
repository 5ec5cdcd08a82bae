package probe

import (
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// A completion is a chat endpoint's reply.
type completion struct {
	Choices []struct {
		Message struct {
			Content content `json:"content"`
			Refusal content `json:"refusal"`
		} `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
}

// content is given as text, as null or as a list of parts. Of a list, only the
// parts that the model said aloud are kept.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Type    string `json:"type"`
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		switch part.Type {
		case "", "text", "output_text", "refusal":
			*c += content(part.Text + part.Refusal)
		}
	}
	return err
}

var (
	// Some servers leave the opening tag in the prompt, so only the closing one is looked for.
	reasoning           = regexp.MustCompile(`(?is)^.*</think(ing)?>`)
	unfinishedReasoning = regexp.MustCompile(`(?i)^\s*<think(ing)?>`)

	errCutShort = errors.New("the reply was cut off before the model answered")
)

// A turn is what a model said, without its reasoning.
type turn struct {
	text string
	cut  bool // The server ended it at a limit on length.
}

// turnIn fails for a reply that does not hold what the model had to say.
func turnIn(data []byte) (turn, error) {
	var reply completion
	if json.Unmarshal(data, &reply) != nil {
		return turn{}, errNotOpenAI
	}
	if len(reply.Choices) == 0 {
		return turn{}, errors.New("the reply has no choices")
	}
	choice := reply.Choices[0]
	text := reasoning.ReplaceAllString(string(choice.Message.Content+choice.Message.Refusal), "")
	switch {
	case choice.FinishReason == "content_filter" || choice.FinishReason == "error":
		return turn{}, errors.New("the server ended the reply with " + choice.FinishReason)
	case unfinishedReasoning.MatchString(text):
		return turn{}, errCutShort
	case strings.TrimSpace(text) == "":
		return turn{}, errors.New("the reply has no content")
	}
	return turn{text, choice.FinishReason == "length"}, nil
}
