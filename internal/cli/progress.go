package cli

import (
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/text/screen"
)

// A progress shows how far a job has come. A job that is soon over shows nothing;
// a longer one shows a bar on a terminal, and elsewhere a line now and then. It is
// safe for concurrent use once total is set.
type progress struct {
	cmd     *cobra.Command
	total   int64 // -1 if it cannot be known.
	line    func(done int64) string
	options []progressbar.Option

	mu    sync.Mutex // Guards the rest.
	done  int64
	shown time.Time
	bar   *progressbar.ProgressBar
}

func newProgress(cmd *cobra.Command, total int64, line func(done int64) string, options ...progressbar.Option) *progress {
	return &progress{cmd: cmd, total: total, line: line, shown: time.Now(), options: append(options,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p *progress) add(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += int64(n)
	switch waited := time.Since(p.shown); {
	case p.bar != nil:
		_ = p.bar.Set64(p.done)
	case waited > 500*time.Millisecond && screen.IsTerminal(p.cmd.ErrOrStderr()):
		p.bar = progressbar.NewOptions64(p.total, p.options...)
	case waited > 5*time.Second:
		p.shown = time.Now()
		note(p.cmd, "%s", p.line(p.done))
	}
}

// note is [note] that keeps clear of the bar.
func (p *progress) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	note(p.cmd, format, args...)
}

// close takes the bar away.
func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
