package notary_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/verifier/notary"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a NATS server and a notary. No stage runs, so a test stores the facts itself.
type rig struct {
	t       *testing.T
	bus     *bus.Bus
	streams string // The server's folder.
	folder  daemon.Folder
	writes  bus.Durability
	stop    func()
}

func newRig(t *testing.T) *rig {
	t.Setenv("KEEPWORD_SIGNING_KEY", "")
	r := &rig{t: t, streams: t.TempDir(), folder: daemon.Folder(t.TempDir()), writes: bus.Synced}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	r.t.Helper()
	const token = "the operator's"
	server := must(embedded.Start(embedded.Options{Dir: r.streams, Addr: "127.0.0.1:0", Token: token, Log: zerolog.Nop()}))
	conn := must(nats.Connect("", server.InProcess(), nats.Token(token)))
	r.bus = must(bus.Open(r.t.Context(), conn, bus.Options{Writes: r.writes, Rules: events.Rules1})) // Its streams start empty.

	ctx, cancel := context.WithCancel(context.WithoutCancel(r.t.Context()))
	started, exited := make(chan struct{}), make(chan error, 1)
	env := daemon.Env{Bus: r.bus, Folder: r.folder, Log: zerolog.Nop(), Started: func() { close(started) }}
	go func() { exited <- notary.Run(ctx, env) }()
	select {
	case <-started:
	case err := <-exited:
		r.t.Fatalf("the notary did not start: %v", err)
	}
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-exited; err != nil {
			r.t.Errorf("the notary stopped with: %v", err)
		}
		conn.Close()
		server.Stop()
	})
}

// restart stops everything, lets change work on the folders, and starts again.
func (r *rig) restart(change func()) {
	r.t.Helper()
	r.stop()
	change()
	r.start()
}

func (r *rig) remove(names ...string) {
	r.t.Helper()
	for _, name := range names {
		must(os.Stat(r.folder.Path(name)))
		check(r.t, os.RemoveAll(r.folder.Path(name)))
	}
}

// say stores a message of ann's, and returns its sequence.
func (r *rig) say(word events.Word, correlationID string) uint64 {
	m := events.Message{ID: string(word) + correlationID, Word: word, Sender: "ann", Channel: "shop", CorrelationID: correlationID}
	return must(r.bus.Publish(r.t.Context(), &nats.Msg{Subject: m.Subject(r.bus.Prefix), Data: must(m.Encode())}))
}

// record stores a fact that follows from a message.
func (r *rig) record(subject string, cause uint64, body events.Body) {
	f := events.Fact{Cause: events.Cause{Stream: events.StreamMessages, Seq: cause}, Body: body}
	must(r.bus.Publish(r.t.Context(), must(bus.FactMsg(r.bus.Subject(subject), f))))
}

func (r *rig) sign() (events.Checkpoint, error) {
	return query.Sign.Ask(r.t.Context(), r.bus, views.None{})
}

// signed returns a checkpoint and its heads, which must be signed by the folder's key.
func (r *rig) signed() (events.Checkpoint, proof.Heads) {
	r.t.Helper()
	c, err := r.sign()
	check(r.t, err)
	heads, err := proof.Open(c, must(notary.LoadKeys(r.folder)).Public())
	check(r.t, err)
	return c, heads
}

func wantStatus(t *testing.T, err error, status int, text string) {
	t.Helper()
	if got, ok := errors.AsType[*bus.StatusError](err); !ok || got.Status != status || !strings.Contains(got.Detail, text) {
		t.Fatalf("got %v, want the status %d and %q", err, status, text)
	}
}
