package notary

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A tree begins where its stream is forgotten, and the archive has the hashes from before.
// So when more is forgotten, the store is made anew.

// trees returns what gives each stream's tree in tx.
func (n *notary) trees(ctx context.Context, tx *state.Tx) (func(stream string) proof.Tree, error) {
	catalogue, err := n.Bus.Archive.Catalogue(ctx)
	trees := map[string]proof.Tree{}
	for _, stream := range proof.Streams {
		trees[stream] = proof.Tree{Tx: tx, Stream: stream, Forgotten: bundle.Forgotten(ctx, n.Bus.Archive, catalogue, stream)}
	}
	return func(stream string) proof.Tree { return trees[stream] }, err
}

// begin starts a new tree after what is forgotten, and files the records that were spared of that.
func (n *notary) begin(ctx context.Context, source bundle.LeafReader, tree proof.Tree) error {
	catalogue, err := n.Bus.Archive.Catalogue(ctx)
	if err != nil || catalogue.Forgotten(tree.Stream) == 0 {
		return err
	}
	spared := catalogue.Segments[tree.Stream][0]
	tree.Begin(spared.Last)
	if tree.Stream == events.StreamMessages {
		return nil // A receipt finds messages by their facts.
	}
	for r, err := range source.Bus.Archive.Records(ctx, spared, 0) {
		if err != nil {
			return err
		}
		file(tree.Tx, bundle.DecodedEnvelope(tree.Stream, r, nil))
	}
	return nil
}

// isOutdated reports whether some tree has records that have since been forgotten.
func (n *notary) isOutdated(ctx context.Context) bool {
	catalogue, err := n.Bus.Archive.Catalogue(ctx)
	outdated, _ := store.View(n.db, func(tx *state.Tx) bool {
		return slices.ContainsFunc(proof.Streams, func(stream string) bool {
			return streamIDs.Has(tx, stream) && proof.Tree{Tx: tx, Stream: stream}.Beginning() < catalogue.Forgotten(stream)
		})
	})
	return err == nil && outdated
}

func (n *notary) swept(context.Context, views.None) (uint64, error) {
	return store.View(n.db, func(tx *state.Tx) uint64 { return proof.Tree{Tx: tx, Stream: events.StreamMessages}.Beginning() })
}

func (n *notary) cover(ctx context.Context, q query.CoverRequest) (cover []proof.Subtree, _ error) {
	err := n.withTree(ctx, q.Stream, func(tree proof.Tree) (err error) {
		if q.First < 1 || slices.ContainsFunc(q.Ends, func(end uint64) bool { return end > uint64(tree.Size()) }) {
			return conflict("the tree of %.40s has only %d records", q.Stream, tree.Size())
		}
		cover, err = proof.Hasher(tree.Hash).Cover(q.First, q.Ends...)
		return err
	})
	return cover, err
}

func (n *notary) state(ctx context.Context, header jsontext.Value) (proof.Statement, error) {
	last, err := n.checkpoint(ctx)
	if err != nil {
		return proof.Statement{}, err
	}
	keys, err := n.keys(last)
	if err != nil {
		return proof.Statement{}, err
	}
	return keys.State(last, string(header))
}
