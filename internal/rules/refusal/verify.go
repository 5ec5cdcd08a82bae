package refusal

import (
	"cmp"
	"fmt"
	"slices"
)

// A Fault is the reason a chain does not verify.
type Fault string

// The faults.
const (
	// Changed means that an entry no longer matches its hash.
	Changed Fault = "changed"
	// Respelled means that nothing is wrong but how a whole timestamp is written:
	// with ".0" or without, which tools such as jq change.
	Respelled Fault = "respelled"
	// BrokenLink means that an entry does not follow the one before it.
	BrokenLink Fault = "broken_link"
	// Withheld means that every entry present matches its hash, but the file
	// is Python's public export, which leaves holdouts out without a trace.
	Withheld Fault = "withheld"
	// CutOff means that the chain lacks an entry that it is known to have had.
	CutOff Fault = "cut_off"
)

// A ChainError names the first entry at which a chain fails. Callers tell the
// faults apart to choose their wording and exit status.
type ChainError struct {
	Fault Fault
	// Index is the entry's place in the chain from 0. The message counts from 1.
	Index int
	// ID is empty for a link. As it may be a holdout's, show the error only to
	// someone who may see the ledger that was verified.
	ID string
}

func (e *ChainError) Error() string {
	name := fmt.Sprintf("entry %d", e.Index+1)
	if e.ID != "" {
		name += fmt.Sprintf(" (id %.64q)", e.ID)
	}
	switch e.Fault {
	case Changed:
		return name + ": its content has changed and no longer matches its hash"
	case Respelled:
		return name + `: only a number's spelling has changed (".0" was dropped from its timestamp, or added), as jq and the like do; ` +
			"the hash covers the spelling, so use the file as it was exported"
	case CutOff:
		return fmt.Sprintf("it ends at entry %d without reaching the known head: its tail was cut off, or it is another chain", e.Index)
	case Withheld:
		return "entries are withheld before " + name + ": the Python library's public export leaves " +
			"holdouts out, so each entry present matches its hash but the chain needs the full export"
	}
	return name + ": broken link: it does not follow the entry before it"
}

// Verify checks every hash and link from [Genesis] on, and returns a
// [*ChainError] for the first that fails. It cannot tell that a tail was cut
// off or a holdout mark cleared, as no hash covers those.
func (l Ledger) Verify() error { return verifyChain(l.Records, nil) }

// Anchor holds a chain that verifies to a known link, of which the Index is -1
// and the PrevHash empty if only its hash is known. It returns the entries, from
// first up to end, whose text that hash vouches for. A link can be made up, so
// the hash tells nothing of the entries before one.
func (l Ledger) Anchor(known Link) (first, end int, _ error) {
	at := slices.IndexFunc(l.Records, func(r Record) bool { return r.Entry.Hash == known.Hash })
	if at < 0 || known.Index >= 0 && at != known.Index {
		return 0, 0, &ChainError{Fault: CutOff, Index: len(l.Records)}
	}
	end = at + 1
	if known.PrevHash != "" && l.Records[at].Entry.PrevHash != known.PrevHash {
		return 0, 0, &ChainError{Fault: BrokenLink, Index: at}
	}
	if known.PrevHash != "" {
		at-- // What was signed bridges this link.
	}
	for at >= 0 && !l.Records[at].Redacted {
		at--
	}
	return at + 1, end, nil
}

// Verify is [Ledger.Verify] for a file, following the links of withheld entries.
func (x Export) Verify() error {
	if x.Format == PythonPublic {
		return verifyWithGaps(x.Records)
	}
	return verifyChain(x.Records, x.Links)
}

// verifyChain reports a respelling only if nothing else is wrong.
func verifyChain(records []Record, links []Link) (respelled error) {
	head := Genesis
	for i := range len(records) + len(links) {
		if len(links) > 0 && (links[0].Index <= i || len(records) == 0) {
			if links[0].Index != i || links[0].PrevHash != head {
				return &ChainError{Fault: BrokenLink, Index: i}
			}
			head, links = links[0].Hash, links[1:]
			continue
		}
		switch e := records[0].Entry; {
		case e.PrevHash != head:
			return &ChainError{BrokenLink, i, e.ID}
		case records[0].Intact():
		case !e.isRespelled():
			return &ChainError{Changed, i, e.ID}
		case respelled == nil:
			respelled = &ChainError{Respelled, i, e.ID}
		}
		head, records = records[0].Entry.Hash, records[1:]
	}
	return respelled
}

// verifyWithGaps reports a gap only if nothing is provably wrong. An entry that
// follows something else in the file is out of order, which no gap explains.
func verifyWithGaps(records []Record) error {
	present := map[string]bool{Genesis: true}
	for _, r := range records {
		present[r.Entry.Hash] = true
	}
	var gap, respelled error
	head := Genesis
	for i, r := range records {
		e := r.Entry
		switch {
		case e.ComputeHash() == e.Hash:
		case !e.isRespelled():
			return &ChainError{Changed, i, e.ID}
		case respelled == nil:
			respelled = &ChainError{Respelled, i, e.ID}
		}
		switch {
		case e.PrevHash == head:
		case present[e.PrevHash]:
			return &ChainError{BrokenLink, i, e.ID}
		case gap == nil:
			gap = &ChainError{Withheld, i, e.ID}
		}
		head = r.Entry.Hash
		present[r.Entry.PrevHash] = true // Nothing has two successors.
	}
	return cmp.Or(respelled, gap)
}
