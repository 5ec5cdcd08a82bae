package retention

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// A ForgetRequest asks for what was stored before a time to be deleted for good.
type ForgetRequest struct {
	Before time.Time `json:"before"`
	By     string    `json:"by,omitzero"`
	Reason string    `json:"reason"`
	DryRun bool      `json:"dry_run,omitzero"`
}

// Forgotten says what was forgotten, or in a dry run would be.
type Forgotten struct {
	// Messages is how many records of MESSAGES, up to the sequence Through. Those of live work are among them, and stay.
	Messages  uint64    `json:"messages"`
	Through   uint64    `json:"through"`
	Before    time.Time `json:"before"`
	Artefacts int       `json:"artefacts"` // At most so many bodies, in a dry run.
	DryRun    bool      `json:"dry_run,omitzero"`
	Hold      *Hold     `json:"hold,omitzero"` // In a dry run: it would stop all of this.
}

// Forget deletes old records, and returns once a replica of each service has dropped them too.
func (k *Keeper) Forget(ctx context.Context, request ForgetRequest) (done Forgotten, _ error) {
	if request.DryRun {
		done, err := k.scope(ctx, request)
		if err != nil {
			return done, err
		}
		old, err := artefact.Store{Bus: k.Bus}.NamedOnlyThrough(ctx, done.Through, done.Before, nil)
		done.Artefacts = len(old)
		return done, err
	}
	j, err := k.begin(ctx)
	if err != nil {
		return done, err
	}
	defer j.Release()
	if done, err = k.scope(ctx, request); err == nil && done.Messages > 0 {
		err = j.forget(ctx, events.Forgetting{Before: done.Before, Through: done.Through, By: request.By, Reason: request.Reason})
	}
	if err != nil || j.Base.Name == "" {
		return done, err
	}
	done.Artefacts, err = j.clearAway(ctx)
	return done, err
}

// scope returns what a request covers. A hold refuses all but a dry run.
func (k *Keeper) scope(ctx context.Context, request ForgetRequest) (f Forgotten, _ error) {
	hold, err := k.hold(ctx)
	if err != nil || hold != nil && !request.DryRun {
		return f, cmp.Or(err, hold.refusal())
	}
	end, err1 := k.Bus.Messages.End(ctx)
	oldest, err2 := k.Bus.Messages.Oldest(ctx)
	f.Before, f.DryRun, f.Hold = request.Before, request.DryRun, hold
	if f.Before.After(end.Time) { // Nothing that is stored from now on may fall before it.
		f.Before = end.Time.Add(time.Nanosecond)
	}
	through, err3 := k.Bus.Messages.LastBefore(ctx, f.Before)
	last, err4 := k.Horizon(ctx)
	if last.Through > through { // It was left unfinished, and the rules cannot go back.
		through, f.Before = last.Through, last.Before
	}
	f.Through, f.Messages = through, through+1-oldest
	return f, cmp.Or(err1, err2, err3, err4)
}

func (j *job) forget(ctx context.Context, f events.Forgetting) error {
	if err := j.choosePlace(ctx, ""); err != nil {
		return err
	}
	// Nothing is forgotten before a replay has found that it holds, since that would hide a fault for good.
	newest, err := snapshot.Describe(j.Snapshot)
	if err == nil && newest.Through < f.Through {
		err = j.snapshot(ctx)
	}
	if err != nil {
		return err
	}
	if err := j.Bus.Archive.Verify(ctx, j.Catalogue); err != nil {
		return err
	}
	// Archiving may yet refuse, so it comes before the record that says that this is done.
	if _, err := j.archiveBefore(ctx, ArchiveRequest{Before: f.Before}); err != nil {
		return err
	}
	// This fails if a hold has been placed meanwhile, since that takes the claim.
	if err := j.Confirm(ctx); err != nil {
		return err
	}
	if err := j.mark(ctx, "forgetting", f); err != nil {
		return err
	}
	s, err := j.makeSnapshots(ctx, terms.Horizon{Through: f.Through, Before: f.Before})
	if err != nil {
		return err
	}
	return j.dropRecords(ctx, s)
}

// snapshots are the two that forgetting leaves.
type snapshots struct {
	// The base is the state at the horizon, with only the rows that outlive it or that a
	// later decision read. From there, what is kept can be replayed as it was judged.
	base, newest bus.Snapshot
	at           snapshot.Cut // The base's.
	// spared has the conversations that stay, each from its first request that does.
	spared map[events.Ref]uint64
}

func (j *job) makeSnapshots(ctx context.Context, h terms.Horizon) (s snapshots, _ error) {
	end, err1 := j.now(ctx)
	start, err2 := j.startFor(ctx, j.Catalogue, h.Through)
	if err := cmp.Or(err1, err2); err != nil {
		return s, err
	}
	var (
		cull  terms.Cull
		whole *spooled // The state at the horizon.
		reads map[string]*state.Reads
	)
	defer func() { whole.close() }()
	horizon := replay.Stop{Through: h.Through, Reached: func(_ context.Context, at replay.Reached) (err error) {
		cull, s.at, s.spared = at.State.CullAt(h), withoutLedgers(at.Cut), map[events.Ref]uint64{}
		for _, c := range commitment.ByID(at.State[views.Ingest].Tx, cull.Spared) {
			s.spared[c.Ref] = cmp.Or(s.spared[c.Ref], c.Request)
		}
		whole, err = j.spool(at.State.Lines(cull))
		reads = at.State.Watch()
		return err
	}}
	end.Reached = func(ctx context.Context, at replay.Reached) (err error) {
		at.State.Watch() // What the sweep reads is not to count.
		if s.newest, err = j.writeSwept(ctx, at, cull); err != nil {
			return err
		}
		return snapshot.Temporary(j.Folder.Path(scratchFolder), whole.lines(), func(base snapshot.State) (err error) {
			err = base.Sweep(ctx, cull, func(service, table, key string) bool {
				return reads[service].Has(table, key) || at.State[service].Has(table, key)
			})
			if err == nil {
				s.base, err = j.writeSnapshot(ctx, s.at, base.Lines(cull))
			}
			return err
		})
	}
	return s, j.replay(ctx, j.source, bundle.Plan{Header: everything, Start: start}, horizon, end)
}

// withoutLedgers returns a cut that leaves REFUSALS and LEDGER whole.
func withoutLedgers(c snapshot.Cut) snapshot.Cut {
	for _, seqs := range []map[string]uint64{c.Covered, c.Last} {
		maps.DeleteFunc(seqs, func(stream string, _ uint64) bool { return stream == events.StreamRefusals || stream == proof.Ledger })
	}
	return c
}

// clearAway deletes what the catalogue has forgotten, and returns how many artefacts' bodies that was.
func (j *job) clearAway(ctx context.Context) (artefacts int, _ error) {
	preface, err := snapshot.PrefaceOf(snapshot.Fetch(ctx, j.Bus.Archive, j.Base))
	if err != nil {
		return 0, err
	}
	needed, err := j.needed(ctx)
	if err != nil {
		return 0, err
	}
	if err := cmp.Or(j.Trim(ctx), j.DropCopies(ctx, needed), j.Collect(ctx)); err != nil {
		return 0, err
	}
	if artefacts, err = j.dropArtefacts(ctx, preface.Cull); err != nil {
		return artefacts, err
	}
	for _, service := range []string{views.Ingest, views.Attestor, query.Notary} {
		if err := j.awaitSwept(ctx, service, preface.Cull.Through); err != nil {
			return artefacts, err
		}
	}
	return artefacts, nil
}

// dropArtefacts spares the bodies that any message which is left expects or cites.
func (j *job) dropArtefacts(ctx context.Context, cull terms.Cull) (int, error) {
	store, wanted := artefact.Store{Bus: j.Bus}, map[string]bool{}
	if old, err := store.NamedOnlyThrough(ctx, cull.Through, cull.Before, nil); err != nil || len(old) == 0 {
		return 0, err
	}
	for r, err := range j.Bus.Messages.Read(ctx, ">", 0) {
		var m events.Received
		if err == nil {
			m, err = j.Bus.Received(ctx, r)
		}
		if err != nil {
			return 0, err
		}
		wanted[m.Expect.Artefact], wanted[m.Expect.Creates] = true, true
		for _, a := range m.Artefacts {
			wanted[a.Name] = true
		}
	}
	old, err := store.NamedOnlyThrough(ctx, cull.Through, cull.Before, wanted)
	if err = cmp.Or(err, j.Confirm(ctx)); err != nil {
		return 0, err
	}
	return len(old), store.DeleteBodies(ctx, old, cull.Before)
}

// sweepTime is how long a job waits for a service to drop its rows, which that goes on with anyway.
const sweepTime = 10 * time.Minute

func (j *job) awaitSwept(ctx context.Context, service string, through uint64) error {
	ctx, stop := context.WithTimeout(ctx, sweepTime)
	defer stop()
	for {
		// A question that meets a rebuild goes unanswered, so each gets little time.
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		swept, err := query.Swept(service).Ask(asking, j.Bus, views.None{})
		cancel()
		if err == nil && swept >= through {
			return nil
		}
		if !daemon.Sleep(ctx, 100*time.Millisecond) {
			return fmt.Errorf("the records are deleted, but the %s service has yet to drop its rows: %w", service, ctx.Err())
		}
	}
}
