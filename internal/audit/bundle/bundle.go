package bundle

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/text/textfile"
)

const (
	format = "keepword bundle 1"
	// upgradedFormat is the same with rules past 1, which the first release would call forged.
	upgradedFormat = "keepword bundle 2"
	// archivedFormat may also have snapshots, hashes in place of records, and the facts of archiving.
	archivedFormat = "keepword bundle 3"
	maxLineBytes   = 16 << 20
)

// A Line is one line of a bundle, with one field set. A bundle is a header, every
// checkpoint, any snapshots, each stream's records in the order of [proof.Streams], and
// an end.
type Line struct {
	Header     *Header            `json:"header,omitzero"`
	Checkpoint *events.Checkpoint `json:"checkpoint,omitzero"`
	Snapshot   *Snapshot          `json:"snapshot,omitzero"`
	State      *snapshot.Line     `json:"state,omitzero"` // Of the snapshot before it.
	Record     *proof.Record      `json:"record,omitzero"`
	Hashes     *Hashes            `json:"hashes,omitzero"`
	Unreadable *Unreadable        `json:"unreadable,omitzero"` // In place of all the rest.
	End        bool               `json:"end,omitzero"`
}

func (l Line) fields() (n int) {
	for _, set := range []bool{l.Header != nil, l.Checkpoint != nil, l.Snapshot != nil, l.State != nil, l.Record != nil, l.Hashes != nil, l.Unreadable != nil, l.End} {
		if set {
			n++
		}
	}
	return n
}

// A Snapshot begins one. Unless the bundle starts from it, it is there to be checked.
type Snapshot struct {
	proof.Statement
	Start bool `json:"start,omitzero"`
}

// Hashes stands for some records that the bundle leaves out.
type Hashes struct {
	Stream string `json:"stream"`
	proof.Subtree
}

// Unreadable says why the archive could not be read. If nothing is missing or damaged, it was not reached.
type Unreadable struct {
	Missing bool   `json:"missing,omitzero"`
	Damaged bool   `json:"damaged,omitzero"`
	Detail  string `json:"detail"`
}

// A Header says what a bundle claims to hold.
type Header struct {
	Format string `json:"format"`
	Selection
	// Unsigned says why no checkpoint could be made for the newest records.
	Unsigned string `json:"unsigned,omitzero"`
}

// A Selection says which records a bundle opens. It has all the others closed.
type Selection struct {
	Full    bool      `json:"full,omitzero"` // Holdouts too.
	Channel string    `json:"channel,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

// Opens reports whether a record is selected.
func (s Selection) Opens(e proof.Envelope) bool {
	switch {
	case slices.Contains([]string{"upgrade", "settings", "grant", "tick", "outage", "redaction", "archiving", "forgetting"}, e.Kind):
		return true // The rest cannot be understood without them.
	case e.Kind == "ledger.salt":
		// It would unblind every record that is closed.
		return s == Selection{Full: true}
	}
	return (s.Full || !e.Private) && listing.Allows(s.Channel, e.Channel) && listing.Filter{Since: s.Since, Until: s.Until}.During(e.Time)
}

// Read yields a bundle's lines, starting with its header. It may be gzipped, or
// of [PackedType]. An error ends it, and a bundle that is cut short gives one.
func Read(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		if err := read(r, func(line Line) bool { return yield(line, nil) }); err != nil {
			yield(Line{}, fmt.Errorf("read the bundle: %w", err))
		}
	}
}

func read(r io.Reader, yield func(Line) bool) error {
	plain, err := textfile.Decode(r)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(plain)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	lines.Split(splitPacked)
	begun, ended := false, false
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		line, err := parseLine(lines.Bytes(), begun)
		switch {
		case !begun && (err != nil || line.Header == nil):
			return errors.New("it does not start with a bundle's header; make one with `keepword export`")
		case !begun && !slices.Contains([]string{format, upgradedFormat, archivedFormat}, line.Header.Format):
			return fmt.Errorf("its format is %.40q, which needs a newer keepword", line.Header.Format)
		case err != nil || ended || begun && line.Header != nil || line.fields() != 1:
			return fmt.Errorf("line %d is damaged, cut short or out of place", n)
		case !yield(line):
			return nil
		}
		begun, ended = true, line.End
	}
	if lines.Err() == nil && !ended {
		return errors.New("it is cut short")
	}
	return lines.Err()
}

func parseLine(text []byte, strict bool) (Line, error) {
	if isPacked(text) {
		return unpack(text)
	}
	var line Line
	err := json.Unmarshal(text, &line, json.RejectUnknownMembers(strict))
	return line, err
}

// Copy copies a bundle as it comes. If that is cut short, its last line may give the cause.
func Copy(w io.Writer, r io.Reader) error {
	var end tail
	_, err := io.Copy(w, io.TeeReader(r, &end))
	if err == nil {
		return nil
	}
	var last Line
	if json.Unmarshal(end[bytes.LastIndexByte(bytes.TrimSuffix(end, []byte("\n")), '\n')+1:], &last) == nil && last.Unreadable != nil {
		err = errors.New(last.Unreadable.Detail)
	}
	return fmt.Errorf("the bundle is cut short: %w", err)
}

// A tail keeps the last few kilobytes that are written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, p[max(len(p)-kept, 0):]...)
	*t = slices.Delete(*t, 0, max(len(*t)-kept, 0))
	return len(p), nil
}
