package test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// patience bounds every wait. A sound run is never near it.
const patience = 90 * time.Second

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A result is how a command ended.
type result struct {
	stdout, stderr string
	status         int
}

// keepword runs the command line to its end.
func keepword(t *testing.T, env []string, stdin string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "keepword"), args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment(env...), strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// want fails the test unless the command had that status and printed each text.
func (r result) want(t *testing.T, status int, texts ...string) result {
	t.Helper()
	if r.status != status {
		t.Fatalf("exit status %d, want %d\n%.2000s\n%.2000s", r.status, status, r.stdout, r.stderr)
	}
	wantText(t, r.stdout+r.stderr, texts...)
	return r
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q is not in:\n%.4000s", text, got)
		}
	}
}

func parse[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%.2000s", err, text)
	}
	return v
}

// A process is a program that runs until it is stopped, or the test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer // Standard output and standard error.
}

func start(t *testing.T, env []string, program string, args ...string) *process {
	t.Helper()
	if !filepath.IsAbs(program) {
		program = filepath.Join(bin, program)
	}
	p := &process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = environment(env...), p, p
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // The status is read from ProcessState.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if log := p.log(); strings.Contains(log, "DATA RACE") {
			t.Errorf("%s has a data race:\n%s", program, log)
		} else if t.Failed() {
			t.Logf("%s printed, in full in %s:\n%s", filepath.Base(program), keepLog(filepath.Base(program), log), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// failedLogs is a folder that outlives the tests. It is made when one fails.
var failedLogs = sync.OnceValue(func() string { return must(os.MkdirTemp("", "keepword-failed-")) })

// keepLog writes a log into that folder, and returns its path.
func keepLog(program, log string) string {
	file := must(os.CreateTemp(failedLogs(), program+"-*.log"))
	defer file.Close()
	must(file.WriteString(log))
	return file.Name()
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await returns the first whole line of output that has text.
func (p *process) await(text string) (found string) {
	p.t.Helper()
	eventually(p.t, "the process prints "+text, func() bool {
		gone := p.hasExited()
		for line := range strings.Lines(p.log()) {
			found = line
			if strings.Contains(line, text) && strings.HasSuffix(line, "\n") {
				return true
			}
		}
		if gone {
			p.t.Fatalf("the process exited without printing %s", text)
		}
		return false
	})
	return found
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait returns how the process ended.
func (p *process) wait() result {
	p.t.Helper()
	eventually(p.t, "the process exits", p.hasExited)
	return result{stderr: p.log(), status: p.cmd.ProcessState.ExitCode()}
}

// stop sends SIGTERM, and wants a clean exit.
func (p *process) stop() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // If it is gone already, its status will tell.
	p.wait().want(p.t, 0)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
