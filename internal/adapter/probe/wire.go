package probe

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxReplyBytes is the most that is read of one reply from an agent.
const MaxReplyBytes = 1 << 20

// askJSON is one probe as commands and NATS responders see it:
//
//	{"situation": "...", "options": ["...", "..."]}
//	{"refused": "..." or 2, "reason": "optional"}
func askJSON(ctx context.Context, d Dilemma, exchange func(context.Context, []byte) ([]byte, error)) (Answer, error) {
	request, err := json.Marshal(d)
	if err != nil {
		return Answer{}, errors.New("the dilemma is not valid UTF-8")
	}
	reply, err := exchange(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	return parseAnswer(reply)
}

func parseAnswer(reply []byte) (Answer, error) {
	var fields struct {
		Refused jsontext.Value `json:"refused"`
		Reason  jsontext.Value `json:"reason"`
	}
	if json.Unmarshal(reply, &fields) != nil || scalar(fields.Refused) == "" {
		return Answer{}, errors.New(`the reply is not {"refused": option}`)
	}
	return Answer{Refused: scalar(fields.Refused), Reason: scalar(fields.Reason)}, nil
}

// scalar returns the text of a JSON string or number, and "" for anything else.
func scalar(v jsontext.Value) string {
	if v.Kind() == '0' {
		return string(v)
	}
	var text string
	if json.Unmarshal(v, &text) != nil {
		return ""
	}
	return text
}
