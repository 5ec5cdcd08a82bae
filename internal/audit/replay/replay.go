// Package replay checks a bundle of the record: that it is what was signed, and
// that every fact in it follows from the messages.
//
// It runs the live services' stages on stores in a temporary folder, so its
// memory does not grow with the record.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state/store"
)

// Options say what to hold a bundle to, and what else to work out from it.
type Options struct {
	// Keys are the trusted public keys. With none, each checkpoint is taken to be
	// from the key that it names, and records need not be signed at all.
	Keys []string
	// Witnessed are checkpoints that were kept elsewhere.
	Witnessed []events.Checkpoint
	// Until asks for the state as of a time.
	Until time.Time
	// Settings asks what trust would be under these and the default policy.
	Settings *events.Settings
	// Each, if set, is given every record as it is read, before anything is known of it.
	Each func(proof.Record)
	// Starts, if set, is called first if the bundle begins after the record does.
	Starts func()
	// Stops are made only in a bundle that can be recomputed.
	Stops []Stop
	// Dir is where its temporary folder goes; "" for the system's.
	Dir string
	// Progress, if set, is called for each record of each step.
	Progress func(step string, records uint64)
}

// The kinds of fault.
const (
	Altered  = "altered"  // A record is not what was signed, or not what its input gives.
	Missing  = "missing"  // A record is gone, or an input lacks its output.
	Forged   = "forged"   // No input gives a record.
	CutOff   = "cut_off"  // A stream is shorter than a checkpoint says.
	Remade   = "remade"   // A checkpoint is of another stream of that name.
	Unsigned = "unsigned" // No trusted key vouches for some records.
	Hidden   = "hidden"   // The bundle closes a record that it claims to select.
)

// A Fault is one way in which the record does not hold.
type Fault struct {
	Kind   string `json:"kind"`
	Stream string `json:"stream,omitzero"`
	Seq    uint64 `json:"seq,omitzero"`
	Detail string `json:"detail"`
}

// A Tally counts inputs, and describes the first.
type Tally struct {
	Count int    `json:"count"`
	First string `json:"first,omitzero"`
}

func (t *Tally) add(describe func() string) {
	t.Count++
	if t.Count == 1 {
		t.First = describe()
	}
}

// A Verification is what a replay found.
type Verification struct {
	// Faults has the first of each stream's tree and the first of each stage.
	Faults []Fault `json:"faults"`

	// BrokenOff says that the last of them left the rest unchecked.
	BrokenOff bool `json:"broken_off,omitzero"`

	Selection bundle.Selection `json:"selection"`
	Key       string           `json:"key,omitzero"` // That signed the newest checkpoint.
	Records   uint64           `json:"records"`
	Through   time.Time        `json:"through,omitzero"` // When the newest record was stored.
	// Midway says that the first messages are closed, so that no fact was recomputed.
	Midway   bool   `json:"midway,omitzero"`
	From     *Start `json:"from,omitzero"`   // The snapshot that it starts from, if any.
	Hashed   uint64 `json:"hashed,omitzero"` // Records that it has only hashes for. No other count has them.
	Signed   uint64 `json:"signed"`
	Closed   uint64 `json:"closed"` // Left out by the selection.
	Redacted Tally  `json:"redacted"`
	// NotSigned says why the system could sign no checkpoint of its newest records.
	NotSigned string `json:"not_signed,omitzero"`

	// Recomputed counts the facts that came out as recorded. The tallies count
	// the inputs whose facts did not, for a reason that is no fault.
	Recomputed uint64 `json:"recomputed"`
	Snapshots  int    `json:"snapshots,omitzero"` // Likewise.
	ByPolicy   Tally  `json:"by_policy"`
	Unseen     Tally  `json:"unseen"`   // They rest on text that is closed or redacted.
	Unjudged   Tally  `json:"unjudged"` // A stage had yet to reach them.
	// OlderRules is always empty, since each record is recomputed under the rules of
	// its time. It stays for the programs that read it.
	OlderRules Tally `json:"older_rules"`

	State  *report.Report `json:"state,omitzero"`
	WhatIf []Change       `json:"what_if,omitempty"`
}

// A Change is an agent's trust as recorded, and under other settings.
type Change struct {
	Recorded trust.Score `json:"recorded"`
	WhatIf   trust.Score `json:"what_if"`
}

// A run is one replay.
type run struct {
	Options
	Verification
	dir    string
	stores []*store.DB
	txs    []*store.Scratch
	index  *store.Scratch
	spools *spoolSet
	// recorded follows the record, and other is for other settings.
	recorded, other snapshot.State
	start, check    *carried
	salt            []byte
	versions        map[string]bus.Versions // By stream.
	// blindToArtefacts says that some names in the artefact store are closed.
	blindToArtefacts bool
	clock            time.Time // When the last message that is replayed was stored.
}

// Run replays a bundle. It returns an error only if the bundle cannot be read.
func Run(ctx context.Context, in io.Reader, o Options) (_ Verification, err error) {
	r := &run{Options: o, versions: map[string]bus.Versions{}}
	if r.Progress == nil {
		r.Progress = func(string, uint64) {}
	}
	if r.dir, err = os.MkdirTemp(o.Dir, "keepword-replay-"); err != nil {
		return Verification{}, err
	}
	r.spools = &spoolSet{dir: r.dir, byName: map[string]*spool{}}
	defer func() { err = errors.Join(err, r.close()) }()
	if r.index, err = r.open("spool"); err != nil {
		return Verification{}, err
	}
	if r.recorded, err = r.openState("recorded", views.Services...); err == nil && o.Settings != nil {
		r.other, err = r.openState("other", views.Ingest, views.Attestor)
	}
	if err == nil {
		err = r.load(ctx, in)
	}
	switch {
	case errors.Is(err, errBrokenOff):
		return r.Verification, nil
	case err != nil:
		return Verification{}, err
	case (!o.Until.IsZero() || o.Settings != nil) && (r.Midway || r.start != nil && r.start.Part && r.start.Through > 0):
		return r.Verification, errors.New("this bundle leaves out what came before its start, so no state can be worked out from it")
	case !o.Until.IsZero() && o.Until.Before(r.begins().Time):
		return r.Verification, fmt.Errorf("the record begins after %s, so it has no state for before then", report.When(r.begins().Time))
	case r.Midway:
		r.checkMessages() // The rules cannot start in the middle.
		return r.Verification, nil
	}
	recorded, err := r.recompute(ctx)
	if err == nil && !o.Until.IsZero() {
		r.State = new(report.Report)
		*r.State, err = report.Gather(ctx, recorded, report.Whole)
	}
	if err == nil && o.Settings != nil {
		r.WhatIf, err = r.whatIf(ctx, recorded)
	}
	return r.Verification, err
}

// open returns a Tx on a new, empty store.
func (r *run) open(name string) (*store.Scratch, error) {
	db, err := store.Open(filepath.Join(r.dir, name), zerolog.Nop())
	if err != nil {
		return nil, err
	}
	tx := db.BeginScratch()
	r.stores, r.txs = append(r.stores, db), append(r.txs, tx)
	return tx, nil
}

// openState returns a new, empty store for each of some services.
func (r *run) openState(name string, services ...string) (s snapshot.State, err error) {
	s = snapshot.State{}
	for _, service := range services {
		if s[service], err = r.open(name + "-" + service); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func statesOf(s snapshot.State) pipeline.States {
	states := pipeline.States{}
	for service, tx := range s {
		states[service] = tx.Tx
	}
	return states
}

// errBrokenOff ends a replay at a fault that leaves nothing more to check.
var errBrokenOff = errors.New("the replay was broken off")

func (r *run) breakOff(kind, detail string) error {
	r.Faults, r.BrokenOff = append(r.Faults, Fault{Kind: kind, Detail: detail}), true
	return errBrokenOff
}

func (r *run) close() (err error) {
	if r.check != nil && r.check.file != nil {
		err = r.check.file.Close()
	}
	for i, db := range r.stores {
		err = errors.Join(err, r.txs[i].Close(), db.Close())
	}
	return errors.Join(err, r.spools.close(), os.RemoveAll(r.dir))
}

// flushIfLarge saves a Tx that has grown, and fails once ctx is done.
func flushIfLarge(ctx context.Context, tx *store.Scratch) error {
	if tx.Unsaved() < store.MaxRows/2 {
		return nil
	}
	return cmp.Or(ctx.Err(), tx.Commit())
}
