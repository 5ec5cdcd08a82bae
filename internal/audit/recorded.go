package audit

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/memstore"
)

// Recorded checks a bundle, and returns the state that its open facts give. It judges
// nothing anew, since a week's verdicts rest on what came before it.
func Recorded(ctx context.Context, in io.Reader, keys []string, o Options) (State, replay.Verification, error) {
	r := &recorded{stores: newStores(), texts: newTexts(o.Texts || o.Runs), requests: map[uint64]uint64{}}
	r.texts.missing = "[not in the bundle]"
	v, err := replay.Run(ctx, in, replay.Options{Keys: keys, Each: r.take, Starts: func() { r.partial = true }})
	clock := r.clock
	if until := v.Selection.Until; !until.IsZero() && until.Before(clock) {
		clock = until // Ticks are open outside the window too.
	}
	return State{Reader: r.stores.reader(clock, r.texts)}, v, cmp.Or(err, r.err)
}

// recorded applies a bundle's facts. No timer fires and nothing is decided, so one partition serves for all.
type recorded struct {
	stores   stores
	texts    texts
	versions bus.Versions
	// requests has, for one that was made before the bundle's window, the first of its commitments that is known.
	requests map[uint64]uint64
	partial  bool // Its selection closes some messages.
	clock    time.Time
	err      error
}

func (r *recorded) take(leaf proof.Record) {
	var f events.Fact
	r.partial = r.partial || leaf.Stream == events.StreamMessages && !leaf.IsOpen() && !leaf.Private
	if leaf.IsOpen() && leaf.Stream == events.StreamMessages {
		r.takeMessage(leaf)
	} else if leaf.IsOpen() {
		f, _ = bundle.Stored(leaf).Fact() // The replay names one that cannot be read.
	}
	var store memstore.Tx
	switch leaf.Stream {
	case proof.Commitments:
		if store = r.stores[views.Ingest]; f.Body != nil {
			r.track(store.Tx, f)
		}
	case proof.Attestations:
		if store = r.stores[views.Attestor]; f.Body != nil && judge.Fits(store.Tx, f) {
			judge.Apply(store.Tx, 0, f)
			if a, ok := f.Body.(events.Attestation); ok {
				r.meet(a.Agent)
			}
		}
	case proof.Ledger:
		if store = r.stores[views.Verifier]; f.Body != nil {
			ledger.Apply(store.Tx, 0, f)
		} else if leaf.Link != nil && !r.partial {
			ledger.Erase(store.Tx, *leaf.Link)
		}
	default:
		return
	}
	r.err = cmp.Or(r.err, store.FlushIfLarge())
}

func (r *recorded) takeMessage(leaf proof.Record) {
	r.clock = leaf.Time
	m, f, _ := bundle.Stored(leaf).Decode(r.versions.Latest())
	if m != nil {
		r.texts.keep(m, leaf.Seq, leaf.Time)
	}
	switch body := f.Body.(type) {
	case events.Upgrade:
		r.versions = r.versions.With(leaf.Seq, body)
	case events.CheckOutput:
		r.texts.outputs[leaf.Seq] = body.Text
	}
}

// track applies a fact of the tracker's, which may be about a commitment that opened before the window.
func (r *recorded) track(tx *state.Tx, f events.Fact) {
	switch body := f.Body.(type) {
	case events.Transition:
		_, known := commitment.Get(tx, body.ID)
		if !known && body.State != events.StateOpen {
			r.introduce(tx, f, body.Commitment)
		}
		r.meet(body.Requester)
		r.meet(body.Obligor)
		body.Commitment = r.renumbered(body.Commitment)
		f.Body = body
	case events.Review:
		body.Commitment = r.renumbered(body.Commitment)
		f.Body = body
	case events.Grant:
		if body.Role == events.RoleAgent {
			r.meet(body.Name)
		}
	case events.Finding:
		if _, known := commitment.Get(tx, body.Commitment); !known {
			listing.Apply(tx, f)
			return
		}
	}
	commitment.Apply(tx, 0, f)
}

// introduce opens a commitment from what a later fact says of it. It stands for its request.
func (r *recorded) introduce(tx *state.Tx, later events.Fact, c events.Commitment) {
	r.requests[c.Request] = c.ID
	c = r.renumbered(c)
	c.State, c.Previous, c.Acknowledged, c.Closed = events.StateOpen, 0, 0, 0
	opening := events.Fact{Cause: later.Cause, Time: c.Opened, Body: events.Transition{Commitment: c, Word: c.Kind, Agent: c.Requester}}
	opening.Cause.Seq = c.ID
	commitment.Apply(tx, 0, opening)
}

// meet keeps an agent from being said never to have spoken, where the bundle cannot show that.
func (r *recorded) meet(agent string) {
	if r.partial && agent != "" {
		listing.PresumeSpoken(r.stores[views.Ingest].Tx, agent)
	}
}

func (r *recorded) renumbered(c events.Commitment) events.Commitment {
	c.Request, c.Parent = cmp.Or(r.requests[c.Request], c.Request), cmp.Or(r.requests[c.Parent], c.Parent)
	return c
}
