package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
)

// batchSize is how many messages the publisher sends as one atomic batch.
const batchSize = 500

// A system is `keepword up` or the relay, on a folder of its own.
type system struct {
	*process
	dir     string
	natsURL string
	bus     *bus.Bus
	client  api.Client
	sent    int
	workers sync.WaitGroup // They end before the system does.
	// newCommand returns what starts it on its folder.
	newCommand func() *exec.Cmd
}

// up starts keepword as shipped, on a new folder.
func (b *bench) up(ctx context.Context, args ...string) (*system, error) {
	return b.launch(ctx, func(dir string) *exec.Cmd {
		return command(ctx, b.program, append([]string{"up", "--data", dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0"}, args...)...)
	})
}

func (b *bench) launch(ctx context.Context, in func(dir string) *exec.Cmd) (*system, error) {
	dir, err := os.MkdirTemp(b.dir, "data-")
	if err != nil {
		return nil, err
	}
	s := &system{dir: dir, newCommand: func() *exec.Cmd { return in(dir) }}
	return s, s.start(ctx)
}

func (s *system) start(ctx context.Context) error {
	p, ready, err := start(s.newCommand(), "ready")
	if err != nil {
		return err
	}
	s.process, s.natsURL, s.client = p, ready.NATS, api.Client{URL: ready.HTTP}
	if s.client.Token, err = daemon.Folder(s.dir).Token(); err != nil {
		return err
	}
	conn, err := nats.Connect(s.natsURL, nats.Token(s.client.Token), nats.NoReconnect())
	if err == nil {
		s.bus, err = bus.Open(ctx, conn, bus.Options{Folder: s.dir})
	}
	return err
}

// close ends the system, and frees its disk.
func (s *system) close() {
	s.workers.Wait()
	s.end(syscall.SIGKILL)
	_ = os.RemoveAll(s.dir) // The whole run's folder goes in the end.
}

// send stores lines in batches, each once the one before is on disk.
func (s *system) send(ctx context.Context, lines []line, size int) error {
	for batch := range slices.Chunk(lines, size) {
		msgs := make([]*nats.Msg, len(batch))
		for i, l := range batch {
			msgs[i] = l.msg()
		}
		if _, err := s.bus.Publish(ctx, msgs...); err != nil {
			return err
		}
		s.sent += len(batch)
	}
	return nil
}

// get reads an answer to its end. It asks again for as long as a service is too far behind.
func (s *system) get(ctx context.Context, path string) ([]byte, error) {
	for {
		body, err := s.client.Stream(ctx, http.MethodGet, path, "", nil)
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusGatewayTimeout {
			continue
		}
		if err != nil {
			return nil, err
		}
		answer, err := io.ReadAll(body)
		return answer, errors.Join(err, body.Close())
	}
}

// ask is get for an answer that is not needed.
func (s *system) ask(ctx context.Context, path string) error {
	_, err := s.get(ctx, path)
	return err
}

// settle returns once all that was sent is judged, in its ledger, and under a
// signed checkpoint. It fails unless every message was accepted.
func (s *system) settle(ctx context.Context) error {
	var signed api.Signed
	answer, err := s.get(ctx, "/v1/checkpoint")
	if err == nil {
		err = json.Unmarshal(answer, &signed)
	}
	if err != nil || signed.Stale != "" {
		return cmp.Or(err, errors.New("no new checkpoint was signed: "+signed.Stale))
	}
	totals, err := s.client.Totals(ctx)
	if err == nil && totals.Messages != uint64(s.sent) {
		err = fmt.Errorf("%d messages were sent, but the totals are %+v", s.sent, totals)
	}
	return err
}

// awaitRecord returns once a stream reaches a sequence. It fails if the stream stops growing first.
func awaitRecord(ctx context.Context, stream *bus.Stream, seq uint64) error {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		end, err := stream.End(ctx)
		if err != nil || end.Seq >= seq {
			return err
		}
		if min(time.Since(began), time.Since(end.Time)) > time.Minute {
			return fmt.Errorf("%s has stopped at %d, short of %d", stream.Name, end.Seq, seq)
		}
	}
}

// handle sends lines and settles them, and returns how many that did a second.
func (s *system) handle(ctx context.Context, lines []line, size int) (float64, error) {
	return rate(len(lines), func() error {
		if err := s.send(ctx, lines, size); err != nil {
			return err
		}
		return s.settle(ctx)
	})
}

// fill handles the traffic's next n messages, a part at a time.
func (s *system) fill(ctx context.Context, t *traffic, n int) error {
	for ; n > 0; n -= 50_000 {
		if _, err := s.handle(ctx, t.talk(min(n, 50_000)), batchSize); err != nil {
			return err
		}
	}
	return nil
}

// fresh returns the side that measures a new system each time.
func fresh(launch func() (*system, error), measure func(*system) (float64, error)) side {
	return func() (float64, error) {
		s, err := launch()
		if err != nil {
			return 0, err
		}
		defer s.close()
		return measure(s)
	}
}
