package format

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Label stands for the heads of all an account's ledgers within the 64
// characters of a snapshot's label:
//
//	kw1:<entries in all>:<digest of the heads>:<HMAC of what precedes>
//
// The digest is keyed because other accounts can read labels. The HMAC is there
// because a snapshot cannot be deleted: a forged one would stop every restore.
type Label struct {
	Entries int
	digest  string
}

const labelLayout = "kw1:%d:%28s"

// Label returns the label of the given agents' heads. Empty ledgers do not count.
func (k *Key) Label(heads map[string]Head) Label {
	var l Label
	var text strings.Builder
	for _, agent := range slices.Sorted(maps.Keys(heads)) {
		if h := heads[agent]; h.Entries > 0 {
			l.Entries += h.Entries
			fmt.Fprintf(&text, "%d %s %d %s\n", len(agent), agent, h.Entries, h.Hash)
		}
	}
	l.digest = k.mac("heads", text.String())[:28]
	return l
}

// FormatLabel returns the text of l.
func (k *Key) FormatLabel(l Label) string {
	text := fmt.Sprintf(labelLayout, l.Entries, l.digest)
	return text + ":" + k.mac("label", text)[:16]
}

// ParseLabel reports whether FormatLabel wrote text under this key.
func (k *Key) ParseLabel(text string) (l Label, ok bool) {
	_, err := fmt.Sscanf(text, labelLayout, &l.Entries, &l.digest)
	return l, err == nil && equalMAC(text, k.FormatLabel(l))
}
