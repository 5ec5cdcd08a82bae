package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/adapter/shell"
)

// exitTimeout is how long a program has to exit by itself once its input is closed.
const exitTimeout = 500 * time.Millisecond

var errNoReply = errors.New("the command exited without replying")

// A process is one run of a Command. One goroutine owns it.
type process struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
	limited io.LimitedReader // what is left to read of stdout for this reply
	decoder *jsontext.Decoder

	replies     int
	inputClosed bool
}

func start(line string, stderr io.Writer) (p *process, err error) {
	p = &process{cmd: shell.Command(context.Background(), line)}
	p.cmd.Stderr, p.cmd.WaitDelay = stderr, exitTimeout
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if p.stdout, err = p.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.limited.R = p.stdout
	p.decoder = jsontext.NewDecoder(&p.limited)
	return p, nil
}

// exchange writes a line and reads a reply, closing the program's input if the
// reply takes longer than keepOpen.
func (p *process) exchange(ctx context.Context, line []byte, keepOpen time.Duration) ([]byte, error) {
	disarm := context.AfterFunc(ctx, p.abort)
	replied := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { p.inputClosed = p.write(line, keepOpen, replied) })
	reply, err := p.read()
	close(replied)
	if err != nil {
		p.stdin.Close() // The program may never take the rest of a long line.
	}
	writer.Wait()
	if !disarm() {
		return nil, fmt.Errorf("wait for the command's reply: %w", ctx.Err())
	}
	return reply, err
}

// write reports whether it closed the program's input.
func (p *process) write(line []byte, keepOpen time.Duration, replied <-chan struct{}) bool {
	if _, err := p.stdin.Write(append(slices.Clip(line), '\n')); err == nil {
		select {
		case <-replied:
			return false
		case <-time.After(keepOpen):
		}
	}
	p.stdin.Close()
	return true
}

func (p *process) read() ([]byte, error) {
	p.limited.N = MaxReplyBytes
	reply, err := p.decoder.ReadValue()
	switch {
	case err == nil:
		p.replies++
		return bytes.Clone(reply), nil
	case p.limited.N == 0:
		return nil, fmt.Errorf("the command's reply is over %d bytes", MaxReplyBytes)
	case errors.Is(err, io.EOF):
		return nil, errNoReply
	}
	return nil, errors.New("the command's reply is not JSON; diagnostics belong on standard error")
}

// reusable reports whether the program can take another line and has printed
// nothing that would be mistaken for the reply to it.
func (p *process) reusable() bool {
	return !p.inputClosed && len(bytes.TrimSpace(p.decoder.UnreadBuffer())) == 0
}

// abort unblocks any read or write. It may be called from any goroutine.
func (p *process) abort() {
	p.stdin.Close()
	p.stdout.Close()
}

// stop ends the program and returns its exit status, or -1 if it was killed.
func (p *process) stop() int {
	p.stdin.Close()
	timer := time.AfterFunc(exitTimeout, p.abort)
	_, _ = io.CopyN(io.Discard, p.stdout, MaxReplyBytes) // Its output ends when it does.
	timer.Stop()
	// Killing comes before reaping, while the id cannot be anyone else's.
	shell.Kill(p.cmd.Process)
	_ = p.cmd.Wait() // The status says all that matters.
	return p.cmd.ProcessState.ExitCode()
}
