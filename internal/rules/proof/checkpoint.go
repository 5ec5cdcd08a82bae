package proof

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/events"
)

// A Head is what a checkpoint says of one stream. Its note is a C2SP
// tlog-checkpoint (v1.0.0):
//
//	keepword/STREAM/ID
//	SIZE
//	ROOT
//
// The id is the stream's own, so a stream that is made again is another log.
type Head struct {
	Stream string    `json:"stream"`
	ID     string    `json:"id"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
}

func (h Head) text() string {
	return fmt.Sprintf("keepword/%s/%s\n%d\n%s\n", h.Stream, h.ID, h.Size, h.Root)
}

func parseHead(text string) (h Head, err error) {
	origin, rest, _ := strings.Cut(text, "\n")
	size, root, _ := strings.Cut(rest, "\n")
	h.Stream, h.ID, _ = strings.Cut(strings.TrimPrefix(origin, "keepword/"), "/")
	if h.Size, err = strconv.ParseInt(size, 10, 64); err == nil {
		h.Root, err = tlog.ParseHash(strings.TrimSuffix(root, "\n"))
	}
	if err != nil || h.Size < 0 || h.text() != text || !slices.Contains(Streams, h.Stream) {
		return h, errors.New("it is not a checkpoint of a keepword stream")
	}
	return h, nil
}

// Heads are a checkpoint's heads, by stream.
type Heads map[string]Head

// Open returns the heads of a checkpoint that was signed by one of the trusted
// public keys, or by a key that one of them handed over to.
func Open(c events.Checkpoint, trusted ...string) (Heads, error) {
	if err := checkKey(c.Key, c.Handovers, trusted); err != nil {
		return nil, err
	}
	heads := Heads{}
	for _, signed := range c.Notes {
		text, err := openNote(signed, c.Key)
		var h Head
		if err == nil {
			h, err = parseHead(text)
		}
		if _, twice := heads[h.Stream]; err != nil || twice {
			return nil, fmt.Errorf("a note of the checkpoint is not valid: %w", cmp.Or(err, errors.New("its stream has another")))
		}
		heads[h.Stream] = h
	}
	return heads, nil
}

// checkKey fails unless a key is trusted, or some handovers lead to it from one that is.
func checkKey(key string, handovers, trusted []string) error {
	trusted = slices.Clone(trusted)
	for _, handover := range handovers {
		from, to, err := openHandover(handover)
		if err != nil {
			return err
		}
		if slices.Contains(trusted, from) {
			trusted = append(trusted, to)
		}
	}
	if !slices.Contains(trusted, key) {
		return fmt.Errorf("%w: it names the key %.100s", ErrOtherKey, key)
	}
	return nil
}

// Sizes returns how many records of each stream a checkpoint claims to cover. It checks no signature.
func Sizes(c events.Checkpoint) map[string]uint64 {
	sizes := map[string]uint64{}
	for _, signed := range c.Notes {
		text, _, _ := strings.Cut(signed, "\n\n")
		if h, err := parseHead(text + "\n"); err == nil {
			sizes[h.Stream] = uint64(h.Size)
		}
	}
	return sizes
}

// ErrOtherKey says that a checkpoint is not from a trusted key.
var ErrOtherKey = errors.New("it was not signed by that key or a successor")

// openNote returns the text of a note that has one signature, by key.
func openNote(signed, key string) (string, error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return "", err
	}
	n, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return "", errors.New("its signature is wrong")
	}
	// Base64 has spare bits, which would let one note be spelt in several ways.
	if _, err := base64.StdEncoding.Strict().DecodeString(n.Sigs[0].Base64); err != nil {
		return "", errors.New("its signature is misspelt")
	}
	return n.Text, nil
}

// Extends says why a stream's head does not follow from an older one, given
// the consistency proof between them, or returns nil.
func (h Head) Extends(old Head, p Path) error {
	hashes, whole := p.hashes()
	switch {
	case h.ID != old.ID:
		return fmt.Errorf("%s was deleted and made again, or is another system's", old.Stream)
	case h.Size < old.Size:
		return fmt.Errorf("%s had %d records and now has %d: its tail was cut off, or an older backup put back", h.Stream, old.Size, h.Size)
	case old.Size > 0 && (!whole || tlog.CheckTree(hashes, h.Size, h.Root, old.Size, old.Root) != nil):
		return fmt.Errorf("the first %d records of %s are no longer what they were", old.Size, h.Stream)
	}
	return nil
}

// Conflict says why these heads do not follow from older ones, or returns nil.
// It gets each consistency proof that it needs from prove, whose error it
// returns apart, since that shows nothing.
func (hs Heads) Conflict(older Heads, prove func(stream string, from, to int64) (Path, error)) (conflict, err error) {
	for _, stream := range Streams {
		old, ok := older[stream]
		if !ok {
			continue
		}
		var path Path
		h := hs[stream]
		if h.ID == old.ID && 0 < old.Size && old.Size < h.Size {
			if path, err = prove(stream, old.Size, h.Size); err != nil {
				return nil, err
			}
		}
		if conflict := h.Extends(old, path); conflict != nil {
			return conflict, nil
		}
	}
	return nil, nil
}
