package refusal

import (
	"slices"
	"strings"
)

const (
	keyAgent    = "agent_id"
	keyEntries  = "entries"
	keyHoldouts = "holdout_ids"
	keyLinks    = "withheld"
	keyIndex    = "index"
	keyVersion  = "version"

	publicVersion = 1
)

// ExportFull returns the bytes of Python's export_full, which end in no
// newline. They hold every holdout in the clear.
//
//	{"agent_id": ..., "holdout_ids": [...], "entries": [...]}
func (l Ledger) ExportFull() []byte {
	entries, holdouts := listOf(nil), listOf(nil)
	for _, r := range l.Records {
		entry := r.Entry.value()
		entries.add(entry)
		if r.Holdout {
			id, _ := entry.lookup(keyID)
			holdouts.add(id)
		}
	}
	slices.SortFunc(holdouts.members, compareIDs)
	holdouts.members = slices.CompactFunc(holdouts.members, func(a, b member) bool { return a.equal(b.value) })
	return indented.encode(objectOf(
		member{keyAgent, stringOf(l.Agent)},
		member{keyHoldouts, holdouts},
		member{keyEntries, entries},
	))
}

// compareIDs orders strings by code point and serial numbers by size.
func compareIDs(a, b member) int {
	if a.kind == kindNumber && b.kind == kindNumber && len(a.text) != len(b.text) {
		return len(a.text) - len(b.text)
	}
	return strings.Compare(a.text, b.text)
}

// ExportPublic returns an export that anyone may see and verify. It is Python's
// export_public with two more keys, which Python's loader ignores:
//
//	{"agent_id": ..., "entries": [...], "version": 1,
//	 "withheld": [{"index": 2, "prev_hash": ..., "entry_hash": ...}]}
//
// Holdouts and derived entries appear only as links, alike. A link gives neither
// ID nor timestamp, whether the entry was logged here or imported, so a guess at
// the text cannot be checked against the hash; but see [Record.Guessable].
// A reader refuses a version that it does not know.
func (l Ledger) ExportPublic() []byte {
	entries, links := listOf(nil), listOf(nil)
	for i, r := range l.Records {
		if !r.Withheld() {
			entries.add(r.Entry.value())
			continue
		}
		links.add(objectOf(
			member{keyIndex, intOf(i)},
			member{keyPrevHash, stringOf(r.Entry.PrevHash)},
			member{keyHash, stringOf(r.Entry.Hash)},
		))
	}
	return indented.encode(objectOf(
		member{keyAgent, stringOf(l.Agent)},
		member{keyEntries, entries},
		member{keyVersion, intOf(publicVersion)},
		member{keyLinks, links},
	))
}
