package retention

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/service/query"
)

// A snapshot is the state that a replay comes to, and not a copy of some replica's store. So
// it is signed only if the record holds, and any later replay must come to the same.

// scratchFolder, in the data folder, has the temporary stores of those replays.
const scratchFolder = "replaying"

// replay replays a bundle as it is written.
func (k *Keeper) replay(ctx context.Context, source bundle.LeafReader, plan bundle.Plan, stops ...replay.Stop) error {
	dir := k.Folder.Path(scratchFolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	plan.Packed, plan.Brief, plan.Cover = true, plan.Start != nil, k.cover
	in, out := io.Pipe()
	defer in.Close()
	go func() { out.CloseWithError(source.Write(ctx, out, plan)) }()
	v, err := replay.Run(ctx, in, replay.Options{Stops: stops, Dir: dir})
	if v.BrokenOff {
		return refusal("%s", v.Faults[len(v.Faults)-1].Detail)
	}
	return err
}

// startFor returns the archive's last snapshot that is not past a sequence of MESSAGES, or nil.
func (k *Keeper) startFor(ctx context.Context, c *bus.Catalogue, through uint64) (*bundle.State, error) {
	newest, err := k.stateOf(ctx, c.Snapshot)
	if err != nil || newest != nil && newest.Through <= through {
		return newest, err
	}
	return k.stateOf(ctx, c.Base)
}

// stateOf returns a snapshot of the archive for a bundle, or nil if there is none.
func (k *Keeper) stateOf(ctx context.Context, stored bus.Snapshot) (*bundle.State, error) {
	signed, err := snapshot.Describe(stored)
	if err != nil || stored.Name == "" {
		return nil, err
	}
	return &bundle.State{Signed: signed, Lines: snapshot.Fetch(ctx, k.Bus.Archive, stored)}, nil
}

// checkHolds fails unless the record has held up to a stop, and every stage has come that far.
func checkHolds(at replay.Reached) error {
	if faults := at.SoFar.Faults; len(faults) > 0 {
		return refusal("the record does not hold, so no snapshot was signed and nothing was deleted: %s", faults[0].Detail)
	}
	if late := at.SoFar.Unjudged; late.Count > 0 {
		return refusal("no snapshot was signed, since a stage has yet to judge %s", late.First)
	}
	return nil
}

// now returns a stop at the streams' ends.
func (j *job) now(ctx context.Context) (replay.Stop, error) {
	refusals, err1 := j.Bus.Refusals.End(ctx)
	messages, err2 := j.Bus.Messages.End(ctx)
	_, err3 := j.sign(ctx)
	return replay.Stop{Through: messages.Seq, Refusals: refusals.Seq}, cmp.Or(err1, err2, err3)
}

// snapshot makes one of the state as it is now, unless the newest is of that.
func (j *job) snapshot(ctx context.Context) error {
	stop, err := j.now(ctx)
	if err != nil {
		return err
	}
	start, err := j.startFor(ctx, j.Catalogue, stop.Through)
	if err != nil || start != nil && start.Through == stop.Through {
		return err
	}
	stop.Reached = func(ctx context.Context, at replay.Reached) error {
		stored, err := j.writeSwept(ctx, at, at.Cull)
		if err != nil {
			return err
		}
		return j.Commit(ctx, bus.Change{Snapshot: stored})
	}
	return j.replay(ctx, j.source, bundle.Plan{Header: everything, Start: start}, stop)
}

var everything = bundle.Header{Selection: bundle.Selection{Full: true}}

// writeSwept writes the state at a stop, less what a cull drops, if the record holds that far.
func (j *job) writeSwept(ctx context.Context, at replay.Reached, cull terms.Cull) (none bus.Snapshot, _ error) {
	if err := checkHolds(at); err != nil {
		return none, err
	}
	if err := at.State.Sweep(ctx, cull, nil); err != nil {
		return none, err
	}
	return j.writeSnapshot(ctx, at.Cut, at.State.Lines(cull))
}

func (j *job) writeSnapshot(ctx context.Context, at snapshot.Cut, lines snapshot.Lines) (stored bus.Snapshot, err error) {
	stored.File, err = j.Write(ctx, fmt.Sprintf("%s-%d.snapshot", events.StreamMessages, at.Through), func(out io.Writer) error {
		w := snapshot.NewWriter(out)
		if err := w.WriteAll(lines); err != nil {
			return err
		}
		signed, err := j.signSnapshot(ctx, snapshot.Header{Cut: at, SHA256: w.String()})
		if err != nil {
			return err
		}
		stored.Signed, err = json.Marshal(signed.Statement)
		return cmp.Or(err, w.Write(snapshot.Line{Signed: &signed.Statement}), w.Close())
	})
	return stored, err
}

func (k *Keeper) signSnapshot(ctx context.Context, h snapshot.Header) (signed snapshot.Signed, _ error) {
	h.Format, h.Log = snapshot.Format, k.Bus.Messages.ID
	text, err := json.Marshal(h, json.Deterministic(true))
	if err == nil {
		signed.Statement, err = query.SignStatement.Ask(ctx, k.Bus, text)
	}
	signed.Header = h
	return signed, err
}

// A spooled snapshot is one in a temporary file, for the maker to close.
type spooled struct {
	bus.Spool
	digest string
}

func (k *Keeper) spool(lines snapshot.Lines) (*spooled, error) {
	file, err := k.Bus.Archive.Spool()
	if err != nil {
		return nil, err
	}
	w := snapshot.NewWriter(file)
	if err := cmp.Or(w.WriteAll(lines), w.Close()); err != nil {
		_ = file.Close() // It is of no use either way.
		return nil, err
	}
	return &spooled{file, w.String()}, nil
}

func (s *spooled) lines() snapshot.Lines {
	return snapshot.Read(io.NewSectionReader(s, 0, 1<<62), s.digest)
}

func (s *spooled) close() {
	if s != nil {
		_ = s.Close() // Nothing in it is wanted any more.
	}
}
