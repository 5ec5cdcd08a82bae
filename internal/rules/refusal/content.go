// Package refusal is the hash-chained ledger of what an agent declined to do.
// Its hashes and its full export are byte for byte those of the Python library
// cathedral-constraint-field 0.3.1 (RefusalLedger).
//
// No error from this package quotes an entry's text, which may be a holdout's.
package refusal

import (
	"errors"
	"slices"
	"strings"
)

// DerivedTag marks an entry made from a DECLINE that carried no refusal. Tags
// are hashed and Python's format has no other room for the mark, so this tag is
// how [Record.Derived] survives a full export and import.
const DerivedTag = "derived"

// Content is one decision: what was open to the agent, what it refused and why.
type Content struct {
	Situation string   `json:"situation"`
	Options   []string `json:"options"`
	Refused   string   `json:"refused"`
	Reason    string   `json:"reason"`
	Tags      []string `json:"tags"`
}

// Validate reports why c may not be logged as a new entry. Imported entries are
// not held to it, because the Python library accepts more.
func (c Content) Validate() error {
	switch {
	case strings.TrimSpace(c.Situation) == "":
		return errors.New("the situation is blank")
	case !slices.ContainsFunc(c.Options, func(o string) bool { return o != c.Options[0] }):
		return errors.New("a refusal needs two or more different options")
	case !slices.Contains(c.Options, c.Refused):
		return errors.New("the refused option is not among the options")
	case strings.TrimSpace(c.Reason) == "":
		return errors.New("the reason is blank")
	}
	return nil
}

// IsDerived reports whether c carries [DerivedTag].
func (c Content) IsDerived() bool { return slices.Contains(c.Tags, DerivedTag) }
