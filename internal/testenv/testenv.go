// Package testenv finds what some tests need beyond Go. Where it is missing
// they skip and say why, except in CI, where they fail.
package testenv

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// Root returns the module's folder.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Data returns the path of public data that is kept beside the checkout, since
// it is other people's.
func Data(tb testing.TB, path ...string) string {
	tb.Helper()
	found := filepath.Join(append([]string{Root(), "..", "shared", "data"}, path...)...)
	if _, err := os.Stat(found); err != nil {
		missing(tb, "the public data in ../shared/data", err)
	}
	return found
}

// Program returns the path of a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	found, err := exec.LookPath(name)
	if err != nil {
		missing(tb, name, err)
	}
	return found
}

// NodeModules requires that a folder's npm packages are installed.
func NodeModules(tb testing.TB, dir string) {
	tb.Helper()
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		missing(tb, "`npm install` in "+dir, err)
	}
}

// VirtualPython returns the Python of a folder's .venv, which has its requirements.txt installed.
func VirtualPython(tb testing.TB, dir string) string {
	tb.Helper()
	python := filepath.Join(dir, ".venv", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		missing(tb, "a .venv with the requirements.txt of "+dir, err)
	}
	return python
}

func missing(tb testing.TB, what string, err error) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("CI must have %s: %v", what, err)
	}
	tb.Skipf("needs %s: %v", what, err)
}

// Property checks a property from a fixed seed, so that every run is the same.
// To explore, give another with -rapid.seed.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
