package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/ahead"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
)

// What the index holds, beside the spools of records.
var (
	signed    = state.Named[proof.Head]("signed") // By stream, size and root.
	closed    = state.Named[proof.Envelope]("closed")
	firstSaid = state.Named[uint64]("replay.first") // Each channel's first accepted message, closed or not.
	artefacts = state.Named[artefact]("replay.artefact")
	furthest  = state.Named[uint64]("furthest") // The last input with an output, by subject.
)

type artefact struct {
	Seq    uint64
	SHA256 string
}

// load spools a bundle, and holds its records to its checkpoints.
func (r *run) load(ctx context.Context, in io.Reader) error {
	trees := map[string]*tree{}
	for _, stream := range proof.Streams {
		trees[stream] = &tree{run: r, stream: stream}
	}
	var untrusted error // Why the newest checkpoint is not trusted.
	for line, err := range ahead.Of(withTransitions(bundle.Read(in)), (*line).size) {
		switch {
		case err != nil:
		case line.Header != nil:
			r.Selection, r.NotSigned = line.Header.Selection, line.Header.Unsigned
			for _, c := range r.Witnessed {
				if err = r.addCheckpoint(c, trees); err != nil {
					return fmt.Errorf("the witnessed checkpoint: %w", err)
				}
			}
		case line.Checkpoint != nil && r.Records+r.Hashed == 0:
			r.Key, untrusted = line.Checkpoint.Key, r.addCheckpoint(*line.Checkpoint, trees)
			if untrusted != nil && !errors.Is(untrusted, proof.ErrOtherKey) {
				r.fault(Fault{Kind: Altered, Detail: "a checkpoint is damaged: " + untrusted.Error()})
			}
		case line.Snapshot != nil && r.Records+r.Hashed == 0:
			err = r.beginSnapshot(*line.Snapshot)
		case line.State != nil:
			err = r.addState(*line.State)
		case line.Hashes != nil && trees[line.Hashes.Stream] != nil && line.Hashes.WellFormed():
			trees[line.Hashes.Stream].addHashes(line.Hashes.Subtree)
		case line.Unreadable != nil:
			err = r.noteUnreadable(*line.Unreadable)
		case line.Record != nil && trees[line.Record.Stream] != nil && line.Record.WellFormed():
			line.Record.Time = line.Record.Time.UTC()
			trees[line.Record.Stream].add(*line.Record)
			r.addRecord(*line.Record)
			r.spool(line.spooled())
			err = r.noteControl(*line.Record)
		case !line.End:
			err = errOutOfPlace
		}
		if err = cmp.Or(err, flushIfLarge(ctx, r.index)); err != nil {
			return err
		}
	}
	for _, stream := range proof.Streams {
		trees[stream].finish()
	}
	if err := cmp.Or(r.endSnapshots(trees[events.StreamMessages].id), r.checkWitnessed(trees)); err != nil {
		return err
	}
	switch {
	case untrusted != nil:
		r.Faults = append(r.Faults, Fault{Kind: Unsigned, Detail: "the newest checkpoint cannot be trusted: " + untrusted.Error()})
	case len(r.Keys) > 0 && r.Key == "":
		r.Faults = append(r.Faults, Fault{Kind: Unsigned, Detail: "the bundle has no checkpoint"})
	case len(r.Keys) > 0 && r.Signed < r.Records && len(r.Faults) == 0:
		r.Faults = append(r.Faults, Fault{Kind: Unsigned, Detail: fmt.Sprintf("no checkpoint covers %d of the records", r.Records-r.Signed)})
	}
	r.checkClosed()
	return cmp.Or(r.spools.flush(), r.index.Commit())
}

func (r *run) noteUnreadable(u bundle.Unreadable) error {
	switch {
	case u.Missing:
		return r.breakOff(Missing, u.Detail)
	case u.Damaged:
		return r.breakOff(Altered, u.Detail)
	}
	return errors.New(u.Detail)
}

// checkWitnessed fails if the bundle cannot be held to a checkpoint that was kept elsewhere.
func (r *run) checkWitnessed(trees map[string]*tree) error {
	for _, c := range r.Witnessed {
		for stream, size := range proof.Sizes(c) {
			if slices.Contains(trees[stream].passedOver, int64(size)) && len(r.Faults) == 0 {
				return fmt.Errorf("the witnessed checkpoint ends among records of %s that the bundle has only hashes for, so nothing was held to it; `keepword witness` can do that", stream)
			}
		}
	}
	return nil
}

func (r *run) addCheckpoint(c events.Checkpoint, trees map[string]*tree) error {
	keys := r.Keys
	if len(keys) == 0 {
		keys = []string{c.Key}
	}
	heads, err := proof.Open(c, keys...)
	for _, stream := range proof.Streams {
		if head, ok := heads[stream]; ok {
			trees[stream].expect(head)
		} else if err == nil {
			err = errors.New("it leaves a stream out")
		}
	}
	return err
}

func (r *run) addRecord(leaf proof.Record) {
	tx := r.index.Tx
	r.Records++
	r.Progress("reading", r.Records)
	if r.Each != nil {
		r.Each(leaf)
	}
	switch {
	case leaf.IsOpen() && leaf.Stream == events.StreamMessages: // It is checked when it is decoded for the tracker.
	case leaf.IsOpen():
		r.checkEnvelope(leaf, bundle.EnvelopeOf(leaf.Stream, bundle.Stored(leaf), r.versions[leaf.Stream].Latest()))
	case r.Selection.Opens(leaf.Envelope):
		closed.Put(tx, state.Key(leaf.Stream, state.Num(leaf.Seq)), leaf.Envelope) // Its redaction may come later.
	default:
		r.Closed++
		r.Midway = r.Midway || r.start == nil && leaf.Time.Before(r.Selection.Since) && leaf.Stream == events.StreamMessages
	}
	if leaf.Time.After(r.Through) {
		r.Through = leaf.Time
	}
	if leaf.Stream == proof.Commitments && (leaf.Kind == "accepted" || leaf.Kind == "transition") && !firstSaid.Has(tx, leaf.Channel) {
		firstSaid.Put(tx, leaf.Channel, leaf.Input)
	}
}

// spool files a record with the inputs of each stage that reads it, and with the outputs of its partition.
func (r *run) spool(leaf record) {
	for _, s := range pipeline.Stages {
		if s.In == leaf.Stream && s.Reads.Has(factPrefix+leaf.Kind) {
			r.inputSpool(s, leaf).add(&leaf)
		}
	}
	if leaf.Stream != events.StreamMessages && (leaf.Stream != events.StreamRefusals || strings.Contains(leaf.Subject, ".refusals.relay.")) {
		key := partitionKey(leaf.Stream, partitionOf(leaf))
		r.spools.named(key).add(&leaf)
		furthest.Update(r.index.Tx, key, func(input uint64) uint64 { return max(input, leaf.Input) })
	}
}

// checkEnvelope holds an open record's envelope to the one that its text gives.
func (r *run) checkEnvelope(leaf proof.Record, e proof.Envelope) {
	if e != leaf.Envelope && !reflect.DeepEqual(e, leaf.Envelope) {
		r.fault(Fault{Altered, leaf.Stream, leaf.Seq, fmt.Sprintf("record %d of %s is not what its envelope says", leaf.Seq, leaf.Stream)})
	}
}

// noteControl fails for a bundle whose rules are beyond this release.
func (r *run) noteControl(leaf proof.Record) error {
	if leaf.Stream == events.StreamMessages && leaf.Kind == "artefact" && !leaf.IsOpen() {
		r.blindToArtefacts = true
	}
	if !leaf.IsOpen() || !slices.Contains([]string{"artefact", "redaction", "ledger.salt", "upgrade"}, leaf.Kind) {
		return nil
	}
	f, err := bundle.Stored(leaf).Fact()
	if errors.Is(err, bus.ErrTooOld) {
		return err
	}
	switch body := f.Body.(type) {
	case events.Upgrade:
		r.versions[leaf.Stream] = r.versions[leaf.Stream].With(leaf.Seq, body)
	case events.StoredArtefact:
		if leaf.Stream == events.StreamMessages {
			artefacts.Put(r.index.Tx, body.Name, artefact{leaf.Seq, body.SHA256})
		}
	case events.Redaction:
		if leaf.Stream == events.StreamMessages {
			redactions.Put(r.index.Tx, state.Key(body.Stream, state.Num(body.Seq)), struct{}{})
			r.Redacted.add(func() string {
				return fmt.Sprintf("record %d of %s, by %s: %s", body.Seq, body.Stream, body.By, body.Reason)
			})
		}
	case events.Salt:
		if leaf.Stream == events.StreamRefusals && leaf.Seq == 1 {
			r.salt = body.Salt
		}
	}
	return nil
}

var redactions = state.Named[struct{}]("redaction") // By the erased record's stream and sequence.

// checkClosed finds a record that is selected and closed, and not redacted.
func (r *run) checkClosed() {
	for key, e := range closed.Scan(r.index.Tx, state.Range{}) {
		if !redactions.Has(r.index.Tx, key) {
			r.fault(Fault{Hidden, e.Stream, e.Seq, fmt.Sprintf("the bundle claims to select record %d of %s (%s), but hides its text", e.Seq, e.Stream, e.Kind)})
			return
		}
	}
}

// fault keeps f, unless its stream has one of that kind.
func (r *run) fault(f Fault) {
	if !slices.ContainsFunc(r.Faults, func(g Fault) bool { return g.Kind == f.Kind && g.Stream == f.Stream }) {
		r.Faults = append(r.Faults, f)
	}
}
