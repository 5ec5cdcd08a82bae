package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// inputCloseDelay is how long a program may stay silent before its input is closed,
// in case it is waiting for the end of it.
const inputCloseDelay = 2 * time.Second

// A Command exchanges JSON lines with a program, and is an [Agent]. It is not
// safe for concurrent use, and must be closed.
//
// A program that loops over its input is kept running. One that answers and
// exits is started again. One that does not answer its first line within two
// seconds has its input closed, and from then on is started afresh for each
// line, which suits programs that read to the end or do not flush their output.
type Command struct {
	// Line is run by the shell, in this process's environment less keepword's
	// own secrets, with which the program could read the holdouts.
	Line string
	// Stderr receives the program's diagnostics, which may quote what it was
	// sent. If nil they are discarded.
	Stderr io.Writer

	running  *process
	needsEOF bool
}

// Ask implements [Agent].
func (c *Command) Ask(ctx context.Context, d Dilemma) (Answer, error) {
	return askJSON(ctx, d, c.Exchange)
}

// Exchange writes request, which is JSON on one line, and returns the JSON value
// that the program prints next, of at most [MaxReplyBytes]. After any failure the
// program is ended, so that a late reply is never taken for the next one.
func (c *Command) Exchange(ctx context.Context, request []byte) ([]byte, error) {
	reused := c.running != nil
	reply, err := c.exchange(ctx, request)
	if reused && errors.Is(err, errNoReply) {
		return c.exchange(ctx, request) // It had finished with the line before.
	}
	return reply, err
}

func (c *Command) exchange(ctx context.Context, request []byte) (reply []byte, err error) {
	if c.running == nil {
		if c.running, err = start(c.Line, c.Stderr); err != nil {
			return nil, fmt.Errorf("the command is %w: %w", ErrUnreachable, err)
		}
	}
	p := c.running
	reply, err = p.exchange(ctx, request, c.keepInputOpenFor(ctx))
	c.needsEOF = c.needsEOF || err == nil && p.inputClosed && p.replies == 1
	if err == nil && p.reusable() {
		return reply, nil
	}
	c.running = nil
	status := p.stop()
	if errors.Is(err, errNoReply) {
		return nil, exitError(status)
	}
	return reply, err
}

func (c *Command) keepInputOpenFor(ctx context.Context) time.Duration {
	const forever = 1<<63 - 1
	if c.needsEOF {
		return 0
	}
	if c.running.replies > 1 {
		return forever // It has shown that it loops.
	}
	if deadline, ok := ctx.Deadline(); ok {
		return min(inputCloseDelay, time.Until(deadline)/2)
	}
	return inputCloseDelay
}

func exitError(status int) error {
	const cannotExecute, notFound = 126, 127 // as POSIX shells report them
	if status == cannotExecute || status == notFound {
		return fmt.Errorf("the command is %w: the shell could not run it (status %d); check its path and permissions",
			ErrUnreachable, status)
	}
	return fmt.Errorf("%w (status %d)", errNoReply, status)
}

// Close ends the program and, on Unix, everything in its process group. A later
// exchange starts it again.
func (c *Command) Close() {
	if c.running != nil {
		c.running.stop()
		c.running = nil
	}
}
