package search

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// The index is written a chunk of MESSAGES at a time, as one row for each of 256 buckets of
// terms, so a search reads a 256th of it for each word. A row is postings of four bytes,
// big-endian: 19 more bits of the term, and the message's place in the chunk.
const (
	placeBits = 13
	// ChunkMessages is the most that a chunk has.
	ChunkMessages = 1 << placeBits
	chunkPostings = 1 << 19
)

var (
	postings = state.NewTable[[]byte]("posting", rowKey.key)
	chunks   = state.Numbered[chunk]("chunk") // By its first sequence.
)

type rowKey struct {
	bucket byte
	chunk  uint64
}

func (k rowKey) key() string { return bucketPrefix(k.bucket) + state.Num(k.chunk) }

func bucketPrefix(bucket byte) string { return state.Key(state.Num(uint64(bucket)), "") }

func (t term) bucket() byte { return byte(t) }

func (t term) posting(place int) uint32 { return uint32(t)>>placeBits<<placeBits | uint32(place) }

// A chunk has what a search selects its messages by.
type chunk struct {
	Channels []string
	Start    time.Time
	Messages []entry
}

type entry struct {
	After   uint64        // Its sequence, less the chunk's first.
	Later   time.Duration // When it was stored, less Start.
	Channel int
}

// A Builder gathers the next chunk. The zero value is empty.
type Builder struct {
	chunk
	first    uint64
	channels map[string]int
	rows     [256][]byte
	postings int
}

// Add adds a message that follows all that the index has. The builder must not be full.
func (b *Builder) Add(m events.Received) {
	if !Covers(m.Word) {
		return
	}
	if b.channels == nil {
		b.first, b.Start, b.channels = m.Seq, m.Stored, map[string]int{}
	}
	if _, known := b.channels[m.Channel]; !known {
		b.channels[m.Channel], b.Channels = len(b.Channels), append(b.Channels, m.Channel)
	}
	for _, t := range termsOf(m.Message) {
		b.rows[t.bucket()] = binary.BigEndian.AppendUint32(b.rows[t.bucket()], t.posting(len(b.Messages)))
		b.postings++
	}
	b.Messages = append(b.Messages, entry{m.Seq - b.first, m.Stored.Sub(b.Start), b.channels[m.Channel]})
}

// Full reports whether the chunk must be saved before more is added.
func (b *Builder) Full() bool { return len(b.Messages) == ChunkMessages || b.postings >= chunkPostings }

// Save adds the chunk to the index, and empties the builder.
func (b *Builder) Save(tx *state.Tx) {
	if len(b.Messages) > 0 {
		chunks.Put(tx, b.first, b.chunk)
	}
	for bucket, row := range b.rows {
		if row != nil {
			postings.Put(tx, rowKey{byte(bucket), b.first}, row)
		}
	}
	*b = Builder{}
}

// A Query asks for the newest messages that may match a text.
type Query struct {
	Text string `json:"text"`
	// Channels are the patterns of a grant. A message outside them is never a candidate.
	Channels []string  `json:"channels"`
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Before   uint64    `json:"before,omitzero"` // A sequence.
	Limit    int       `json:"limit"`
}

// Candidates answers q with sequences, the newest first.
func Candidates(tx *state.Tx, q Query) (seqs []uint64) {
	byWords, byID := holding(tx, wordTerms(q.Text)), map[uint64][]uint32{}
	if id := listing.Plain(q.Text); id != "" {
		byID = holding(tx, []term{prefixTerm(id)})
	}
	firsts := slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(byWords)), maps.Keys(byID))))
	grant, window := events.Grant{Channels: q.Channels}, listing.Filter{Since: q.Since, Until: q.Until}
	for _, first := range slices.Backward(slices.Compact(firsts)) {
		if q.Before != 0 && first >= q.Before {
			continue
		}
		c, _ := chunks.Get(tx, first)
		places := slices.Sorted(slices.Values(slices.Concat(byWords[first], byID[first])))
		for _, place := range slices.Backward(slices.Compact(places)) {
			if int(place) >= len(c.Messages) {
				return nil // The store has failed, and tx says so.
			}
			e := c.Messages[place]
			if (q.Before == 0 || first+e.After < q.Before) && window.During(c.Start.Add(e.Later)) && grant.Allows(c.Channels[e.Channel]) {
				seqs = append(seqs, first+e.After)
			}
			if len(seqs) == q.Limit {
				return seqs
			}
		}
	}
	return seqs
}

// holding returns, by chunk and in order, the places of the messages that have all of some terms.
func holding(tx *state.Tx, terms []term) (places map[uint64][]uint32) {
	for i, t := range terms {
		narrowed := map[uint64][]uint32{}
		for key, row := range postings.Scan(tx, state.Range{Prefix: bucketPrefix(t.bucket())}) {
			first := state.ParseNum(key)
			for posting := range slices.Chunk(row, 4) {
				place := binary.BigEndian.Uint32(posting) ^ t.posting(0)
				if place >= ChunkMessages {
					continue
				}
				if _, hasEarlier := slices.BinarySearch(places[first], place); i == 0 || hasEarlier {
					narrowed[first] = append(narrowed[first], place)
				}
			}
		}
		places = narrowed
	}
	return places
}
