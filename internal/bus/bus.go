// Package bus is keepword's place on NATS JetStream: its streams and subjects,
// ordered reads, atomic writes, and queries between services.
package bus

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/group"
)

// Partitions is how many ways the channels are split. It is part of what is
// stored, so it can never change.
const Partitions = 16

// A Bus is a connection with keepword's streams set up. It is safe for
// concurrent use.
type Bus struct {
	Conn   *nats.Conn
	JS     jetstream.JetStream
	Prefix string
	Writes Durability

	Messages     *Stream
	Commitments  *Stream
	Attestations *Stream
	Refusals     *Stream
	Ledger       *Stream
	Checkpoints  *Stream
	Archive      *Archive

	replicas int
	dir      string
	log      zerolog.Logger
	rosters  sync.Map // This process's *Roster, by role.
	outage   pendingOutage
	replies  replies
	shared   *group.Group[[]*nats.Msg, uint64]
}

// Options say where on a server keepword lives. The zero value is the default.
type Options struct {
	Prefix   string // The first token of every subject.
	Replicas int    // Copies of each stream that Open makes.
	Writes   Durability
	Rules    events.Rules // For a system that Open makes; 0 for the newest.
	Dir      string       // Where the streams are, if that is on this machine.
	Folder   string       // The data folder, which may hold the archive.
	Log      zerolog.Logger
}

// A Durability says whether the server has a write on disk when it acknowledges it.
type Durability string

// A client cannot ask the server, so it is Unknown unless keepword is told.
const (
	Synced    Durability = "synced"
	NotSynced Durability = "not synced"
	Unknown   Durability = "unknown"
)

var prefixForm = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// Open finds keepword's streams on conn, and makes them if the server has none.
// It changes no stream that exists, and many processes may call it at once. It
// fails with [ErrTooOld] if their rules are beyond this release.
func Open(ctx context.Context, conn *nats.Conn, opts Options) (*Bus, error) {
	prefix := cmp.Or(opts.Prefix, events.DefaultPrefix)
	b := &Bus{Conn: conn, Prefix: prefix, Writes: cmp.Or(opts.Writes, Unknown), replicas: max(opts.Replicas, 1), dir: opts.Dir, log: opts.Log}
	if !prefixForm.MatchString(b.Prefix) || b.Prefix == "msg" {
		return nil, Permanent(fmt.Errorf(`the prefix %q must be up to 32 of a-z, 0-9 and -, start with a letter, and not be "msg"`, b.Prefix))
	}
	b.Archive = &Archive{bus: b, folder: opts.Folder}
	b.Archive.catalogue.Store(new(Catalogue))
	b.replies.conn, b.replies.closed = conn, make(chan struct{})
	b.shared = group.NewLingering(b.publishTogether)
	var err error
	if b.JS, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	if err := b.setUp(ctx, cmp.Or(opts.Rules, events.NewestRules)); err != nil {
		return nil, err
	}
	return b, nil
}

// IsInFolder reports whether the streams are in the data folder too.
func (b *Bus) IsInFolder() bool { return b.dir != "" }

// Subject joins tokens under the prefix.
func (b *Bus) Subject(tokens ...string) string { return b.Prefix + "." + strings.Join(tokens, ".") }

// StreamName returns what a stream or bucket is called on the server.
func (b *Bus) StreamName(name string) string {
	if b.Prefix == events.DefaultPrefix {
		return name
	}
	return strings.ToUpper(b.Prefix) + "_" + name
}

// PartitionOf returns a channel's partition, as the server's transform finds it.
func PartitionOf(channel string) int {
	h := fnv.New32a()
	h.Write([]byte(events.EscapeName(channel)))
	return int(h.Sum32() % Partitions)
}

// What a record in MESSAGES is: the token after its partition.
const (
	KindMessage  = "msg"      // What an agent sent, under its channel and sender.
	KindRejected = "rejected" // What the HTTP front refused.
	KindControl  = "control"  // A fact that only keepword may write.
)

// kindOf returns what a record in MESSAGES is.
func kindOf(subject string) string {
	for range 3 {
		_, subject, _ = strings.Cut(subject, ".")
	}
	kind, _, _ := strings.Cut(subject, ".")
	return kind
}

// LogSubject returns a subject in one partition of MESSAGES.
func (b *Bus) LogSubject(partition int, tokens ...string) string {
	return b.Subject(append([]string{"log", strconv.Itoa(partition)}, tokens...)...)
}

// A Lane is the part of a stream that a stage reads or writes.
type Lane struct {
	*Stream
	root string // What comes before the partition in a subject; empty if there is one partition.
}

// Stream returns a stream by its name under the default prefix, or nil.
func (b *Bus) Stream(name string) *Stream { return b.OutputLane(name).Stream }

// Streams returns every stream of the record, each after the one that it is derived from.
func (b *Bus) Streams() []*Stream {
	return []*Stream{b.Messages, b.Commitments, b.Attestations, b.Refusals, b.Ledger, b.Checkpoints}
}

// InputLane returns what a stage reads of the stream with that name.
func (b *Bus) InputLane(name string) Lane {
	if name == events.StreamRefusals {
		return Lane{Stream: b.Refusals}
	}
	return b.OutputLane(name)
}

// OutputLane returns what a stage writes of the stream with that name.
func (b *Bus) OutputLane(name string) Lane {
	switch name {
	case messages:
		return Lane{b.Messages, b.Subject("log.")}
	case commitments:
		return Lane{b.Commitments, b.Subject("commitments.")}
	case attestations:
		return Lane{b.Attestations, b.Subject("attestations.")}
	case events.StreamRefusals:
		return Lane{b.Refusals, b.Subject("refusals.relay.")}
	case ledger:
		return Lane{b.Ledger, b.Subject("ledger.")}
	case Checkpoints:
		return Lane{Stream: b.Checkpoints}
	}
	return Lane{}
}

// Partition returns the partition of a record of the lane.
func (l Lane) Partition(subject string) int {
	rest, ok := strings.CutPrefix(subject, l.root)
	if !ok || l.root == "" {
		return 0
	}
	token, _, _ := strings.Cut(rest, ".")
	if n, err := strconv.Atoi(token); err == nil && n >= 0 && n < Partitions {
		return n
	}
	return 0
}

// Subject returns the subject that a stage writes for a partition.
func (l Lane) Subject(partition int) string { return l.root + strconv.Itoa(partition) }

// Partitioned reports whether the lane has more than one partition.
func (l Lane) Partitioned() bool { return l.root != "" }

// Filter matches every subject of the lane.
func (l Lane) Filter() string { return l.root + ">" }
