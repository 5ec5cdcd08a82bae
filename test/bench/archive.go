package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// run runs the command line as the operator.
func (b *bench) run(ctx context.Context, s *system, args ...string) error {
	_, err := output(command(ctx, b.program, append(args, "--url", s.client.URL, "--data", s.dir)...))
	return err
}

func stamp() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// stopped returns the bytes in some of the system's folders. It stops the system
// for that, since a running Badger's files are longer than what they hold.
func (s *system) stopped(ctx context.Context, folders ...string) (sizes []float64, _ error) {
	s.end(syscall.SIGTERM)
	for _, folder := range folders {
		size, err := bytesIn(filepath.Join(s.dir, folder))
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, s.start(ctx)
}

// An aged is a system with all but its newest messages archived.
type aged struct {
	grown
	horizon string // When those began.
}

func (b *bench) age(ctx context.Context, messages int) (a aged, err error) {
	newest := b.size(100_000)
	if a.grown, err = b.grow(ctx, messages-newest); err != nil {
		return a, err
	}
	before, err := a.stopped(ctx, "nats")
	if err != nil {
		return a, err
	}
	archived := float64(a.sent)
	took, err := seconds(func() error { return b.run(ctx, a.system, "archive", "--before", "0s") })
	if err != nil {
		return a, err
	}
	after, err := a.stopped(ctx, "nats", "archive", "")
	if err != nil {
		return a, err
	}
	b.row(fmt.Sprintf("messages archived a second, of %d", a.sent), sample{archived / took})
	b.judged("  bytes of the archive for each, with its snapshot", sample{after[1] / archived}, atMost(400, noAim))
	b.judged("  JetStream's bytes, of what they were", sample{after[0] / before[0]}, atMost(1.0/3, noAim))
	b.row("  bytes of the stores for each", sample{(after[2] - after[1] - after[0]) / archived})
	a.horizon = stamp()
	return a, a.fill(ctx, a.traffic, newest)
}

// archive sets a system with three million messages beside one with a tenth of that.
func (b *bench) archive(ctx context.Context) error {
	var systems []aged
	for _, messages := range []int{3_000_000, 300_000} {
		a, err := b.age(ctx, b.size(messages))
		if err != nil {
			return err
		}
		defer a.close()
		systems = append(systems, a)
	}
	compare := func(what string, measure func(aged) (float64, error)) error {
		samples, err := b.inTurn(func() (float64, error) { return measure(systems[0]) }, func() (float64, error) { return measure(systems[1]) })
		if err == nil {
			b.pair(fmt.Sprintf("%s at %d messages, seconds", what, b.size(3_000_000)), fmt.Sprint("at ", b.size(300_000)), samples, atMost(1.5, noAim))
		}
		return err
	}
	if err := compare("a restart after a kill", func(a aged) (float64, error) { return a.restart(ctx) }); err != nil {
		return err
	}
	for _, a := range systems {
		took, err := seconds(func() error { return b.run(ctx, a.system, "forget", "--before", a.horizon, "--reason", "a benchmark") })
		if err != nil {
			return err
		}
		b.row(fmt.Sprintf("forgetting all but the newest of %d, seconds", a.sent), sample{took})
		// The snapshot is now of the end, so a replay from it needs something to check.
		if err := a.fill(ctx, a.traffic, b.size(20_000)); err != nil {
			return err
		}
	}
	return errors.Join(
		compare("a new replica", func(a aged) (float64, error) { return a.replace(ctx) }),
		compare("replay --from", func(a aged) (float64, error) {
			return seconds(func() error { return b.run(ctx, a.system, "replay", "--from") })
		}))
}

// replace starts every service with no store, and measures until all have caught up and a checkpoint is signed.
func (s *system) replace(ctx context.Context) (float64, error) {
	s.end(syscall.SIGTERM)
	for _, store := range []string{"ingest", "attestor", "verifier", "notary", "search"} {
		if err := os.RemoveAll(filepath.Join(s.dir, store)); err != nil {
			return 0, err
		}
	}
	return seconds(func() error {
		if err := s.start(ctx); err != nil {
			return err
		}
		return s.settle(ctx)
	})
}

// level keeps two periods of a steady load, the older of them in the archive, for ten.
func (b *bench) level(ctx context.Context) error {
	g, err := b.grow(ctx, 0)
	if err != nil {
		return err
	}
	defer g.close()
	var began []string
	var disk, resident sample
	for period := range 10 {
		began = append(began, stamp())
		err := g.fill(ctx, g.traffic, b.size(50_000))
		if err == nil && period > 1 {
			err = b.run(ctx, g.system, "forget", "--before", began[period-1], "--reason", "a benchmark")
		}
		if err == nil && period > 0 {
			err = b.run(ctx, g.system, "archive", "--before", began[period])
		}
		now, _, err1 := g.memory()
		used, err2 := allocatedIn(ctx, g.dir)
		if err := errors.Join(err, err1, err2); err != nil {
			return err
		}
		disk, resident = append(disk, used), append(resident, now.total)
	}
	for i, figures := range []sample{disk, resident} {
		what := []string{"MiB on disk", "MiB resident"}[i]
		fmt.Fprintf(b.out, "  %s after each period: %.0f\n", what, []float64(figures))
		b.judged("  the tenth, of the third", sample{figures[9] / figures[2]}, atMost(1.2, noAim))
	}
	return nil
}

// allocatedIn returns the MiB that a folder takes while its files are in use.
func allocatedIn(ctx context.Context, dir string) (kibibytes float64, _ error) {
	out, _ := output(command(ctx, "du", "-sk", dir)) // It complains of a file that goes meanwhile, and counts the rest.
	_, err := fmt.Sscan(out, &kibibytes)
	return kibibytes / 1024, err
}
