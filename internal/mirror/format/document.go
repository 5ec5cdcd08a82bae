package format

import (
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// A Head is a place in a chain.
type Head struct {
	Entries int `json:"entries"`
	// Hash is the last entry's, or refusal.Genesis.
	Hash string `json:"hash"`
}

// HeadOf returns the head of a chain that starts at index 0.
func HeadOf(records []refusal.Record) Head {
	return Head{len(records), refusal.Ledger{Records: records}.Head()}
}

// A Document is a segment or a summary, apart from the memories that hold it.
type Document struct {
	Name
	Agent string
	// Head is where a segment ends, or what a summary vouches for.
	Head Head
	// Base is what a segment extends.
	Base Head
	// Note is a summary's contents.
	Note Note

	payload []byte
}

// Memories returns the contents of the memories that hold d. Each is at most
// MaxMemory code points, and has nothing that a server would strip.
func (k *Key) Memories(d Document) []string {
	var chunks [][]byte
	if d.Kind == KindSegment {
		chunks = slices.Collect(slices.Chunk(d.payload, sealedPerPart))
	} else {
		for runes := range slices.Chunk([]rune(string(d.payload)), plainPerPart) {
			chunks = append(chunks, []byte(string(runes)))
		}
	}
	memories := make([]string, len(chunks))
	for i, chunk := range chunks {
		header := Part{Name: d.Name, Number: i + 1, Of: len(chunks)}.header(k.id)
		if d.Kind == KindSegment {
			memories[i] = header + "\n" + k.seal(header, chunk)
		} else {
			memories[i] = header + "\n" + k.signPlain(header, string(chunk))
		}
	}
	return memories
}

// Assemble reads a document from all its opened parts, in order.
func Assemble(parts []Part) (Document, error) {
	d := Document{Name: parts[0].Name}
	for _, p := range parts {
		d.payload = append(d.payload, p.data...)
	}
	read := d.readNote
	if d.Kind == KindSegment {
		read = d.readPreamble
	}
	if err := read(); err != nil {
		return Document{}, fmt.Errorf("read %s: %w", d.Kind, err)
	}
	return d, nil
}
