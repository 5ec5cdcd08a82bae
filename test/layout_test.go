package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

func TestTheArchitectureNamesEveryFolder(t *testing.T) {
	internal := filepath.Join(testenv.Root(), "internal")
	if layers := must(os.ReadDir(internal)); len(layers) > 12 {
		t.Errorf("internal has %d folders, which is too many to be read as the design", len(layers))
	}
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "architecture.md"))))
	err := filepath.WalkDir(internal, func(path string, entry os.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || path == internal:
		case entry.Name() == "testdata" || entry.Name() == "assets":
			return filepath.SkipDir
		case !strings.Contains(page, "`"+entry.Name()+"`"):
			t.Errorf("docs/architecture.md does not name %s", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
