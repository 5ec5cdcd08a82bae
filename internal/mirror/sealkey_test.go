package mirror_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/keepword/keepword/internal/mirror"
)

func TestKeyIsMadeOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	var (
		callers sync.WaitGroup
		made    atomic.Int32
		ids     [8]string
	)
	for i := range ids {
		callers.Go(func() {
			key, created, err := mirror.LoadOrCreateKey(dir)
			if err != nil {
				t.Error(err)
				return
			}
			ids[i] = key.ID()
			if created {
				made.Add(1)
			}
		})
	}
	callers.Wait()
	files := must(os.ReadDir(dir))
	if made.Load() != 1 || strings.Count(strings.Join(ids[:], " "), ids[0]) != len(ids) || len(files) != 1 {
		t.Errorf("made %d times: keys %v in %v", made.Load(), ids, files)
	}
	if mode := must(files[0].Info()).Mode(); mode != 0o600 {
		t.Errorf("mode %v", mode)
	}
}

func TestDamagedKeyIsNeitherReplacedNorQuoted(t *testing.T) {
	dir, text := t.TempDir(), strings.Repeat("ab", 31)
	check(t, os.WriteFile(filepath.Join(dir, mirror.KeyFile), []byte(text), 0o600))
	if _, created, err := mirror.LoadOrCreateKey(dir); err == nil || created || strings.Contains(err.Error(), text) {
		t.Error(created, err)
	}
}
