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
	entries, holdouts, links := listOf(nil), listOf(nil), listOf(nil)
	for i, r := range l.Records {
		if r.Redacted {
			links.add(linkOf(i, r.Entry))
			continue
		}
		entry := r.Entry.value()
		entries.add(entry)
		if r.Holdout {
			id, _ := entry.lookup(keyID)
			holdouts.add(id)
		}
	}
	slices.SortFunc(holdouts.members, compareIDs)
	holdouts.members = slices.CompactFunc(holdouts.members, func(a, b member) bool { return a.equal(b.value) })
	members := []member{{keyAgent, stringOf(l.Agent)}, {keyHoldouts, holdouts}, {keyEntries, entries}}
	if len(links.members) > 0 {
		// Redacted entries appear as in a public export.
		members = append(members, member{keyVersion, intOf(publicVersion)}, member{keyLinks, links})
	}
	return indented.encode(objectOf(members...))
}

func linkOf(index int, e Entry) value {
	return objectOf(member{keyIndex, intOf(index)}, member{keyPrevHash, stringOf(e.PrevHash)}, member{keyHash, stringOf(e.Hash)})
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
		links.add(linkOf(i, r.Entry))
	}
	return indented.encode(objectOf(
		member{keyAgent, stringOf(l.Agent)},
		member{keyEntries, entries},
		member{keyVersion, intOf(publicVersion)},
		member{keyLinks, links},
	))
}
