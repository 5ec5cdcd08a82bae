// Package redact erases text from the record and leaves its proofs standing.
package redact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

// A Request names a message by its place, or else a ledger entry.
type Request struct {
	Message events.Cause `json:"message,omitzero"`
	Agent   string       `json:"agent,omitzero"`
	Entry   uint64       `json:"entry,omitzero"` // From 1.

	By     string `json:"by,omitzero"`
	Reason string `json:"reason"`
	DryRun bool   `json:"dry_run,omitzero"`
}

// An Erasure lists what was erased, or in a dry run would be, and what was not.
type Erasure struct {
	Erased []proof.Envelope `json:"erased"`
	DryRun bool             `json:"dry_run,omitzero"`
	// Beyond lists where the text may still be.
	Beyond []string `json:"beyond_reach"`
}

// Run erases the text and every copy of it in the streams, and returns once the
// verifier has rebuilt its store without them. If it is interrupted, running it
// again finishes the work.
func Run(ctx context.Context, b *bus.Bus, request Request) (Erasure, error) {
	source, err := bundle.NewLeafReader(ctx, b)
	if err != nil {
		return Erasure{}, err
	}
	services := query.NewClient(b)
	// What has yet to be judged or relayed needs its text.
	if _, err := services.Totals(ctx); err != nil {
		return Erasure{}, err
	}
	// No archiving may copy the text meanwhile.
	claim := new(bus.Claim)
	if !request.DryRun {
		if claim, err = b.Archive.Claim(ctx); err != nil {
			return Erasure{}, err
		}
		defer claim.Release()
	}
	s := &search{LeafReader: source}
	if err := s.find(ctx, request); err != nil {
		return Erasure{}, err
	}
	slices.SortStableFunc(s.found, func(a, b proof.Record) int {
		return slices.Index(proof.Streams, a.Stream) - slices.Index(proof.Streams, b.Stream)
	})
	beyond, err := s.beyond(ctx)
	if err != nil {
		return Erasure{}, err
	}
	result := Erasure{DryRun: request.DryRun, Beyond: beyond}
	for _, leaf := range s.found {
		result.Erased = append(result.Erased, leaf.Envelope)
	}
	if request.DryRun {
		return result, nil
	}
	// The redactions go first and pass through every stage, so that at no time
	// is a record missing with nothing to account for it.
	if err := record(ctx, source, s.found, request); err != nil {
		return result, err
	}
	if _, err := services.Totals(ctx); err != nil {
		return result, err
	}
	// Copies go before their sources, since a search follows a source to its copies.
	for _, leaf := range slices.Backward(s.found) {
		if err := claim.Erase(ctx, b.Stream(leaf.Stream), leaf.Seq); err != nil {
			return result, err
		}
	}
	if err := claim.Collect(ctx); err != nil {
		return result, err
	}
	return result, awaitScrub(ctx, b)
}

// record stores a redaction for each leaf that has none, in the leaf's partition.
func record(ctx context.Context, source bundle.LeafReader, leaves []proof.Record, request Request) error {
	var msgs []*nats.Msg
	for _, leaf := range leaves {
		r := events.Redaction{Cause: events.Cause{Stream: leaf.Stream, Seq: leaf.Seq}, By: request.By, Reason: request.Reason, Link: leaf.Link}
		_, err := source.Bus.Messages.Last(ctx, source.Bus.RedactionSubject("*", r.Stream, fmt.Sprint(r.Seq)))
		if err == nil {
			continue
		}
		if !errors.Is(err, bus.ErrNoRecord) {
			return err
		}
		if r.Leaf, err = json.Marshal(leaf.Closed()); err != nil {
			return err
		}
		partition := 0
		if leaf.Channel != "" {
			partition = bus.PartitionOf(leaf.Channel)
		}
		msg, err := bus.Control(source.Bus.RedactionSubject(strconv.Itoa(partition), r.Stream, fmt.Sprint(r.Seq)), r)
		if err != nil {
			return err
		}
		msgs = append(msgs, msg)
	}
	return source.Bus.PublishAll(ctx, msgs)
}

func awaitScrub(ctx context.Context, b *bus.Bus) error {
	for {
		// A question that meets the rebuild goes unanswered, so each gets little time.
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		unscrubbed, err := views.Unscrubbed.AskAlone(asking, query.NewClient(b).Reader, views.None{})
		cancel()
		if err == nil && unscrubbed == 0 {
			return nil
		}
		if !daemon.Sleep(ctx, 100*time.Millisecond) {
			return fmt.Errorf("the streams are erased, but the verifier has not yet rebuilt its store: %w", ctx.Err())
		}
	}
}
