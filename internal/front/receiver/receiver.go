// Package receiver keeps spans until their trace can be told, and then stores its messages.
//
// The spans wait in a stream, under one subject for each trace, so any replica may take
// any span, and any may tell the trace. A subject has three kinds of record:
//
//	spans   digests, as they came
//	claim   one replica is telling the spans before this record
//	told    those spans again, marked, once their messages are stored
//
// A claim names the record that it expects to follow, so only one replica wins it. If
// that one dies, another tells the same spans, and the rules drop the repeats.
package receiver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/group"
)

// ErrFull says that spans were refused because too many wait. Try again later.
var ErrFull = errors.New("too many spans are waiting for the rest of their traces")

// Config is what a receiver needs. A limit of 0 has its default.
type Config struct {
	Bus     *bus.Bus
	Log     zerolog.Logger
	Options observed.Options
	// Allow says why a message is not the sender's of its spans to send, or returns nil.
	Allow func(via string, m events.Message) error

	// Quiet is how long after its last span a trace is told, if some seem to be missing.
	Quiet time.Duration
	// Keep is how long after its last span a trace is taken to be over, and forgotten.
	Keep time.Duration
	// Lease is how long a claim keeps other replicas off.
	Lease time.Duration
	// MaxBytes bounds what waits, but for the requests that are in hand when it is reached
	// and what other replicas store within a tenth of a second.
	MaxBytes uint64
}

const (
	// settle is how long a trace that seems whole waits for a batch that was overtaken.
	settle      = time.Second
	maxRecords  = 500_000
	maxTogether = 16 // Requests that are stored at once.
)

// A Receiver is safe for concurrent use.
type Receiver struct {
	Config
	requests *group.Group[[]*nats.Msg, struct{}]
	room     atomic.Pointer[room] // As it was last found, if it was.
	crowded  atomic.Bool          // Over half the room is taken, so traces are forgotten sooner.

	mu     sync.Mutex
	traces map[string]*schedule // By subject. Guarded by mu.
}

// New returns a receiver, which tells nothing until it is run.
func New(c Config) *Receiver {
	c.Keep, c.Lease, c.MaxBytes = max(cmp.Or(c.Keep, time.Hour), c.Quiet), cmp.Or(c.Lease, 10*time.Second), cmp.Or(c.MaxBytes, 256<<20)
	r := &Receiver{Config: c}
	r.requests = group.New(maxTogether, r.storeTogether)
	return r
}

// Accept stores the spans of traces, by their ids, and they are then as durable as messages.
// Via is who sent them, if anyone in particular. After an error some may have been
// stored, and it is safe to send all again.
func (r *Receiver) Accept(ctx context.Context, via string, byTrace map[string][]traces.Span) error {
	if len(byTrace) == 0 {
		return nil
	}
	var msgs []*nats.Msg
	for trace, spans := range byTrace {
		rooted := slices.ContainsFunc(spans, func(s traces.Span) bool { return s.Parent == "" })
		records, err := encode(r.subject(via, trace), mark{kind: kindSpans, rooted: rooted}, spans)
		if err != nil {
			return err
		}
		msgs = append(msgs, records...)
	}
	_, err := r.requests.Do(ctx, msgs)
	return err
}

// storeTogether stores the records of concurrent requests in shared batches.
func (r *Receiver) storeTogether(requests []*group.Call[[]*nats.Msg, struct{}]) {
	var msgs []*nats.Msg
	for _, request := range requests {
		msgs = append(msgs, request.In...)
	}
	err := r.store(context.Background(), msgs) // Each call to the server has its own timeout.
	for _, request := range requests {
		request.Err = err
	}
}

func (r *Receiver) store(ctx context.Context, msgs []*nats.Msg) error {
	if err := r.takeRoom(ctx, msgs); err != nil {
		return err
	}
	err := r.Bus.PublishAll(ctx, msgs)
	if err != nil {
		r.room.Store(nil) // The stream may be gone.
	}
	return err
}
