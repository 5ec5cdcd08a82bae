package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/keepword/keepword/internal/front/recorder"
)

const (
	// exitTimeout is how long a server has to exit before it is signalled, and then killed.
	exitTimeout = 3 * time.Second
	// answerTimeout is how long the record waits for answers once the host has closed its
	// end. It is within the two seconds after which hosts begin to send signals.
	answerTimeout = 1500 * time.Millisecond
	// signalTimeout is how long after a server's exit a signal to the proxy shows that
	// both were told to stop.
	signalTimeout = 250 * time.Millisecond
)

// A Proxy stands between an MCP client and a server on standard input and
// output. It passes every line on unchanged, and records the tool calls in the
// background, so keepword can never delay or fail one.
type Proxy struct {
	recorder.Config
	Channel string
}

// Run runs the server's command until it exits, the client leaves or ctx is done.
func (p Proxy) Run(ctx context.Context, command []string, in io.Reader, out, stderr io.Writer) error {
	// A host that dies closes the pipes or the terminal, and the record must outlive that.
	ctx, restore := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer restore()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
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

	r := recorder.Start(p.Config)
	defer r.Close()
	toServer := &lineWriter{w: stdin}
	calls := newCallTracker(r, p.Channel, toServer)
	defer calls.endAll()

	quit := func() {
		calls.hostLeaves()
		calls.endAll()
		stop()
	}
	defer context.AfterFunc(ctx, quit)()
	// Nothing waits for this, since a read of standard input cannot be ended.
	go func() {
		if relay(toServer, in, calls.fromClient) == nil {
			calls.hostLeaves()
			time.AfterFunc(answerTimeout, calls.endAll)
		}
		_ = stdin.Close()
		time.AfterFunc(exitTimeout, stop)
	}()
	var relaying sync.WaitGroup
	relaying.Go(func() {
		if relay(out, answers, calls.fromServer) != nil {
			quit()
		}
		_ = answers.Close()
	})
	err = server.Wait()
	_ = answering.Close()
	relaying.Wait()
	if !calls.isIdle() {
		select {
		case <-running.Done():
		case <-time.After(signalTimeout):
		}
	}
	if err != nil && running.Err() == nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}

// relay copies the lines that pass lets through, until there are no more or one cannot be written.
func relay(to io.Writer, from io.Reader, pass func(line []byte) bool) error {
	for lines := bufio.NewReader(from); ; {
		line, end := lines.ReadBytes('\n')
		if len(line) > 0 && pass(line) {
			if _, err := to.Write(line); err != nil {
				return err
			}
		}
		if end != nil {
			return nil //nolint:nilerr // However the input ends, it has ended.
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
