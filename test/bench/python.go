package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// python measures the round trip through the Python client, which speaks HTTP. The
// queue beside it is the same as for Go, so the ratio has Python's own time in it too.
func (b *bench) python(ctx context.Context) error {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/keepword/keepword"))
	if err != nil {
		return err
	}
	root = strings.TrimSpace(root)
	up := func() (*system, error) { return b.up(ctx) }
	for _, l := range []load{{workers: 1, waiting: 1, tasks: b.size(500)}, {workers: 10, waiting: 64, tasks: b.size(1500)}} {
		samples, err := b.inTurn(
			fresh(up, func(s *system) (float64, error) {
				cmd := command(ctx, "python3", "-B", filepath.Join(root, "test", "bench", "roundtrip.py"), s.client.URL, strconv.Itoa(l.workers), strconv.Itoa(l.waiting), strconv.Itoa(l.tasks))
				cmd.Env = append(cmd.Env, "PYTHONPATH="+filepath.Join(root, "examples", "python"))
				perSecond, err := output(cmd)
				if err != nil {
					return 0, err
				}
				return strconv.ParseFloat(strings.TrimSpace(perSecond), 64)
			}),
			fresh(up, func(s *system) (float64, error) { return s.askQueue(ctx, l) }))
		if err != nil {
			return err
		}
		b.row(fmt.Sprintf("Python, tasks a second: %d working, %d waiting", l.workers, l.waiting), samples[0])
		b.row("the queue, in Go", samples[1])
		b.row("  ratio", samples[0].over(samples[1]))
	}
	return nil
}
