package refusal

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/keepword/keepword/internal/text/textfile"
)

// A Format is a kind of export.
type Format string

// The formats.
const (
	Full         Format = "full"          // [Ledger.ExportFull], or Python's export_full
	Public       Format = "public"        // [Ledger.ExportPublic]
	PythonPublic Format = "python_public" // Python's export_public
)

// A Link stands in a public export for a withheld entry.
type Link struct {
	Index          int // the entry's place in the chain, from 0
	PrevHash, Hash string
}

// An Export is a file as it was read, not yet verified.
type Export struct {
	Format  Format
	Agent   string
	Records []Record // the entries present; those tagged [DerivedTag] are Derived
	Links   []Link   // the entries withheld, or in a full export redacted
}

// Ledger verifies x and returns it for import. It fails with a [*ChainError] if
// x does not verify, and with a plain error if x has only links for some entries.
func (x Export) Ledger() (Ledger, error) {
	if err := x.Verify(); err != nil {
		return Ledger{}, err
	}
	if len(x.Links) > 0 && x.Format != Full {
		return Ledger{}, fmt.Errorf("this public export withholds %d of its entries: use the full export", len(x.Links))
	}
	return x.Chain(), nil
}

// Chain returns the entries of an export that verifies, with an [Erased] record
// in the place of each link.
func (x Export) Chain() Ledger {
	l, present := Ledger{Agent: x.Agent}, x.Records
	for _, link := range x.Links {
		n := min(max(link.Index-len(l.Records), 0), len(present))
		l.Records, present = append(append(l.Records, present[:n]...), Erased(link.PrevHash, link.Hash)), present[n:]
	}
	l.Records = append(l.Records, present...)
	return l
}

// MaxExportBytes is the most that [ReadExport] reads: about 400,000 ordinary entries.
const MaxExportBytes = 256 << 20

// ReadExport reads an export in any [Format], indented or not. The file may be
// UTF-8 or UTF-16, with or without a byte order mark, and may be gzipped. Past
// [MaxExportBytes] it fails with [textfile.ErrTooLarge].
func ReadExport(r io.Reader) (Export, error) {
	text, err := textfile.ReadAll(r, MaxExportBytes)
	if err != nil {
		return Export{}, fmt.Errorf("read ledger export: %w", err)
	}
	x, err := parseExport(string(text))
	if err != nil {
		return Export{}, fmt.Errorf("not a ledger export: %w", err)
	}
	return x, nil
}

func parseExport(text string) (x Export, err error) {
	file, err := parse(text)
	if err != nil {
		return Export{}, err
	}
	agent, named := file.lookup(keyAgent)
	entries, _ := file.lookup(keyEntries)
	if !named || entries.kind != kindList {
		return Export{}, fmt.Errorf("expected an object with %q and a list of %q", keyAgent, keyEntries)
	}
	x = Export{Format: PythonPublic, Agent: agent.readable()}
	holdouts, full := file.lookup(keyHoldouts)
	if _, linked := file.lookup(keyLinks); linked {
		x.Format = Public
		if x.Links, err = linksFrom(file); err != nil {
			return Export{}, err
		}
	}
	if full {
		// Holdouts that went unrecognised would be published.
		x.Format = Full
		if holdouts.kind != kindList {
			return Export{}, fmt.Errorf("%q is not a list", keyHoldouts)
		}
	}
	x.Records, err = recordsFrom(entries, holdouts)
	return x, err
}

func recordsFrom(entries, holdouts value) ([]Record, error) {
	held := make(map[string]bool, len(holdouts.members))
	for _, id := range holdouts.members {
		held[string(compact.encode(id.value))] = true
	}
	records := make([]Record, len(entries.members))
	for i, m := range entries.members {
		e, err := entryFrom(m.value)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		id, _ := m.lookup(keyID)
		records[i] = Record{Entry: e, Holdout: held[string(compact.encode(id))], Derived: e.IsDerived()}
	}
	return records, nil
}

func linksFrom(file value) ([]Link, error) {
	if version, _ := file.lookup(keyVersion); !version.equal(intOf(publicVersion)) {
		return nil, errors.New("a public export of an unknown version: upgrade keepword")
	}
	list, _ := file.lookup(keyLinks)
	if list.kind != kindList {
		return nil, fmt.Errorf("%q is not a list", keyLinks)
	}
	links := make([]Link, len(list.members))
	for i, m := range list.members {
		place, _ := m.lookup(keyIndex)
		prev, _ := m.lookup(keyPrevHash)
		hash, _ := m.lookup(keyHash)
		index, err := strconv.Atoi(place.text)
		if err != nil || !isHash(prev.readable()) && prev.readable() != Genesis || !isHash(hash.readable()) {
			return nil, fmt.Errorf("link %d needs %q, and %q and %q of 64 hex digits", i+1, keyIndex, keyPrevHash, keyHash)
		}
		links[i] = Link{index, prev.readable(), hash.readable()}
	}
	return links, nil
}

func isHash(s string) bool { return len(s) == 64 && strings.Trim(s, "0123456789abcdef") == "" }
