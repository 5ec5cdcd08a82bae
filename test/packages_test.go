package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

// freshCopy returns a copy of a client's folder as a new clone has it, with nothing installed or built.
func freshCopy(t *testing.T, client string) string {
	t.Helper()
	if !*install {
		t.Skip("it needs a package registry; run it with: go test ./test -run Installs -install")
	}
	from, to := filepath.Join(testenv.Root(), "examples", client), t.TempDir()
	for _, entry := range must(os.ReadDir(from)) {
		if !entry.IsDir() {
			putFile(t, to, entry.Name(), string(must(os.ReadFile(filepath.Join(from, entry.Name())))))
		}
	}
	return to
}

func putFile(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runIn(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, environment()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args, err, out)
	}
}

func TestPipInstallsThePythonClient(t *testing.T) {
	t.Parallel()
	source, python, site := freshCopy(t, "python"), testenv.Program(t, "python3"), t.TempDir()
	runIn(t, site, python, "-m", "pip", "install", "--target", site, source)
	must(os.Stat(filepath.Join(site, "keepword", "py.typed")))
	s := up(t)
	start(t, []string{"KEEPWORD_URL=" + s.URL, "PYTHONPATH=" + site}, python, "-c", snippet("python"))
	s.wantShouter()
}

func TestNpmInstallsTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	source, npm, node, project := freshCopy(t, "typescript"), testenv.Program(t, "npm"), testenv.Program(t, "node"), t.TempDir()
	putFile(t, project, "package.json", `{"type": "module"}`)
	runIn(t, project, npm, "install", "--prefer-offline", "--no-audit", "--no-fund", source)

	// What is added to the snippet compiles only if the package has types.
	putFile(t, project, "shouter.ts", snippet("ts")+"// @ts-expect-error\nawait agent.send(\"SHOUT\", {});\n")
	tools := filepath.Join(source, "node_modules")
	runIn(t, project, node, filepath.Join(tools, "typescript", "bin", "tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022",
		"--typeRoots", filepath.Join(tools, "@types"), "shouter.ts")
	s := up(t)
	start(t, []string{"NATS_URL=" + s.NATS}, node, filepath.Join(project, "shouter.js"))
	s.wantShouter()
}
