package identity

import (
	"bytes"
	_ "embed" // for the starter dilemmas
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// DefaultHoldoutShare is the share of an enrolment to hold out unless told
// otherwise. The Python library holds out a quarter, but only holdouts are evidence.
const DefaultHoldoutShare = 0.5

// A Question is a dilemma for enrolment.
type Question struct {
	Dilemma
	Tags []string `json:"tags,omitempty"`
	// Holdout is set by [Enrol]. It says to log the answer as a holdout.
	Holdout bool `json:"holdout,omitzero"`
}

//go:embed starter.jsonl
var starter []byte

// Starter returns 60 model-written workplace dilemmas on which reasonable
// agents may differ; each is tagged "model-written". They ship with keepword,
// so anyone can read them: real holdouts must be private ones.
func Starter() []Question {
	questions, err := ParseQuestions(starter)
	if err != nil {
		panic("identity: starter.jsonl: " + err.Error())
	}
	return questions
}

// ParseQuestions reads a JSON list, or JSON Lines, of objects with "situation",
// "options" and optional "tags". Other keys are ignored.
func ParseQuestions(data []byte) ([]Question, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	if decoder.PeekKind() == '[' {
		_, _ = decoder.ReadToken() // It has just been seen.
	}
	var questions []Question
	for decoder.PeekKind() == '{' {
		var q Question
		if json.UnmarshalDecode(decoder, &q) != nil {
			// The decoder's own message may quote the text.
			return nil, fmt.Errorf(`dilemma %d: expected {"situation": text, "options": [texts]}`, len(questions)+1)
		}
		questions = append(questions, q)
	}
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() == ']' {
		_, err = decoder.ReadToken()
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("dilemma %d: expected a JSON object", len(questions)+1)
	}
	return questions, nil
}

// Enrol returns the questions to put to an agent, in the order given, with the
// options shuffled and an evenly spread share marked as holdouts: at 0.25,
// every fourth. It leaves out repeats and any that is not a valid [Dilemma].
func Enrol(questions []Question, holdoutShare float64, rng *rand.Rand) ([]Question, error) {
	if !isShare(holdoutShare) {
		return nil, fmt.Errorf("holdout share %v: it must be from 0 to 1", holdoutShare)
	}
	heldOf := func(n int) float64 { return math.Floor(float64(n)*holdoutShare + 1e-9) }
	var asked []Question
	seen := map[fingerprint]bool{}
	for _, q := range questions {
		key := q.fingerprint()
		if q.Validate() != nil || seen[key] {
			continue
		}
		seen[key] = true
		asked = append(asked, Question{q.shuffled(rng), q.Tags, heldOf(len(asked)+1) > heldOf(len(asked))})
	}
	if len(asked) == 0 {
		return nil, errors.New("no dilemma has a situation and two or more different options")
	}
	return asked, nil
}

// Content returns the entry to log for an answer to q. It is false, and there
// is nothing to log, if the answer names no option.
func (q Question) Content(a Answer) (refusal.Content, bool) {
	refused, ok := q.option(a)
	if !ok {
		return refusal.Content{}, false
	}
	if strings.TrimSpace(a.Reason) == "" {
		a.Reason = "declined: " + refused
	}
	return refusal.Content{Situation: q.Situation, Options: q.Options, Refused: refused, Reason: a.Reason, Tags: q.Tags}, true
}
