package audit

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state/memstore"
)

// attestorBatch is how many of the tracker's facts are handed over at once.
const attestorBatch = 512

// An attestor runs that stage behind the tracker, on another core. Only a DONE with checks
// needs the record as it then stands, and for that the tracker waits.
type attestor struct {
	record *record
	local  pipeline.Local // For the goroutine of the batch in hand, if there is one.

	waiting, inHand []dossier
	judged          chan error // Gives the outcome of inHand; nil once that is known.
}

func newAttestor(store memstore.Tx, r *record) *attestor {
	return &attestor{record: r, local: pipeline.Local{
		States: pipeline.States{views.Attestor: store.Tx},
		Passed: func(*pipeline.Stage, events.Fact) error { return store.FlushIfLarge() },
	}}
}

// take is given each of the tracker's facts as soon as it is applied, with its transition or a zero one.
// It may be spared those of work that is still owed.
func (a *attestor) take(ctx context.Context, f events.Fact, t *events.Transition) error {
	if judge.HasChecks(t) {
		if err := a.catchUp(ctx); err != nil {
			return err
		}
		return a.judge(ctx, f, a.record)
	}
	d := dossier{fact: f}
	if t.HasSubtasks {
		d.subtasks.Rows = a.record.subtasks[t.Request]
	}
	if a.waiting = append(a.waiting, d); len(a.waiting) < attestorBatch {
		return nil
	}
	if err := a.await(); err != nil {
		return err
	}
	batch, judged := a.waiting, make(chan error, 1)
	a.waiting, a.inHand, a.judged = a.inHand[:0], batch, judged
	go func() { judged <- a.judgeAll(ctx, batch) }()
	return nil
}

// catchUp returns once every fact that was taken is judged.
func (a *attestor) catchUp(ctx context.Context) error {
	err := a.await()
	if err == nil {
		err = a.judgeAll(ctx, a.waiting)
	}
	a.waiting = a.waiting[:0]
	return err
}

func (a *attestor) await() (err error) {
	if a.judged != nil {
		err, a.judged = <-a.judged, nil
	}
	return err
}

func (a *attestor) judgeAll(ctx context.Context, batch []dossier) error {
	for i := range batch {
		if err := a.judge(ctx, batch[i].fact, &batch[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *attestor) judge(ctx context.Context, f events.Fact, past pipeline.Record) error {
	a.local.Record = past
	return a.local.Feed(ctx, pipeline.Attestor, pipeline.Input{Time: f.Time, Fact: f})
}

// A dossier is a fact with all of the record that judging it takes. It implements [pipeline.Record].
type dossier struct {
	fact     events.Fact
	subtasks listing.Page[commitment.Subtask]
}

var errNotInDossier = errors.New("the attestor asked about the past for a fact that has no checks")

func (d *dossier) Subtasks(context.Context, commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	return d.subtasks, nil
}

func (*dossier) Message(context.Context, uint64) (events.Message, error) {
	return events.Message{}, errNotInDossier
}

func (*dossier) History(context.Context, commitment.Past) (none listing.Page[attest.Commitment], _ error) {
	return none, errNotInDossier
}

func (*dossier) LastCall(context.Context, commitment.CallQuery) (none attest.Call, _ error) {
	return none, errNotInDossier
}

func (*dossier) Artefact(context.Context, string, uint64) (string, error) { return "", errNotInDossier }
func (*dossier) HadMessage(context.Context, string, uint64) (bool, error) {
	return false, errNotInDossier
}
func (*dossier) EntryID(context.Context, uint64) (string, error) { return "", errNotInDossier }
