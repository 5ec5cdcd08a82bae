package stage

import (
	"context"
	"iter"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// A backend is all that a runner reads and writes outside its own memory. Tests
// replace its parts to inject faults and to control the clock.
type backend struct {
	in, out  stream
	roster   roster
	heard    <-chan struct{} // Signalled when the roster may have changed.
	publish  func(context.Context, ...*nats.Msg) (lastSeq uint64, _ error)
	commitTx func(*store.Tx) error
}

// A stream is what a runner needs of a [bus.Stream].
type stream interface {
	End(ctx context.Context) (bus.End, error)
	CheckWhole(ctx context.Context) error
	Reaches(ctx context.Context, seq uint64) (bus.End, bool, error)
	Read(ctx context.Context, filter string, from uint64) iter.Seq2[bus.Record, error]
	Follow(ctx context.Context, from uint64, filters ...string) (*bus.Reader, error)
}

// A roster is what a runner needs of a [bus.Roster].
type roster interface {
	Run(ctx context.Context) error
	Share() bus.Share
	Marks() []bus.Mark
	HoldUp(cause string)
	Report(position uint64, marks []bus.Mark)
}
