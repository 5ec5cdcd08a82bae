package retention

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

// An ExportRequest asks for a bundle.
type ExportRequest struct {
	bundle.Header
	Newest       events.Checkpoint
	FromSnapshot bool // Only what came after the newest.
}

// Export calls write with the plan of a bundle, which is good until that returns.
func (k *Keeper) Export(ctx context.Context, source bundle.LeafReader, request ExportRequest, write func(bundle.Plan)) (err error) {
	c, err := k.Bus.Archive.Catalogue(ctx)
	if err != nil {
		return err
	}
	plan := bundle.Plan{Header: request.Header, Cover: k.cover, Brief: request.FromSnapshot}
	switch isWindow := !request.Since.IsZero() && request.Unsigned == ""; {
	case request.FromSnapshot && c.Snapshot.Name == "":
		return bus.Errorf(http.StatusNotFound, "there is no snapshot to start from; `keepword archive` makes one")
	case request.FromSnapshot:
		plan.Start, err = k.stateOf(ctx, c.Snapshot)
	case isWindow || c.Base.Name != "" && (request.Channel != "" || !request.Since.IsZero()):
		return k.exportPart(ctx, source, c, plan, write)
	default:
		plan.Start, err = k.stateOf(ctx, c.Base)
		if err == nil && request.Selection == everything.Selection {
			plan.Check, err = k.stateOf(ctx, c.Snapshot)
		}
	}
	for _, s := range []*bundle.State{plan.Start, plan.Check} {
		// Trust does not run backwards, so whoever has only today's key needs its word too.
		if err == nil && s != nil && request.Unsigned == "" && isFormerKey(s.Statement.Key, request.Newest) {
			s.Signed, err = k.signSnapshot(ctx, s.Header)
		}
	}
	if err == nil {
		write(plan)
	}
	return err
}

// isFormerKey reports whether a key has handed over to that of a checkpoint.
func isFormerKey(key string, c events.Checkpoint) bool {
	_, err := proof.Open(c, key)
	return err == nil && key != c.Key
}

// exportPart gives a bundle only the rows that a replay of it reads, by trying that out.
func (k *Keeper) exportPart(ctx context.Context, source bundle.LeafReader, c *bus.Catalogue, plan bundle.Plan, write func(bundle.Plan)) error {
	header, whole, err := k.stateAtStart(ctx, source, c, plan.Selection)
	if err != nil {
		return err
	}
	defer whole.close()
	if plan.Start, err = k.signPart(ctx, header, whole); err != nil {
		return err
	}
	var reads map[string]*state.Reads
	watch := replay.Stop{Through: header.Through, Reached: func(_ context.Context, at replay.Reached) error {
		reads = at.State.Watch()
		return nil
	}}
	if err := k.replay(ctx, source, plan, watch); err != nil {
		return err
	}
	part, err := k.spool(func(yield func(snapshot.Line, error) bool) {
		for line, err := range whole.lines() {
			if r := line.Row; (r == nil || reads[r.Service].Has(r.Table, r.Key)) && !yield(line, err) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	defer part.close()
	if plan.Start, err = k.signPart(ctx, header, part); err == nil {
		write(plan)
	}
	return err
}

func (k *Keeper) signPart(ctx context.Context, h snapshot.Header, part *spooled) (*bundle.State, error) {
	h.Part, h.SHA256 = true, part.digest
	signed, err := k.signSnapshot(ctx, h)
	return &bundle.State{Signed: signed, Lines: part.lines()}, err
}

// stateAtStart returns the state at the start of a selection, and where that and its end are.
func (k *Keeper) stateAtStart(ctx context.Context, source bundle.LeafReader, c *bus.Catalogue, s bundle.Selection) (h snapshot.Header, whole *spooled, _ error) {
	first, err := k.stopBefore(ctx, s.Since)
	if err != nil {
		return h, nil, err
	}
	first.Reached = func(_ context.Context, at replay.Reached) (err error) {
		if s.Channel != "" {
			commitment.StopTimersOutside(at.State[views.Ingest].Tx, s.Channel, bus.PartitionOf)
		}
		h.Cut = at.Cut
		whole, err = k.spool(at.State.Lines(terms.Cull{Horizon: at.Cull.Horizon}))
		return err
	}
	stops := []replay.Stop{first}
	if !s.Until.IsZero() {
		last, err := k.stopBefore(ctx, s.Until)
		if err != nil {
			return h, nil, err
		}
		last.Through, last.Reached = max(last.Through, first.Through), func(_ context.Context, at replay.Reached) error {
			h.End = &at.Cut
			return nil
		}
		stops = append(stops, last)
	}
	start, err := k.startFor(ctx, c, first.Through)
	if err == nil {
		err = k.replay(ctx, source, bundle.Plan{Header: everything, Start: start}, stops...)
	}
	if err != nil {
		whole.close()
	}
	return h, whole, err
}

func (k *Keeper) stopBefore(ctx context.Context, t time.Time) (replay.Stop, error) {
	through, err1 := k.Bus.Messages.LastBefore(ctx, t)
	refusals, err2 := k.Bus.Refusals.LastBefore(ctx, t)
	return replay.Stop{Through: through, Refusals: refusals}, cmp.Or(err1, err2)
}
