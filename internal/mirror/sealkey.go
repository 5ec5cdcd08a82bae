package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// KeyFile is the name of the seal key within its folder.
const KeyFile = "seal.key"

// CheckUnused returns ErrNoSealKey if any of the accounts holds a mirror. A
// machine without a key asks this before it makes one.
func CheckUnused(ctx context.Context, accounts ...*cathedral.Client) error {
	for _, account := range accounts {
		memories, err := account.List(ctx)
		if err != nil {
			return err
		}
		for _, m := range memories {
			if id := format.KeyIDOf(m.Content); id != "" {
				return fmt.Errorf("the account holds a mirror under key %q, and %w", id, ErrNoSealKey)
			}
		}
	}
	return nil
}

// LoadOrCreateKey returns the seal key in dir, first making one, readable by
// its owner alone, if there is none. Of all callers, at once or in turn, one
// sees created: it must tell the operator to keep a copy, without which nothing
// can be restored. The key is on disk when the call returns.
func LoadOrCreateKey(dir string) (key *format.Key, created bool, err error) {
	path := filepath.Join(dir, KeyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(dir, path); err == nil || errors.Is(err, fs.ErrExist) {
			created = err == nil
			text, err = os.ReadFile(path)
		}
	}
	if err == nil {
		key, err = format.ParseKey(string(text))
	}
	if err != nil {
		return nil, false, fmt.Errorf("seal key %s: %w", path, err)
	}
	return key, created, nil
}

// createKey links a finished file into place, so that a crash leaves no half
// of a key and a second process cannot replace the first one's.
func createKey(dir, path string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, KeyFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	secret := make([]byte, format.KeyBytes)
	_, _ = rand.Read(secret)
	_, err = fmt.Fprintf(f, "%x\n", secret)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // Not every system can sync a folder.
	return folder.Close()
}
