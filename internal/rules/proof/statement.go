package proof

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/keepword/keepword/events"
)

// statementForm starts the text of every statement, so that none can pass for a checkpoint or a handover.
const statementForm = "keepword statement 1\n"

// A Statement is one line of text that the signing key vouches for, as a signed note.
type Statement struct {
	Note      string   `json:"note"`
	Key       string   `json:"key"` // Only a claim, as a checkpoint's is.
	Handovers []string `json:"handovers,omitempty"`
}

// State signs a line with the key of the last checkpoint.
func (k Keyring) State(last events.Checkpoint, line string) (Statement, error) {
	i := slices.IndexFunc(k.keys, func(k key) bool { return k.public == last.Key && k.signer != nil })
	if i < 0 {
		return Statement{}, errors.New("this verifier does not have the key of the last checkpoint")
	}
	signed, err := note.Sign(&note.Note{Text: statementForm + line + "\n"}, k.keys[i].signer)
	return Statement{string(signed), last.Key, last.Handovers}, err
}

// Open returns the line of a statement by one of the trusted public keys, or by a successor.
func (s Statement) Open(trusted ...string) (string, error) {
	if err := checkKey(s.Key, s.Handovers, trusted); err != nil {
		return "", err
	}
	text, err := openNote(s.Note, s.Key)
	line, ok := strings.CutPrefix(text, statementForm)
	if err == nil && !ok {
		err = errors.New("it is not a statement")
	}
	return strings.TrimSuffix(line, "\n"), err
}
