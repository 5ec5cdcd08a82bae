package bus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/bus/segment"
)

// A Catalogue says what the archive holds. It is the fold of the [Change] records in
// ARCHIVE, so a file counts only once JetStream names it. It is never changed in place.
type Catalogue struct {
	Revision uint64 // The sequence of the last change.
	// Places are the folders and buckets that have been used. New files go to the last.
	Places []string
	// Segments has each stream's in order, from sequence 1 and with no gap, by the
	// stream's name under the default prefix.
	Segments map[string][]Segment
	// Snapshot is the newest, and Base the one from where forgetting has come to.
	Snapshot, Base Snapshot
	// Hashes stand in for what is forgotten, in order.
	Hashes []Hashes

	claimant, home string
}

// A File is one of the archive's.
type File struct {
	Place  string `json:"place"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// A Segment is the file for a range of a stream's sequences.
type Segment struct {
	File
	Index  segment.Part `json:"index"`
	Stream string       `json:"stream"`
	First  uint64       `json:"first"`
	Last   uint64       `json:"last"`
	// Count is how many records it has. The rest are redacted, or if it is Forgotten, that.
	Count     uint64    `json:"count"`
	Forgotten bool      `json:"forgotten,omitzero"`
	Until     time.Time `json:"until,omitzero"` // When its last record was stored.
}

// A Snapshot is the file for the state at some point, and the signed note that describes it.
type Snapshot struct {
	File
	Signed jsontext.Value `json:"signed"`
}

// Hashes is the file for a range of a stream that was forgotten at one time. It has
// what a proof for any checkpoint in the range needs.
type Hashes struct {
	File
	Stream string `json:"stream"`
	First  uint64 `json:"first"`
	Last   uint64 `json:"last"`
	// Cover has the fewest hashes that stand for the range, so that signing needs no file.
	Cover []byte `json:"cover"`
}

// A Change is one step from a catalogue to the next.
type Change struct {
	Place string `json:"place,omitzero"` // New files go there.
	// Gathered says that every file has been copied to Place.
	Gathered bool   `json:"gathered,omitzero"`
	Left     string `json:"left,omitzero"` // A place that has no file any more.
	// Segments take the place of those that they overlap.
	Segments []Segment `json:"segments,omitempty"`
	Snapshot Snapshot  `json:"snapshot,omitzero"`
	Base     Snapshot  `json:"base,omitzero"`
	Hashes   []Hashes  `json:"hashes,omitempty"`
	// Claimant is the subject on which the maker of a [Claim] answers.
	Claimant string `json:"claimant,omitzero"`
	// Home is where [OwnPlace] is now, for programs that have another data folder.
	Home string `json:"home,omitzero"`
}

// Archived returns the sequence up to which a stream is in the archive, or forgotten.
func (c *Catalogue) Archived(stream string) uint64 {
	if all := c.Segments[stream]; len(all) > 0 {
		return all[len(all)-1].Last
	}
	return 0
}

// Forgotten returns the sequence up to which a stream is forgotten.
func (c *Catalogue) Forgotten(stream string) uint64 {
	if all := c.Segments[stream]; len(all) > 0 && all[0].Forgotten {
		return all[0].Last
	}
	return 0
}

// From returns a stream's segments from the one that has a sequence on.
func (c *Catalogue) From(stream string, seq uint64) []Segment {
	all := c.Segments[stream]
	return all[sort.Search(len(all), func(i int) bool { return all[i].Last >= seq }):]
}

// Files returns every file that the archive should have.
func (c *Catalogue) Files() (files []File) {
	c.eachFile(func(f *File) { files = append(files, *f) })
	return files
}

func (c *Catalogue) eachFile(visit func(*File)) {
	for _, stream := range slices.Sorted(maps.Keys(c.Segments)) {
		for i := range c.Segments[stream] {
			visit(&c.Segments[stream][i].File)
		}
	}
	for i := range c.Hashes {
		visit(&c.Hashes[i].File)
	}
	for _, s := range []*Snapshot{&c.Base, &c.Snapshot} {
		if s.Name != "" {
			visit(&s.File)
		}
	}
}

func (c *Catalogue) clone() *Catalogue {
	next := *c
	next.Places, next.Hashes, next.Segments = slices.Clone(c.Places), slices.Clone(c.Hashes), map[string][]Segment{}
	for stream, segments := range c.Segments {
		next.Segments[stream] = slices.Clone(segments)
	}
	return &next
}

// apply changes a catalogue that nobody else has yet.
func (c *Catalogue) apply(seq uint64, change Change) error {
	c.Revision, c.claimant, c.home = seq, cmp.Or(change.Claimant, c.claimant), cmp.Or(change.Home, c.home)
	if change.Gathered {
		c.Places = nil
		c.eachFile(func(f *File) { f.Place = change.Place })
	}
	c.Places = slices.DeleteFunc(c.Places, func(place string) bool { return place == change.Place || place == change.Left })
	if change.Place != "" {
		c.Places = append(c.Places, change.Place)
	}
	for _, s := range change.Segments {
		if s.First > c.Archived(s.Stream)+1 {
			return Permanent(fmt.Errorf("the archive's catalogue has lost what came before record %d of %s; restore the streams from a backup", s.First, s.Stream))
		}
		all := c.Segments[s.Stream]
		from := len(all) - len(c.From(s.Stream, s.First))
		to := sort.Search(len(all), func(i int) bool { return all[i].First > s.Last })
		c.Segments[s.Stream] = slices.Replace(all, from, to, s)
	}
	if change.Snapshot.Name != "" {
		c.Snapshot = change.Snapshot
	}
	if change.Base.Name != "" {
		c.Base = change.Base
	}
	c.Hashes = append(c.Hashes, change.Hashes...)
	return nil
}
