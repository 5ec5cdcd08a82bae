// Command bench measures keepword beside its limits and its peers, as
// docs/performance.md describes. The two sides of a pair run in turn, on
// loopback, and every process that it starts ends with it.
//
//	go run ./test/bench [flags] [roundtrip python backlog timers pipeline latency ledger audit replay spans growth pages archive level attestors]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/keepword/keepword/internal/text/screen"
)

// A benchmark measures one thing, and prints its rows.
type benchmark struct {
	name string
	run  func(*bench, context.Context) error
}

var benchmarks = []benchmark{
	{"roundtrip", (*bench).roundTrip},
	{"floor", (*bench).floor},
	{"python", (*bench).python},
	{"backlog", (*bench).backlog},
	{"timers", (*bench).timers},
	{"pipeline", (*bench).pipeline},
	{"latency", (*bench).latency},
	{"ledger", (*bench).ledger},
	{"audit", (*bench).audit},
	{"replay", (*bench).replay},
	{"spans", (*bench).spans},
	{"growth", (*bench).growth},
	{"pages", (*bench).pages},
	{"archive", (*bench).archive},
	{"level", (*bench).level},
	{"attestors", (*bench).attestors},
}

// A bench is one run of the command.
type bench struct {
	runs    int
	scale   float64
	program string // The keepword under test.
	dir     string // Removed at the end.
	out     io.Writer
}

func main() {
	// The relay, the skeleton, the span store and the slow attestor are this program too, each in a process of its own.
	switch os.Getenv(roleVariable) {
	case roleRelay:
		os.Exit(limitMain(runRelay))
	case roleSkeleton:
		os.Exit(limitMain(runSkeleton))
	case roleSpanStore:
		os.Exit(limitMain(runSpanStore))
	case roleAttestor:
		os.Exit(slowAttestorMain())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := measure(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func measure(ctx context.Context, args []string, out io.Writer) (err error) {
	b := &bench{out: out}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&b.runs, "runs", 5, "how often each side is measured")
	flags.Float64Var(&b.scale, "scale", 1, "multiply every size by this, such as 0.01 for a quick look")
	flags.StringVar(&b.program, "keepword", "", "measure this program, and not one built from the checkout")
	flags.StringVar(&b.dir, "dir", "", "work in this folder, on the disk to be measured (default: the temporary folder)")
	_ = flags.Parse(args) // It exits on an error.
	chosen, err := choose(flags.Args())
	if err != nil {
		return err
	}
	if b.runs < 1 || !(b.scale > 0) {
		return errors.New("-runs and -scale must be above 0")
	}
	if b.dir, err = os.MkdirTemp(b.dir, "keepword-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if b.program == "" {
		if b.program, err = b.build(ctx, "cmd/keepword"); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "%s on %s/%s with %d cores, %s. A figure is the median, with the least and the greatest in brackets.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), screen.Count(b.runs, "run"))
	if b.scale < 1 {
		fmt.Fprintln(out, "The targets hold at full scale, so none is judged.")
	}
	for _, c := range chosen {
		fmt.Fprintf(out, "\n%s\n", c.name)
		if err := c.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// choose returns the benchmarks with those names, or all for none.
func choose(names []string) (chosen []benchmark, _ error) {
	var known []string
	for _, c := range benchmarks {
		known = append(known, c.name)
		if len(names) == 0 || slices.Contains(names, c.name) {
			chosen = append(chosen, c)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no benchmark %q; flags go first, and then any of: %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// size returns a benchmark's size, scaled.
func (b *bench) size(n int) int { return max(int(float64(n)*b.scale), 1) }

// span returns a benchmark's wait, scaled.
func (b *bench) span(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }

// build builds the program in a folder of the checkout, and returns its path.
func (b *bench) build(ctx context.Context, folder string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/keepword/keepword").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout, inside which this must be run: %w", err)
	}
	program, err := filepath.Abs(filepath.Join(b.dir, filepath.Base(folder)+".exe"))
	if err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", program, ".")
	build.Dir = filepath.Join(strings.TrimSpace(string(root)), folder)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", folder, err, out)
	}
	return program, nil
}
