package format

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxOpenBytes keeps a summary short however many commitments are open.
const maxOpenBytes = 2000

// Weights is a trust score and the evidence behind it.
type Weights struct {
	Score float64 `json:"score"`
	// For and Against are the decayed sums of confidence, without the prior.
	For     float64 `json:"for"`
	Against float64 `json:"against"`
}

// Trust is an agent's standing at one time.
type Trust struct {
	// AsOf is the time to which the weights are decayed. It should move only
	// when the evidence does, as the time of the last attestation would, or
	// the summary of an idle agent is rewritten for ever.
	AsOf         time.Time          `json:"as_of,omitzero"`
	Overall      Weights            `json:"overall"`
	Capabilities map[string]Weights `json:"capabilities,omitempty"`
}

// HasEvidence reports whether t says anything that the prior does not.
func (t Trust) HasEvidence() bool { return t.Overall.For > 0 || t.Overall.Against > 0 }

// Refusals counts an agent's entries. Total includes the other two.
type Refusals struct {
	Total    int `json:"total"`
	Holdouts int `json:"holdouts"`
	Derived  int `json:"derived"`
}

// A Commitment names an open commitment.
type Commitment struct {
	Channel       string `json:"channel"`
	CorrelationID string `json:"id"`
}

// A Summary is what an agent may read about itself when it wakes.
type Summary struct {
	Trust Trust `json:"trust"`
	// RestoredAsOf is the date of the opening balance that Trust includes, or
	// zero if none was restored.
	RestoredAsOf time.Time `json:"restored_as_of,omitzero"`
	Refusals     Refusals  `json:"refusals"`
	// Open is in a stable order. Only the first 2,000 bytes or so are stored.
	Open []Commitment `json:"open_commitments"`
}

// A Note is a summary as it is stored.
type Note struct {
	Agent string `json:"agent"`
	Summary
	// Unlisted counts the open commitments for which there was no room.
	Unlisted int `json:"more_open_commitments,omitzero"`
	// Head is the end of the chain that was stored before the note was.
	Head Head `json:"head"`
	// Origin names the installation that wrote the note.
	Origin  string    `json:"origin"`
	Written time.Time `json:"written"`
}

// Includes reports whether n's trust takes in old's, so that nothing is lost
// when n replaces it. Dates are compared to the second, as the balance may
// have passed through a coarser clock.
func (n Note) Includes(old Note) bool {
	return n.Origin == old.Origin || !old.Trust.HasEvidence() ||
		!n.RestoredAsOf.IsZero() && n.RestoredAsOf.Unix() >= old.Trust.AsOf.Unix()
}

// Repeats reports whether n differs from old only in who wrote it and when.
func (n Note) Repeats(old Note) bool {
	n.Origin, n.Written = old.Origin, old.Written
	a, errA := n.encode()
	b, errB := old.encode()
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Summarize returns the document that stores n, less the open commitments that
// would make it long.
func (k *Key) Summarize(n Note, id ID) (Document, error) {
	size := 0
	if i := slices.IndexFunc(n.Open, func(c Commitment) bool {
		size += len(`{"channel":"","id":""},`) + len(c.Channel) + len(c.CorrelationID)
		return size > maxOpenBytes
	}); i >= 0 {
		n.Open, n.Unlisted = n.Open[:i], len(n.Open)-i
	}
	payload, err := n.encode()
	if err != nil {
		return Document{}, fmt.Errorf("encode the summary of %q: %w", n.Agent, err)
	}
	name := Name{KindSummary, k.Owner(n.Agent), 0, n.Head.Entries, id}
	return Document{Name: name, Agent: n.Agent, Head: n.Head, Note: n, payload: payload}, nil
}

// bridgeWords is the pair of words by which the Python bridge searches for its
// own memory. Twenty other memories that have it would hide that one.
var bridgeWords = regexp.MustCompile(`(?i)refusal[^a-z0-9]+ledger`)

func (n Note) encode() ([]byte, error) {
	text, err := json.Marshal(n, json.Deterministic(true), jsontext.EscapeForHTML(true))
	return bridgeWords.ReplaceAllFunc(text, func(pair []byte) []byte {
		last := len(pair) - 1
		return fmt.Appendf(nil, `%s\u%04x`, pair[:last], pair[last])
	}), err
}

func (d *Document) readNote() error {
	err := json.Unmarshal(d.payload, &d.Note)
	d.Agent, d.Head = d.Note.Agent, d.Note.Head
	return err
}
