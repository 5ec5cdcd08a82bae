// Package test runs keepword's real programs against real servers and folders.
package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

// bin is the folder of the programs under test.
var bin string

// unoptimised is the flag for a test that compiles all of keepword again, to run it only briefly.
const unoptimised = "-gcflags=github.com/keepword/keepword/...=-N -l -dwarf=false"

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	if bin, err = os.MkdirTemp("", "keepword-bin-"); err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", racing()), "-ldflags=-w", "-o", bin+string(filepath.Separator), "./cmd/...", "./examples/...", "./test/testdata/clients", "./test/testdata/mcpserver")
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// racing reports whether the race detector is on, so that the programs get it too.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// environment is a user's, less anything that would point at a real system.
func environment(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "KEEPWORD_") || strings.HasPrefix(v, "CATHEDRAL_") || strings.HasPrefix(v, "NATS_") || strings.HasPrefix(v, "AWS_")
	})
	return slices.Concat(env, []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}, extra)
}
