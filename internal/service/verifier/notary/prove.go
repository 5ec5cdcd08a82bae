package notary

import (
	"context"
	"iter"
	"net/http"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// A prover gathers the records of one receipt, within one checkpoint.
type prover struct {
	bundle.LeafReader
	tx    *state.Tx
	heads proof.Heads
}

func (n *notary) prove(ctx context.Context, request query.ProveRequest) (proof.Receipt, error) {
	c, err := n.checkpoint(ctx)
	if err != nil {
		return proof.Receipt{}, err
	}
	tx := n.db.Begin()
	defer tx.Close()
	p := prover{tx: tx.Tx}
	if p.heads, err = proof.Open(c, c.Key); err != nil {
		return proof.Receipt{}, err
	}
	if p.LeafReader, err = bundle.NewLeafReader(ctx, n.Bus); err != nil {
		return proof.Receipt{}, err
	}
	gather := p.commitment
	if request.Agent != "" {
		gather = p.entry
	}
	records, err := gather(ctx, request)
	if err != nil {
		return proof.Receipt{}, err
	}
	treeOf, err := n.trees(ctx, tx.Tx)
	if err != nil {
		return proof.Receipt{}, err
	}
	receipt, err := proof.NewReceipt(records, c, p.heads, treeOf)
	if err == nil {
		if err := receipt.Check(c.Key); err != nil {
			return proof.Receipt{}, conflict("%v; `keepword replay` says more", err)
		}
	}
	return receipt, err
}

// newest yields the signed records that mention a conversation, newest first.
func (p prover) newest(ctx context.Context, stream string, ref events.Ref) iter.Seq2[proof.Record, error] {
	return func(yield func(proof.Record, error) bool) {
		for seq := range mentions.Scan(p.tx, conversation{stream, ref}, uint64(p.heads[stream].Size)+1, true) {
			if !yield(p.Get(ctx, stream, seq)) {
				return
			}
		}
	}
}

// findEntry returns an agent's signed entry at a place from 1, or its newest for 0.
func (p prover) findEntry(ctx context.Context, agent string, place uint64) (proof.Record, error) {
	var before uint64
	if place != 0 {
		before = place + 1
	}
	for at, seq := range entries.Scan(p.tx, agent, before, true) {
		if place != 0 && at != place {
			break
		}
		if int64(seq) <= p.heads[proof.Ledger].Size {
			return p.Get(ctx, proof.Ledger, seq)
		}
	}
	return proof.Record{}, nil
}

func (p prover) entry(ctx context.Context, request query.ProveRequest) ([]proof.Record, error) {
	leaf, err := p.findEntry(ctx, request.Agent, request.Entry)
	switch {
	case err != nil:
		return nil, err
	case leaf.Link == nil:
		return nil, bus.Errorf(http.StatusNotFound, "%s's ledger has no such entry", request.Agent)
	case request.Closed:
		leaf = leaf.Closed()
	case (leaf.Link.Holdout || leaf.Link.Derived) && !request.Private:
		return nil, bus.Errorf(http.StatusUnauthorized, "that entry is withheld, so its receipt needs the operator's token")
	}
	return []proof.Record{leaf}, nil
}

// commitment returns the request, the closing word, the latest transition, and
// what became of the commitment's attestation.
func (p prover) commitment(ctx context.Context, request query.ProveRequest) ([]proof.Record, error) {
	for leaf, err := range p.newest(ctx, proof.Commitments, events.Ref{Channel: request.Channel, CorrelationID: request.CorrelationID}) {
		if err != nil {
			return nil, err
		}
		f, err := bundle.Stored(leaf).Fact()
		t, _ := f.Body.(events.Transition)
		if err != nil || request.Commitment != 0 && t.ID != request.Commitment {
			continue
		}
		said := []uint64{t.Request}
		if t.Word != "" {
			said = slices.Compact(append(said, f.Cause.Seq))
		}
		var records []proof.Record
		for _, seq := range said {
			message, err := p.Get(ctx, events.StreamMessages, seq)
			if err != nil {
				return nil, err
			}
			records = append(records, message)
		}
		judged, err := p.judgements(ctx, t.Commitment)
		return slices.Concat(records, []proof.Record{leaf}, judged), err
	}
	var unless string
	if (proof.Tree{Tx: p.tx, Stream: proof.Commitments}).Beginning() > 0 {
		unless = ", or it has been forgotten"
	}
	return nil, bus.Errorf(http.StatusNotFound, "there is no such commitment under %q in the channel %q%s", request.CorrelationID, request.Channel, unless)
}

// judgements leaves out other agents' reviews, of which there may be any number.
func (p prover) judgements(ctx context.Context, c events.Commitment) (records []proof.Record, _ error) {
	for leaf, err := range p.newest(ctx, proof.Attestations, c.Ref) {
		if err != nil {
			return nil, err
		}
		f, _ := bundle.Stored(leaf).Fact()
		if f.Cause.Seq < c.ID {
			break
		}
		a, _ := f.Body.(events.Attestation)
		revocation, _ := f.Body.(events.Revocation)
		if a.ID == c.ID || revocation.Attestation == c.ID || a.Commitment == c.ID && a.Reviewer == c.Requester {
			records = append(records, leaf)
		}
	}
	slices.Reverse(records)
	return records, nil
}
