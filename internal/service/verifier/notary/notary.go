// Package notary keeps a Merkle tree of each stream, signs checkpoints of them,
// and makes proofs. It is part of the verifier, with a store of its own, and
// works behind the pipeline rather than in its way.
package notary

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/semaphore"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	// interval is how long a record may go unsigned if nobody asks.
	interval = 10 * time.Second
	// Between checkpoints the trees are looked at this often, and grown if they
	// are this far behind. That way a checkpoint never has much to wait for.
	lookEvery = 500 * time.Millisecond
	farBehind = 2000
	// leavesAtOnce keeps a commit within what the store takes.
	leavesAtOnce = 20000
)

var (
	streamIDs = state.Named[string]("stream") // What each tree was built from.
	// These find the records of a receipt: the transitions and judgements of a
	// conversation, and by its place from 1 the sequence of an agent's entry.
	mentions = state.NewSeries[struct{}]("mention", func(c conversation) string { return state.Key(c.stream, listing.RefKey(c.Ref)) })
	entries  = state.NewSeries[uint64]("entry.place", state.Name[string])
)

type conversation struct {
	stream string
	events.Ref
}

type notary struct {
	daemon.Env
	db *store.DB
	// turn is held by the one goroutine that may grow the trees and sign.
	turn *semaphore.Weighted
	// objection is what kept the last timed checkpoint from being signed, if the record did.
	objection atomic.Pointer[bus.StatusError]
}

// Run runs the notary until ctx is done.
func Run(ctx context.Context, env daemon.Env) error {
	if _, err := LoadKeys(env.Folder); err != nil && !errors.Is(err, errNoKey) {
		return err
	}
	return env.Serve(ctx, query.Notary, func(db *store.DB, server *bus.Server) []daemon.Task {
		n := &notary{Env: env, db: db, turn: semaphore.NewWeighted(1)}
		query.Sign.Answer(server, func(ctx context.Context, _ views.None) (events.Checkpoint, error) { return n.checkpoint(ctx) })
		query.Consistency.Answer(server, n.consistency)
		query.Prove.Answer(server, n.prove)
		query.Cover.Answer(server, n.cover)
		query.SignStatement.Answer(server, n.state)
		query.Swept(query.Notary).Answer(server, n.swept)
		query.NotSigning.Answer(server, n.notSigning)
		return []daemon.Task{n.run}
	})
}

func (n *notary) notSigning(context.Context, views.None) (why string, _ error) {
	if objection := n.objection.Load(); objection != nil {
		why = objection.Error()
	}
	return why, nil
}

// run signs now and then. A fault that stops it from signing leaves the other
// services running, so that the operator can look into it.
func (n *notary) run(ctx context.Context) error {
	var (
		signed, grown uint64 // How many records there were in all, the last time that each was done.
		due           time.Time
		fault         error
	)
	for look := time.Tick(lookEvery); ; {
		switch stored := n.stored(ctx); {
		case n.isOutdated(ctx):
			return store.ErrRebuild
		case time.Now().After(due) && (stored != signed || stored == 0 || fault != nil):
			_, err := n.checkpoint(ctx)
			if err != nil && ctx.Err() == nil && (fault == nil || err.Error() != fault.Error()) {
				n.Log.Warn().Err(err).Msg("no checkpoint was signed")
			}
			objection, _ := errors.AsType[*bus.StatusError](err)
			n.objection.Store(objection)
			signed, grown, due, fault = stored, stored, time.Now().Add(interval), err
		case stored >= grown+farBehind && fault == nil:
			_ = n.growThen(ctx, atHand, func() error { return nil }) // The next checkpoint will meet any fault again.
			grown = stored
		}
		select {
		case <-ctx.Done():
			return nil
		case <-look:
		}
	}
}

// stored returns how many records the streams have in all, or 0 if it cannot
// tell. It reads none, so an idle server can drop them from memory.
func (n *notary) stored(ctx context.Context) (records uint64) {
	for _, stream := range proof.Streams {
		end, err := n.Bus.Stream(stream).End(ctx)
		if err != nil {
			return 0
		}
		records += end.Seq
	}
	return records
}

// conflict returns the error of a record that must not be signed.
func conflict(format string, args ...any) error {
	return bus.Errorf(http.StatusConflict, format, args...)
}

// exclusively grows the trees to what is stored, and then calls use.
func (n *notary) exclusively(ctx context.Context, use func() error) error {
	return n.growThen(ctx, whole, use)
}

// A reach says how far the trees are to grow.
type reach int

const (
	whole  reach = iota
	atHand       // Only through what a stage of this process has been sent, in a stream that has any.
)

func (n *notary) growThen(ctx context.Context, far reach, use func() error) error {
	if err := n.turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("the notary is catching up: %w", err)
	}
	defer n.turn.Release(1)
	source, err := bundle.NewLeafReader(ctx, n.Bus)
	if err != nil {
		return err
	}
	ends, err := source.Ends(ctx)
	for _, stream := range proof.Streams {
		if err == nil {
			err = n.grow(ctx, source, stream, ends[stream], far)
		}
	}
	if err != nil {
		return err
	}
	return use()
}

func (n *notary) grow(ctx context.Context, source bundle.LeafReader, stream string, end uint64, far reach) error {
	tx := n.db.Begin()
	defer tx.Close()
	tree, id := proof.Tree{Tx: tx.Tx, Stream: stream}, n.Bus.Stream(stream).ID
	switch built, ok := streamIDs.Get(tx.Tx, stream); {
	case ok && built != id:
		return conflict("%s was deleted and made again", stream)
	case uint64(tree.Size()) > end:
		return conflict("%s ends at %d but had %d records: its tail was cut off, or an older backup put back", stream, end, tree.Size())
	case !ok:
		if err := n.begin(ctx, source, tree); err != nil {
			return err
		}
		streamIDs.Put(tx.Tx, stream, id)
	}
	before := tree.Size()
	err := appendLeaves(tx, tree, source.Delivered(ctx, stream, uint64(before)+1, end))
	if err != nil || far == atHand && tree.Size() > before {
		return err
	}
	return appendLeaves(tx, tree, source.Leaves(ctx, stream, uint64(tree.Size())+1, end))
}

// appendLeaves grows a tree, and commits it as far as it gets.
func appendLeaves(tx *store.Tx, tree proof.Tree, leaves iter.Seq2[proof.Record, error]) error {
	for leaf, err := range leaves {
		if errors.Is(err, bus.ErrNoRecord) {
			err = conflict("record %d of %s is gone, and no redaction accounts for it", tree.Size()+1, tree.Stream)
		}
		if err != nil {
			return errors.Join(err, tx.Commit())
		}
		tree.Append(leaf.Hash())
		file(tx.Tx, leaf.Envelope)
		if tx.Unsaved() >= store.MaxRows || leaf.Seq%leavesAtOnce == 0 {
			if err := tx.Commit(); err != nil {
				return err
			}
		}
	}
	return tx.Commit()
}

func file(tx *state.Tx, e proof.Envelope) {
	switch {
	case e.Link != nil:
		entries.Add(tx, e.Link.Agent, e.Link.Index+1, e.Seq)
	case e.Kind == "transition" || e.Kind == "attestation" || e.Kind == "revocation":
		mentions.Add(tx, conversation{e.Stream, events.Ref{Channel: e.Channel, CorrelationID: e.CorrelationID}}, e.Seq, struct{}{})
	}
}

// withTree calls use with a stream's tree, grown as far as it can be. One that is stuck can still prove what it has.
func (n *notary) withTree(ctx context.Context, stream string, use func(proof.Tree) error) error {
	if !slices.Contains(proof.Streams, stream) {
		return conflict("%.40s has no tree", stream)
	}
	if err := n.exclusively(ctx, func() error { return nil }); err != nil && !errors.As(err, new(*bus.StatusError)) {
		return err
	}
	tx := n.db.Begin()
	defer tx.Close()
	treeOf, err := n.trees(ctx, tx.Tx)
	if err != nil {
		return err
	}
	return use(treeOf(stream))
}

func (n *notary) consistency(ctx context.Context, g query.Growth) (path proof.Path, _ error) {
	err := n.withTree(ctx, g.Stream, func(tree proof.Tree) error {
		if g.From < 1 || g.From > g.To || g.To > tree.Size() {
			return conflict("the tree of %s has %d records, so it cannot show growth from %d to %d", g.Stream, tree.Size(), g.From, g.To)
		}
		hashes, err := tlog.ProveTree(g.To, g.From, tree)
		if errors.Is(err, proof.ErrTooCoarse) {
			return conflict("%s is forgotten there, and no checkpoint of it had %d or %d records", g.Stream, g.From, g.To)
		}
		path = proof.PathOf(hashes)
		return err
	})
	return path, err
}
