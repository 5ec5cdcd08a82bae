package bundle

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/text/textfile"
)

const (
	format = "keepword bundle 1"
	// upgradedFormat is the same with rules past 1, which the first release would call forged.
	upgradedFormat = "keepword bundle 2"
	maxLineBytes   = 16 << 20
)

// A Line is one line of a bundle, with one field set. A bundle is a header,
// every checkpoint, each stream's records in the order of [proof.Streams], and
// an end.
type Line struct {
	Header     *Header            `json:"header,omitzero"`
	Checkpoint *events.Checkpoint `json:"checkpoint,omitzero"`
	Record     *proof.Record      `json:"record,omitzero"`
	End        bool               `json:"end,omitzero"`
}

func (l Line) fields() (n int) {
	for _, set := range []bool{l.Header != nil, l.Checkpoint != nil, l.Record != nil, l.End} {
		if set {
			n++
		}
	}
	return n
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
	case slices.Contains([]string{"upgrade", "settings", "grant", "tick", "outage", "redaction"}, e.Kind):
		return true // The rest cannot be understood without them.
	case e.Kind == "ledger.salt":
		// It would unblind every record that is closed.
		return s == Selection{Full: true}
	}
	return (s.Full || !e.Private) && listing.Allows(s.Channel, e.Channel) && listing.Filter{Since: s.Since, Until: s.Until}.During(e.Time)
}

// Write streams a bundle of the record up to the newest checkpoint; or, if the
// header says that the newest records are unsigned, of all of it. A record that
// is gone is left out, for the reader to notice.
func (s LeafReader) Write(ctx context.Context, w io.Writer, header Header) error {
	return s.write(ctx, w, header, false)
}

// WritePacked is [LeafReader.Write] for a bundle of [PackedType].
func (s LeafReader) WritePacked(ctx context.Context, w io.Writer, header Header) error {
	return s.write(ctx, w, header, true)
}

func (s LeafReader) write(ctx context.Context, w io.Writer, header Header, packed bool) error {
	out := bufio.NewWriterSize(w, 64<<10)
	write := func(line Line) error {
		if packed && line.Record != nil {
			_, err := out.Write(appendPacked(out.AvailableBuffer(), line.Record))
			return err
		}
		if err := json.MarshalWrite(out, line); err != nil {
			return err
		}
		return out.WriteByte('\n')
	}
	versions, err := s.Bus.Refusals.Versions(ctx) // An upgrade starts there.
	header.Format = format
	if versions.Latest() > events.Rules1 {
		header.Format = upgradedFormat
	}
	if err := cmp.Or(err, write(Line{Header: &header})); err != nil {
		return err
	}
	ends, err := s.writeCheckpoints(ctx, write)
	if err == nil && header.Unsigned != "" {
		ends, err = s.Ends(ctx)
	}
	if err != nil {
		return err
	}
	for _, stream := range proof.Streams {
		for leaf, err := range s.Leaves(ctx, stream, 1, ends[stream]) {
			if err == nil && !header.Opens(leaf.Envelope) {
				leaf = leaf.Closed()
			}
			if err == nil {
				err = write(Line{Record: &leaf})
			}
			if err != nil && !errors.Is(err, bus.ErrNoRecord) {
				return err
			}
		}
	}
	return errors.Join(write(Line{End: true}), out.Flush())
}

// writeCheckpoints returns how far the last of them reaches in each stream.
func (s LeafReader) writeCheckpoints(ctx context.Context, write func(Line) error) (map[string]uint64, error) {
	var last events.Checkpoint
	err := s.Bus.Checkpoints.Facts(ctx, ">", 1, func(_ uint64, f events.Fact) {
		last, _ = f.Body.(events.Checkpoint)
		_ = write(Line{Checkpoint: &last}) // The buffer keeps its failure for the next write.
	})
	heads, _ := proof.Open(last, last.Key) // If it is not valid, the reader will say so.
	ends := map[string]uint64{}
	for stream, head := range heads {
		ends[stream] = uint64(head.Size)
	}
	return ends, err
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
		case !begun && line.Header.Format != format && line.Header.Format != upgradedFormat:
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
