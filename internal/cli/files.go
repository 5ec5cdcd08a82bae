package cli

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/text/screen"
)

// inputs are a command's event files, with a display of how far they are read.
type inputs struct {
	cmd     *cobra.Command
	files   []*eventfile.File
	closers []io.Closer

	mu          sync.Mutex // Guards what follows, since the files may be read in another goroutine.
	total, read int64      // Bytes; total is -1 if it cannot be known.
	shown       time.Time
	bar         *progressbar.ProgressBar
}

// openInputs opens every file before any is read, so that a misspelt name
// stops the command before it has done anything.
func openInputs(cmd *cobra.Command, names []string, rules events.Rules) (*inputs, error) {
	in := &inputs{cmd: cmd, shown: time.Now()}
	for _, name := range names {
		if err := in.add(name, rules); err != nil {
			in.Close()
			return nil, err
		}
	}
	return in, nil
}

func (in *inputs) add(name string, rules events.Rules) error {
	r, err := open(in.cmd, name)
	if err != nil {
		return err
	}
	in.closers = append(in.closers, r)
	if info, err := os.Stat(name); err == nil && name != "-" && info.Mode().IsRegular() && in.total >= 0 {
		in.total += info.Size()
	} else {
		in.total = -1
	}
	file, err := eventfile.Open(name, io.TeeReader(r, in), rules)
	in.files = append(in.files, file)
	return err
}

// Write counts what was read. A job that is soon over shows nothing; a longer
// one shows a bar on a terminal, and elsewhere a line now and then.
func (in *inputs) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.read += int64(len(p))
	stderr := in.cmd.ErrOrStderr()
	switch waited := time.Since(in.shown); {
	case in.bar != nil:
		_ = in.bar.Set64(in.read)
	case waited > 500*time.Millisecond && screen.IsTerminal(stderr):
		in.bar = progressbar.NewOptions64(in.total, progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription("reading"),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	case waited > 5*time.Second && in.total > 0:
		in.shown = time.Now()
		note(in.cmd, "read %d of %d MB", in.read/1e6, in.total/1e6)
	case waited > 5*time.Second:
		in.shown = time.Now()
		note(in.cmd, "read %d MB", in.read/1e6)
	}
	return len(p), nil
}

// note is [note] that keeps clear of the bar.
func (in *inputs) note(format string, args ...any) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bar != nil {
		_ = in.bar.Clear()
	}
	note(in.cmd, format, args...)
}

// Close closes the files and takes the bar away.
func (in *inputs) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bar != nil {
		_ = in.bar.Finish()
	}
	for _, c := range in.closers {
		_ = c.Close()
	}
	in.bar, in.closers = nil, nil
}
