package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	sdk "github.com/cloudevents/sdk-go/v2/event"

	"github.com/keepword/keepword/internal/text/screen"
)

// audit measures `keepword audit` on a file, from its start to its report.
func (b *bench) audit(ctx context.Context) error {
	const parts = 100
	t, part := newTraffic(), b.size(1_000_000/parts)
	file := filepath.Join(b.dir, "messages.jsonl")
	defer os.Remove(file)
	err := writeLines(file, func(yield func([]line) bool) {
		for range parts {
			if !yield(t.talk(part)) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	samples, err := b.inTurn(
		func() (float64, error) { return seconds(func() error { return b.auditFile(ctx, file, parts*part) }) },
		func() (float64, error) { return seconds(func() error { return decodeOnOneCore(file) }) })
	if err == nil {
		b.pair(fmt.Sprintf("audit of %d messages, seconds", parts*part), "decoding them with the SDK on one core", samples, atMost(2.5, 1.5))
	}
	return err
}

func (b *bench) auditFile(ctx context.Context, file string, messages int) error {
	report, err := output(command(ctx, b.program, "audit", file))
	if err == nil && !strings.HasPrefix(report, screen.Count(messages, "message")+",") {
		err = fmt.Errorf("the audit did not accept all %d messages: %.100s", messages, report)
	}
	return err
}

func decodeOnOneCore(name string) error {
	runtime.GC()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(bufio.NewReaderSize(file, 64<<10))
	for lines.Scan() {
		var e sdk.Event
		if err := e.UnmarshalJSON(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func writeLines(name string, parts iter.Seq[[]line]) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for lines := range parts {
		for _, l := range lines {
			fmt.Fprintf(out, "%s\n", l.text) // A failure is kept for Flush.
		}
	}
	return errors.Join(out.Flush(), file.Close())
}
