package test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

var install = flag.Bool("install", os.Getenv("CI") != "", "test go, pip and npm install outside CI too")

// The repository is a copy of the work tree under a tag. Every other module
// comes from this machine's module cache, so nothing is fetched. The
// dependencies are compiled afresh, unless GOFLAGS has -trimpath, as in CI: then
// the build cache already has them.
func TestGoInstallFromGitGivesTheDemoAndItsDashboard(t *testing.T) {
	if !*install {
		t.Skip("it takes minutes; run it with: go test ./test -run GoInstall -install")
	}
	t.Parallel()
	testenv.Program(t, "git")
	dir, root := t.TempDir(), testenv.Root()
	repository, cache := filepath.Join(dir, "keepword.git"), filepath.Join(dir, "cache")
	var env []string
	run := func(in, program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = in, environment(env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", program, args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	downloads := filepath.Join(run(root, "go", "env", "GOMODCACHE"), "cache", "download")
	flags := run(root, "go", "env", "GOFLAGS")
	env = []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/keepword/keepword",
		"GOPROXY=file://" + downloads, "GONOPROXY=github.com/keepword", "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOMODCACHE=" + cache, "GOBIN=" + dir, "GOFLAGS=" + flags + " -modcacherw -trimpath",
	}
	run(dir, "git", "init", "--bare", repository)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "-m", "A release"}, {"tag", "v0.0.1"}} {
		run(root, "git", append([]string{"--git-dir", repository, "--work-tree", root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	}
	run(dir, "go", "install", unoptimised, "github.com/keepword/keepword/cmd/keepword@v0.0.1")

	installed := filepath.Join(dir, "keepword")
	wantText(t, run(dir, installed, "--version"), "keepword version v0.0.1")
	s := &system{t: t, dir: filepath.Join(dir, "data")}
	s.process = start(t, nil, installed, "up", "--demo", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0")
	s.URL = parse[map[string]string](t, s.await(`"message":"ready"`))["http"]
	s.await("The dashboard is at " + s.URL)
	wantText(t, s.sees("/", "bluffer said DONE"), ".standing {", "function patch")
}
