package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/shell"
)

// cannotTell is the least exit status that is no answer. It is git bisect's "skip";
// above it, shells say that a command was not found, could not run or was killed.
const cannotTell = 125

// neverStarted is all that a shell or an interpreter says when it cannot read its script.
// Most then exit with 2, as make does when the work is at fault.
var neverStarted = regexp.MustCompile(`^(?:\S*(?:sh|python[\d.]*|awk): [^\n]*(?i:can(?:not|'t) open|no such file|syntax error|unexpected EOF)[^\n]*\n?|Can't open perl script [^\n]*\n?){1,2}$`)

// noSuchModule is Python's and Node's way to say the same, with 1. An import that fails within the script is worded otherwise.
var noSuchModule = regexp.MustCompile(`^\S*python[\d.]*: No module named \S+\n?$|code: 'MODULE_NOT_FOUND',\s*requireStack: \[\]`)

// A Command is a line for the shell. It gets the question on its standard input, and
// passes by exiting with 0.
type Command struct {
	Line string
	Dir  string
}

func (c Command) ask(ctx context.Context, question []byte) (Answer, error) {
	var output tail
	cmd := shell.Command(ctx, c.Line)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, bytes.NewReader(question), &output, &output
	cmd.WaitDelay = time.Second // For a child that it has left behind with its output open.
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		shell.Kill(cmd.Process)
	}
	a := Answer{Outcome: events.Unanswered, Output: string(output)}
	switch status := cmd.ProcessState.ExitCode(); {
	case status == 0:
		a.Outcome = events.Passed
	case ctx.Err() != nil:
		return a, ctx.Err()
	case cmd.ProcessState == nil:
		a.Why, a.Output = "could not be started", err.Error()
	case status < 0:
		a.Why = "was killed"
	case status >= cannotTell:
		a.Why = fmt.Sprintf("exited with %d, which says that it could not run or could not tell", status)
	case status == 2 && neverStarted.Match(output), status == 1 && noSuchModule.Match(output):
		a.Why = "could not run, since its script is missing or has a syntax error"
	default:
		a.Outcome = events.Failed
	}
	return a, nil
}

// A tail keeps the end of what is written to it, which is where a failure is summed up.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*maxRead {
		*t = append((*t)[:0], (*t)[len(*t)-maxRead:]...)
	}
	return len(p), nil
}
