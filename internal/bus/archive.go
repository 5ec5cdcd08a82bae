package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/bus/segment"
	"github.com/keepword/keepword/internal/bus/vault"
)

// OwnPlace is the place of an archive that is inside the data folder, and moves with it.
const OwnPlace = "archive"

// An Archive is where old records go when they leave JetStream. A [Stream] reads
// it by itself. It is safe for concurrent use, and is changed through a [Claim].
type Archive struct {
	// Stream has the catalogue's changes, and copies of what new work needs.
	Stream *Stream

	bus       *Bus
	folder    string // The data folder.
	catalogue atomic.Pointer[Catalogue]
	vaults    sync.Map // By path.
	hung      atomic.Pointer[ArchiveError]
	indexes   lately[segment.Index]
	frames    lately[[]segment.Record]
}

// An ArchiveError says that a file of the archive could not be read. Unless it is
// Missing or Damaged, its place could not be reached.
type ArchiveError struct {
	File
	Missing, Damaged bool
	cause            error
}

func (e *ArchiveError) Error() string {
	switch {
	case e.Missing:
		return fmt.Sprintf("the archive in %s has lost its file %s; put it back from a backup", e.Place, e.Name)
	case e.Damaged:
		return fmt.Sprintf("the archive's file %s in %s is not as it was written; put it back from a backup", e.Name, e.Place)
	}
	return fmt.Sprintf("the archive in %s cannot be reached: %v", e.Place, e.cause)
}

func (e *ArchiveError) Unwrap() error { return e.cause }

// fault returns err as the [*ArchiveError] of a file, or nil.
func (a *Archive) fault(f File, err error) error {
	if err == nil {
		return nil
	}
	f.Place = a.Path(f.Place)
	return &ArchiveError{f, errors.Is(err, vault.ErrMissing), errors.Is(err, segment.ErrDamaged), err}
}

func (a *Archive) changesSubject() string { return a.bus.Subject("archive", "catalogue") }

// Catalogue returns one that has every change made before the call.
func (a *Archive) Catalogue(ctx context.Context) (*Catalogue, error) {
	known := a.catalogue.Load()
	next := known
	for r, err := range a.Stream.Read(ctx, a.changesSubject(), known.Revision+1) {
		if err != nil {
			return known, err
		}
		var change Change
		if err := json.Unmarshal(r.Data, &change, json.RejectUnknownMembers(true)); err != nil {
			return known, Permanent(fmt.Errorf("record %d of %s may need a newer keepword: %w", r.Seq, a.Stream.Name, err))
		}
		if next == known {
			next = known.clone()
		}
		if err := next.apply(r.Seq, change); err != nil {
			return known, err
		}
	}
	a.catalogue.CompareAndSwap(known, next)
	return next, nil
}

// Path returns a place as this process finds it.
func (a *Archive) Path(place string) string {
	if place != OwnPlace {
		return place
	}
	own, home := a.ownPath(), a.catalogue.Load().home
	if home != "" && !a.bus.IsInFolder() && !exists(own) && exists(home) {
		return home // This program has a data folder of its own.
	}
	return own
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (a *Archive) ownPath() string {
	path, _ := filepath.Abs(filepath.Join(a.folder, OwnPlace)) // With no working folder, nothing is found.
	return path
}

func (a *Archive) vaultAt(place string) (vault.Vault, error) {
	path := a.Path(place)
	if known, ok := a.vaults.Load(path); ok {
		return known.(vault.Vault), nil
	}
	v, err := vault.At(path)
	if err == nil {
		a.vaults.Store(path, v)
	}
	return v, err
}

// copyPart copies some bytes of a file, or as many as it has.
func (a *Archive) copyPart(ctx context.Context, w io.Writer, f File, offset, size int64) error {
	v, err := a.vaultAt(f.Place)
	if err != nil {
		return err
	}
	body, err := v.Open(ctx, f.Name, offset, size)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// Copy writes a whole file to w. What w got is to be trusted only if there is no error.
func (a *Archive) Copy(ctx context.Context, w io.Writer, f File) error {
	digest := sha256.New()
	err := a.copyPart(ctx, io.MultiWriter(w, digest), f, 0, f.Size)
	if err == nil && hex.EncodeToString(digest.Sum(nil)) != f.SHA256 {
		err = segment.ErrDamaged
	}
	return a.fault(f, err)
}

// Open returns a copy of a file that has been checked whole, for the caller to close.
func (a *Archive) Open(ctx context.Context, f File) (io.ReadCloser, error) {
	temp, err := a.Spool()
	if err != nil {
		return nil, err
	}
	if err = a.Copy(ctx, temp, f); err == nil {
		_, err = temp.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, temp.Close())
	}
	return temp, nil
}

// A Spool is a temporary file, which closing removes.
type Spool struct{ *os.File }

// Spool returns one in the data folder.
func (a *Archive) Spool() (Spool, error) {
	temp, err := os.CreateTemp(a.folder, "spool-*")
	if err == nil {
		_ = os.Remove(temp.Name()) // Where an open file can be removed, even a kill leaves nothing.
	}
	return Spool{temp}, err
}

// Close implements [io.Closer].
func (s Spool) Close() error {
	defer os.Remove(s.Name())
	return s.File.Close()
}

// Check returns the fault of the first file that cannot be found with its size. It reads none.
func (a *Archive) Check(ctx context.Context, c *Catalogue) error {
	found := map[string]map[string]int64{}
	for _, f := range c.Files() {
		if found[f.Place] == nil {
			sizes, err := a.list(ctx, f.Place)
			if err != nil {
				return a.fault(f, err)
			}
			found[f.Place] = sizes
		}
		switch size, ok := found[f.Place][f.Name]; {
		case !ok:
			return a.fault(f, vault.ErrMissing)
		case size != f.Size:
			return a.fault(f, segment.ErrDamaged)
		}
	}
	return nil
}

// CheckPlace fails if a place has none of the files that it should, as a folder does whose disk is not mounted.
func (a *Archive) CheckPlace(ctx context.Context, c *Catalogue, place string) error {
	own := slices.DeleteFunc(c.Files(), func(f File) bool { return f.Place != place })
	if len(own) == 0 {
		return nil
	}
	found, err := a.list(ctx, place)
	if err == nil && !slices.ContainsFunc(own, func(f File) bool { return found[f.Name] > 0 }) {
		err = errors.New("it has none of its files")
	}
	return a.fault(own[0], err)
}

// list returns the size of each file in a place, by name.
func (a *Archive) list(ctx context.Context, place string) (map[string]int64, error) {
	v, err := a.vaultAt(place)
	if err != nil {
		return nil, err
	}
	return v.List(ctx)
}

// Verify reads every file, and returns the fault of the first that is not as it was written.
func (a *Archive) Verify(ctx context.Context, c *Catalogue) error {
	for _, f := range c.Files() {
		if err := a.Copy(ctx, io.Discard, f); err != nil {
			return err
		}
	}
	return nil
}

// lately holds the last few things that were decoded from the archive, by the SHA-256 of their bytes.
type lately[V any] struct {
	mu     sync.Mutex // Guards the rest.
	keys   [8]string
	values [8]V
	next   int
}

func (l *lately[V]) get(key string, load func() (V, error)) (V, error) {
	l.mu.Lock()
	for i := range l.keys {
		if l.keys[i] == key {
			defer l.mu.Unlock()
			return l.values[i], nil
		}
	}
	l.mu.Unlock()
	v, err := load()
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.keys[l.next], l.values[l.next], l.next = key, v, (l.next+1)%len(l.keys)
	}
	return v, err
}
