package redact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// A search finds every record that holds a text. It reads whole streams, which
// is slow, but redaction is rare and an index would tax every message.
type search struct {
	bundle.LeafReader
	found []proof.Record
	// quoted lists the requests that an erased entry quoted, and that stay.
	quoted []uint64
}

func (s *search) find(ctx context.Context, request Request) error {
	if request.Agent != "" {
		return s.entry(ctx, request.Agent, request.Entry)
	}
	stream, seq := request.Message.Stream, request.Message.Seq
	leaf, err := s.Get(ctx, stream, seq)
	if errors.Is(err, bus.ErrForgotten) {
		return bus.Errorf(http.StatusGone, "record %d of %s has been forgotten; if a ledger entry quotes it, redact that with --agent and --entry", seq, stream)
	}
	if errors.Is(err, bus.ErrNoRecord) {
		return bus.Errorf(http.StatusNotFound, "%s has no record %d", stream, seq)
	}
	if err != nil {
		return err
	}
	if leaf.Kind == "check.output" {
		return s.add(ctx, stream, seq)
	}
	if r := bundle.Stored(leaf); !r.FromAgent() && !r.IsRejected() {
		return bus.Errorf(http.StatusBadRequest, "record %d of %s is keepword's own (%s), and not a message", seq, stream, leaf.Kind)
	}
	if stream == events.StreamRefusals {
		return s.refusal(ctx, seq)
	}
	return s.message(ctx, leaf)
}

func (s *search) add(ctx context.Context, stream string, seqs ...uint64) error {
	for _, seq := range seqs {
		if slices.ContainsFunc(s.found, func(r proof.Record) bool { return r.Stream == stream && r.Seq == seq }) {
			continue
		}
		leaf, err := s.Get(ctx, stream, seq)
		if err != nil {
			return err
		}
		s.found = append(s.found, leaf)
	}
	return nil
}

// repeats returns the sequences of a message and of all others with its id,
// from the facts of the stage that took it.
func repeats(ctx context.Context, stream *bus.Stream, filter string, seq uint64, byChannel bool) ([]uint64, error) {
	type identity struct{ channel, sender, id string }
	identify := func(f events.Fact) (who identity, ok bool) {
		a, ok := f.Accepted()
		if d, isRepeat := f.Body.(events.Duplicate); isRepeat {
			who, ok = identity{d.Channel, d.Sender, d.MessageID}, true
		} else if ok {
			who = identity{a.Channel, a.Sender, a.MessageID}
		}
		if !byChannel {
			who.channel = ""
		}
		return who, ok
	}
	var wanted identity
	seqs := []uint64{seq}
	err := stream.Facts(ctx, filter, 0, func(_ uint64, f events.Fact) {
		if who, ok := identify(f); ok && f.Cause.Seq == seq {
			wanted = who
		}
	})
	if err != nil || wanted == (identity{}) {
		return seqs, err
	}
	err = stream.Facts(ctx, filter, 0, func(_ uint64, f events.Fact) {
		if who, _ := identify(f); who == wanted && f.Cause.Seq != seq {
			seqs = append(seqs, f.Cause.Seq)
		}
	})
	return seqs, err
}

// message finds a message of MESSAGES, its repeats, and the entries and outputs that may quote it.
func (s *search) message(ctx context.Context, leaf proof.Record) error {
	partition := strconv.Itoa(bus.PartitionOf(leaf.Channel))
	tracked := s.Bus.Subject("commitments", partition)
	seqs, err := repeats(ctx, s.Bus.Commitments, tracked, leaf.Seq, true)
	if err = cmp.Or(err, s.add(ctx, events.StreamMessages, seqs...)); err != nil {
		return err
	}
	var declines, relayed, checked []uint64
	err = s.Bus.Commitments.Facts(ctx, tracked, 0, func(_ uint64, f events.Fact) {
		switch body := f.Body.(type) {
		case events.Decline:
			if slices.Contains(seqs, f.Cause.Seq) || slices.Contains(seqs, body.Request) {
				declines = append(declines, f.Cause.Seq)
				if body.Request != 0 && !slices.Contains(seqs, body.Request) {
					s.quoted = append(s.quoted, body.Request)
				}
			}
		case events.Transition:
			if body.State == events.StateFulfilled && (slices.Contains(seqs, body.Request) || slices.Contains(seqs, body.Closed)) {
				checked = append(checked, body.ID)
			}
		}
	})
	if err = cmp.Or(err, s.outputs(ctx, leaf, checked)); err != nil || len(declines) == 0 {
		return err
	}
	err = s.Bus.Refusals.Facts(ctx, s.Bus.Subject("refusals", "relay", partition), 1, func(seq uint64, f events.Fact) {
		if _, ok := f.Body.(events.RelayedRefusal); ok && slices.Contains(declines, f.Cause.Seq) {
			relayed = append(relayed, seq)
		}
	})
	return cmp.Or(err, s.entered(ctx, relayed))
}

// outputs finds what checks said about some commitments, having been shown a message.
func (s *search) outputs(ctx context.Context, message proof.Record, commitments []uint64) error {
	if len(commitments) == 0 {
		return nil
	}
	var seqs []uint64
	err := s.Bus.Messages.Facts(ctx, s.Bus.LogSubject(bus.PartitionOf(message.Channel), bus.KindControl), 0, func(seq uint64, f events.Fact) {
		if output, ok := f.Body.(events.CheckOutput); ok && slices.Contains(commitments, output.Commitment) {
			seqs = append(seqs, seq)
		}
	})
	return cmp.Or(err, s.add(ctx, events.StreamMessages, seqs...))
}

// refusal finds a REFUSAL, its repeats and its entry.
func (s *search) refusal(ctx context.Context, seq uint64) error {
	seqs, err := repeats(ctx, s.Bus.Ledger, ">", seq, false)
	return cmp.Or(err, s.entered(ctx, seqs))
}

// entered adds records of REFUSALS, and the entries that they became.
func (s *search) entered(ctx context.Context, inputs []uint64) error {
	var entries []uint64
	err := s.Bus.Ledger.Facts(ctx, ">", 1, func(seq uint64, f events.Fact) {
		if _, ok := f.Body.(events.LedgerEntry); ok && slices.Contains(inputs, f.Cause.Seq) {
			entries = append(entries, seq)
		}
	})
	return cmp.Or(err, s.add(ctx, events.StreamRefusals, inputs...), s.add(ctx, proof.Ledger, entries...))
}

// entry finds a ledger entry, and the message or imports that it came from.
func (s *search) entry(ctx context.Context, agent string, number uint64) error {
	var at uint64
	err := s.Bus.Ledger.Facts(ctx, ">", 1, func(seq uint64, f events.Fact) {
		if e, ok := f.Body.(events.LedgerEntry); ok && e.Agent == agent && e.Index+1 == number {
			at = seq
		} else if r, ok := f.Body.(events.Redaction); ok && r.Link != nil && r.Link.Agent == agent && r.Link.Index+1 == number {
			at = r.Seq
		}
	})
	if err == nil && at == 0 {
		return bus.Errorf(http.StatusNotFound, "%s's ledger has no entry %d", agent, number)
	}
	if err = cmp.Or(err, s.add(ctx, proof.Ledger, at)); err != nil {
		return err
	}
	input, err := s.Get(ctx, events.StreamRefusals, s.found[0].Input)
	if err != nil {
		return err
	}
	return s.source(ctx, input, agent, number)
}

// source finds what an entry was made from, given its input in REFUSALS.
func (s *search) source(ctx context.Context, input proof.Record, agent string, number uint64) error {
	switch {
	case input.Kind == string(events.WordRefusal):
		return s.refusal(ctx, input.Seq)
	case input.Kind == "ledger.relayed":
		decline, err := s.Bus.Commitments.Get(ctx, input.Input)
		if errors.Is(err, bus.ErrForgotten) {
			return s.add(ctx, events.StreamRefusals, input.Seq)
		}
		if err != nil {
			return err
		}
		f, err := decline.Fact()
		if err != nil {
			return err
		}
		message, err := s.Get(ctx, events.StreamMessages, f.Cause.Seq)
		if errors.Is(err, bus.ErrForgotten) {
			return s.add(ctx, events.StreamRefusals, input.Seq)
		}
		return cmp.Or(err, s.message(ctx, message), s.add(ctx, events.StreamRefusals, input.Seq))
	}
	imports := []uint64{input.Seq}
	err := s.Bus.Refusals.Facts(ctx, s.Bus.Subject("refusals", "import"), 1, func(seq uint64, f events.Fact) {
		if e, ok := f.Body.(events.ImportedEntry); ok && e.Agent == agent && e.Index+1 == number {
			imports = append(imports, seq)
		}
	})
	return cmp.Or(err, s.add(ctx, events.StreamRefusals, imports...))
}

// beyond lists the copies that a redaction cannot reach.
func (s *search) beyond(ctx context.Context) ([]string, error) {
	copies := []string{
		"backups, exports and receipts that were made before now",
		"agents, remote checks and your own consumers that have read it",
		"any other message that says the same, and the ids, names and field names that this one used",
		"the reason of a policy, or under rules 1 the evidence of a remote check, if either quoted it: those stay in findings and attestations",
	}
	if slices.ContainsFunc(s.found, func(r proof.Record) bool { return r.Link != nil }) {
		copies = append(copies,
			"Cathedral, if the ledger is mirrored: its sealed segments, the bridge's form, and snapshots, which cannot be deleted",
			"the store of a verifier replica that is not running, until it next starts")
	}
	if s.Bus.Messages.Copies > 1 {
		copies = append(copies, "each NATS node's Raft log, until later traffic replaces it. To erase that now, shrink each stream above to one copy, and grow it again once no node's store has the text: "+s.resizeCommands())
	}
	for _, r := range s.found {
		if r.Stream != events.StreamMessages {
			continue
		}
		lingers, err := s.Bus.Archive.MayLinger(ctx, r.Seq)
		if err != nil {
			return nil, err
		}
		if lingers {
			copies = append(copies, fmt.Sprintf("the NATS server's oldest file of MESSAGES, since message %d was archived lately. That file goes once 8 MiB more is archived", r.Seq))
		}
	}
	for _, seq := range s.quoted {
		copies = append(copies, fmt.Sprintf("message %d, the request that the entry quoted; redact it too if the secret is there", seq))
	}
	return copies, nil
}

// resizeCommands returns what makes the servers drop the Raft logs of the streams that had
// the text. It is left to the operator, since a stream has only one copy meanwhile.
func (s *search) resizeCommands() string {
	var commands []string
	for _, name := range proof.Streams {
		if slices.ContainsFunc(s.found, func(r proof.Record) bool { return r.Stream == name }) {
			stream := s.Bus.Stream(name)
			commands = append(commands, fmt.Sprintf("nats stream edit %s --replicas 1, then --replicas %d", stream.NameOnServer(), stream.Copies))
		}
	}
	return strings.Join(commands, "; ")
}
