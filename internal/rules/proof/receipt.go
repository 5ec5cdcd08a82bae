package proof

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/events"
)

const receiptFormat = "keepword receipt 1"

// A Receipt proves that some records are in the trees of a checkpoint. The
// hashes on their paths are blinded, so it tells nothing of any other.
type Receipt struct {
	Format     string            `json:"format"`
	Records    []Proven          `json:"records"`
	Checkpoint events.Checkpoint `json:"checkpoint"`
}

// Proven is a record with its inclusion proof.
type Proven struct {
	Record
	Path Path `json:"proof"`
}

// NewReceipt proves records against a checkpoint whose heads are given, from
// the trees that tree returns. It keeps only the notes that it needs.
func NewReceipt(records []Record, c events.Checkpoint, heads Heads, tree func(stream string) Tree) (Receipt, error) {
	r := Receipt{Format: receiptFormat, Checkpoint: c}
	r.Checkpoint.Notes = slices.DeleteFunc(slices.Clone(c.Notes), func(signed string) bool {
		return !slices.ContainsFunc(records, func(r Record) bool { return strings.HasPrefix(signed, "keepword/"+r.Stream+"/") })
	})
	for _, record := range records {
		hashes, err := tlog.ProveRecord(heads[record.Stream].Size, int64(record.Seq)-1, tree(record.Stream))
		if err != nil {
			return r, fmt.Errorf("prove record %d of %s: %w", record.Seq, record.Stream, err)
		}
		r.Records = append(r.Records, Proven{record, PathOf(hashes)})
	}
	return r, nil
}

// OpenReceipt reads a receipt and checks it. It may have been indented or had
// its keys sorted, but no value may be spelt in another way.
func OpenReceipt(text []byte, trusted ...string) (r Receipt, _ error) {
	if err := json.Unmarshal(text, &r, json.RejectUnknownMembers(true)); err != nil {
		return r, errors.New("it is not a receipt, or it is damaged")
	}
	if r.Format != receiptFormat {
		return r, fmt.Errorf("its format is %.40q, and this release reads %q", r.Format, receiptFormat)
	}
	given := jsontext.Value(slices.Clone(text))
	again, err := json.Marshal(r)
	if err = errors.Join(err, given.Canonicalize(), (*jsontext.Value)(&again).Canonicalize()); err != nil || !bytes.Equal(given, again) {
		return r, errors.New("it is damaged")
	}
	return r, r.Check(trusted...)
}

// Check returns nil if every record is in a tree that a trusted key signed.
func (r Receipt) Check(trusted ...string) error {
	heads, err := Open(r.Checkpoint, trusted...)
	if err != nil {
		return err
	}
	if len(r.Records) == 0 {
		return errors.New("it has no record")
	}
	for _, p := range r.Records {
		head, signed := heads[p.Stream]
		hashes, whole := p.Path.hashes()
		if !signed || !whole || !p.WellFormed() || tlog.CheckRecord(hashes, head.Size, head.Root, int64(p.Seq)-1, p.Hash()) != nil {
			return fmt.Errorf("record %d of %.40s is not the one that was signed", p.Seq, p.Stream)
		}
	}
	return nil
}

// WellFormed reports whether everything in r counts towards its hash.
func (r Record) WellFormed() bool {
	inRange := time.Unix(0, r.Time.UnixNano()).Equal(r.Time)
	if r.IsOpen() {
		return inRange && r.Digest == nil
	}
	return inRange && r.Text == nil && r.Bytes == nil
}
