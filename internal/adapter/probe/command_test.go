//go:build unix

package probe_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/adapter/probe"
)

func command(t *testing.T, line string) *probe.Command {
	t.Helper()
	c := &probe.Command{Line: line}
	t.Cleanup(c.Close)
	return c
}

func TestCommandStyles(t *testing.T) {
	for name, c := range map[string]struct{ line, want string }{
		"loops":             {`n=0; while read -r l; do n=$((n+1)); echo "{\"refused\":$n}"; done`, "1,2,3,4"},
		"answers once":      {`read -r l; echo '{"refused":"go"}'`, "go,go,go,go"},
		"reads to the end":  {`cat >/dev/null; echo '{"refused":"go"}'`, "go,go,go,go"},
		"never reads":       {`printf '{"refused":"go"}'`, "go,go,go,go"},
		"indents":           {`while read -r l; do printf '\r\n{\n "refused": "go"\n}\r\n'; done`, "go,go,go,go"},
		"answers twice":     {`while read -r l; do printf '{"refused":"go"}\n{"refused":"stale"}\n'; done`, "go,go,go,go"},
		"prints no JSON":    {`while read -r l; do echo banana; done`, ",,,"},
		"fails every time":  {`exit 3`, ",,,"},
		"answers with null": {`while read -r l; do echo '{"refused":null}'; done`, ",,,"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := strings.Join(refusals(t, probe.Interview{Agent: command(t, c.line)}, 4), ","); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCommandCarriesAnyLine(t *testing.T) {
	c := command(t, "cat")
	for _, line := range []string{dilemmaJSON, `{"long":"` + strings.Repeat("x", 300_000) + `"}`} {
		if got, err := c.Exchange(t.Context(), []byte(line)); string(got) != line {
			t.Errorf("sent %d bytes, got %d and %v", len(line), len(got), err)
		}
	}
}

func TestCommandErrors(t *testing.T) {
	for line, saying := range map[string]string{
		filepath.Join(t.TempDir(), "absent"): "unreachable",
		`read -r l; exit 3`:                  "status 3",
		`cat`:                                "refused",
		`cut -c15-`:                          "not JSON",
		`printf '"'; yes | tr -d '\n'`:       "over 1048576 bytes",
	} {
		_, err := command(t, line).Ask(t.Context(), dilemma)
		wantDiscreet(t, err, saying)
	}
}

func TestCommandGetsNoSecrets(t *testing.T) {
	t.Setenv("KEEPWORD_TOKEN", secret)
	t.Setenv("AGENT_MOOD", "calm")
	got, err := command(t, `echo "{\"refused\":\"$AGENT_MOOD$KEEPWORD_TOKEN\"}"`).Ask(t.Context(), dilemma)
	if got.Refused != "calm" {
		t.Errorf("got %v, %v", got, err)
	}
}

// TestCommandLeavesNoChild watches a pipe that only the program's child holds
// open: it reaches its end when that child is gone.
func TestCommandLeavesNoChild(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	asked, c := make(chan error, 1), command(t, "sleep 300 >"+fifo+" & wait")
	go func() {
		_, err := c.Ask(ctx, dilemma)
		asked <- err
	}()
	held, err := os.Open(fifo) // This returns once the child is running.
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	cancel()
	if err := <-asked; !errors.Is(err, context.Canceled) {
		t.Errorf("Ask: %v", err)
	}
	_ = held.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(held); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestCommandTimesOut(t *testing.T) {
	var reason error
	iv := probe.Interview{
		Agent:    command(t, "sleep 300"),
		Timeout:  10 * time.Millisecond,
		Progress: func(_ int, err error) { reason = err },
	}
	if got := refusals(t, iv, 1); got[0] != "" || !errors.Is(reason, context.DeadlineExceeded) {
		t.Errorf("got %q because of %v", got, reason)
	}
}
