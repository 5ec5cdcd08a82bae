package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/keepword/keepword/internal/front/api"
)

// exitTimeout is how long a server has to exit before it is signalled, and then killed.
const exitTimeout = 3 * time.Second

// A Proxy stands between an MCP client and a server on standard input and
// output. It passes every line on unchanged, and records the tool calls in the
// background, so keepword can never delay or fail one.
type Proxy struct {
	Client    api.Client
	Caller    string // The agent that makes the calls.
	Server    string // The agent that answers them.
	Channel   string
	NoContent bool // Keep arguments and results off the record.
	Warn      func(format string, args ...any)
}

// Run runs the server's command until it exits, the client leaves or ctx is done.
func (p Proxy) Run(ctx context.Context, command []string, in io.Reader, out, stderr io.Writer) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	server := exec.CommandContext(running, command[0], command[1:]...)
	// The server is another's code, and the token speaks for more than it.
	server.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KEEPWORD_TOKEN=") })
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	answers, answering := io.Pipe()
	server.Stdout, server.Stderr, server.WaitDelay = answering, stderr, exitTimeout
	stdin, err := server.StdinPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}

	recorder := startRecorder(p)
	defer recorder.close()
	toServer := &lineWriter{w: stdin}
	calls := newCallTracker(recorder, toServer)
	defer calls.close()

	// Nothing waits for this, since a read of standard input cannot be ended.
	go func() {
		relay(toServer, in, calls.fromClient)
		_ = stdin.Close()
		time.AfterFunc(exitTimeout, stop)
	}()
	var relaying sync.WaitGroup
	relaying.Go(func() {
		relay(out, answers, calls.fromServer)
		_ = answers.Close()
	})
	err = server.Wait()
	_ = answering.Close()
	relaying.Wait()
	if err != nil && running.Err() == nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}

// relay copies the lines that pass lets through, until either end closes.
func relay(to io.Writer, from io.Reader, pass func(line []byte) bool) {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 && pass(line) {
			if _, err := to.Write(line); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// A lineWriter keeps the writes of several goroutines whole.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lineWriter) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(line)
}
