package notary_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/verifier/notary"
)

const (
	messages   = events.StreamMessages
	lastSigned = "checkpoint.json"
)

func (r *rig) wantNoSignature(because string) {
	r.t.Helper()
	_, err := r.sign()
	wantStatus(r.t, err, http.StatusConflict, because)
}

func TestEachCheckpointCoversAllThatIsStoredAndExtendsTheLast(t *testing.T) {
	r := newRig(t)
	var tree proof.Frontier
	var last proof.Head
	for i := range 5 {
		seq := r.say(events.WordCommand, fmt.Sprint(i))
		tree.Append(must(must(bundle.NewLeafReader(t.Context(), r.bus)).Get(t.Context(), messages, seq)).Hash())
		_, heads := r.signed()
		head := heads[messages]
		if len(heads) != len(proof.Streams) || head.Size != int64(seq) || head.Root != tree.Root() {
			t.Fatalf("after %d messages the heads are %+v", seq, heads)
		}
		if last.Size > 0 {
			check(t, head.Extends(last, must(query.Consistency.Ask(t.Context(), r.bus, query.Growth{Stream: messages, From: last.Size, To: head.Size}))))
		}
		last = head
	}
	_, err := query.Consistency.Ask(t.Context(), r.bus, query.Growth{Stream: messages, From: 1, To: 6})
	wantStatus(t, err, http.StatusConflict, "has 5 records")
}

func TestARebuildSignsNothingNew(t *testing.T) {
	r := newRig(t)
	r.say(events.WordCommand, "j")
	before, _ := r.signed()
	stored := must(r.bus.Checkpoints.End(t.Context())).Seq
	r.restart(func() { r.remove(query.Notary) })
	after, _ := r.signed()
	if diff := cmp.Diff(before, after); diff != "" {
		t.Error(diff)
	}
	if now := must(r.bus.Checkpoints.End(t.Context())).Seq; now != stored {
		t.Errorf("there were %d checkpoints, and now %d", stored, now)
	}
}

func TestStreamsThatWereRolledBackAreNotSigned(t *testing.T) {
	r, backup := newRig(t), t.TempDir()
	r.say(events.WordCommand, "j")
	r.signed()
	r.restart(func() { check(t, os.CopyFS(backup, os.DirFS(r.streams))) })
	r.say(events.WordFailure, "j")
	r.signed()

	r.restart(func() { r.streams = backup })
	r.wantNoSignature("its tail was cut off")

	// With its trees gone too, only the checkpoint in its folder tells it of the fork.
	r.say(events.WordDone, "j")
	r.restart(func() { r.remove(query.Notary) })
	r.wantNoSignature("disagrees with a checkpoint that was signed")
}

func TestStreamsThatWereMadeAgainAreNotSigned(t *testing.T) {
	r, empty := newRig(t), t.TempDir()
	r.signed()
	r.restart(func() { r.streams = empty })
	r.wantNoSignature("deleted and made again")
}

func TestAHoleIsSignedOnlyIfARedactionAccountsForIt(t *testing.T) {
	r := newRig(t)
	secret := r.say(events.WordCommand, "j")
	r.say(events.WordDone, "j")
	_, before := r.signed()
	leaf := must(must(bundle.NewLeafReader(t.Context(), r.bus)).Get(t.Context(), messages, secret))
	check(t, r.bus.Messages.Erase(t.Context(), secret))
	r.restart(func() { r.remove(query.Notary, lastSigned) })
	r.wantNoSignature("record 1 of MESSAGES is gone")

	redact := func(kept proof.Record) {
		redaction := events.Redaction{Cause: events.Cause{Stream: messages, Seq: secret}, Leaf: must(json.Marshal(kept.Closed()))}
		must(r.bus.Publish(t.Context(), must(bus.Control(r.bus.RedactionSubject("0", messages, fmt.Sprint(secret)), redaction))))
	}
	forged := leaf
	forged.Kind = string(events.WordEvent)
	redact(forged)
	r.wantNoSignature("disagrees with a checkpoint that was signed")

	redact(leaf)
	r.restart(func() { r.remove(query.Notary) })
	_, after := r.signed()
	check(t, after[messages].Extends(before[messages], must(query.Consistency.Ask(t.Context(), r.bus, query.Growth{Stream: messages, From: 2, To: 4}))))
}

func TestWritesThatAreNotSyncedAreNotSigned(t *testing.T) {
	r := newRig(t)
	r.restart(func() { r.writes = bus.NotSynced })
	r.wantNoSignature("not synced")
}

func TestARotatedKeyIsVouchedForByTheOld(t *testing.T) {
	r := newRig(t)
	first, _ := r.signed()
	if mode := must(os.Stat(r.folder.Path(notary.KeyFile))).Mode(); mode.Perm() != 0o600 {
		t.Errorf("the key's file has the mode %v", mode)
	}
	last := first
	for range 2 {
		key := must(notary.Rotate(r.folder, last.Key)).Public()
		c, _ := r.signed()
		if c.Key != key || key == last.Key {
			t.Fatalf("it signs with %s after a rotation from %s to %s", c.Key, last.Key, key)
		}
		_, err := proof.Open(c, first.Key)
		check(t, err)
		last = c
	}
}

func TestALostKeyIsNotReplacedUnasked(t *testing.T) {
	r := newRig(t)
	first, _ := r.signed()
	r.restart(func() { r.remove(notary.KeyFile) })
	r.wantNoSignature("keepword key rotate")
	if _, err := notary.LoadKeys(r.folder); err == nil {
		t.Fatal("it made a key where the operator may yet put the old one back")
	}

	must(notary.Rotate(r.folder, first.Key))
	c, _ := r.signed()
	if _, err := proof.Open(c, first.Key); err == nil {
		t.Error("a key that was lost vouches for its successor")
	}
}

// prove returns what a receipt holds, once it has been checked against the key.
func (r *rig) prove(request query.ProveRequest) (records []string) {
	r.t.Helper()
	receipt, err := query.Prove.Ask(r.t.Context(), r.bus, request)
	check(r.t, err)
	check(r.t, receipt.Check(must(notary.LoadKeys(r.folder)).Public()))
	for _, record := range receipt.Records {
		records = append(records, fmt.Sprintf("%s %d open=%t", record.Kind, record.Seq, record.IsOpen()))
	}
	return records
}

func TestAReceiptForACommitment(t *testing.T) {
	r, ref := newRig(t), events.Ref{Channel: "shop", CorrelationID: "j"}
	for range 2 {
		id, done := r.say(events.WordCommand, "j"), r.say(events.WordDone, "j")
		c := events.Commitment{ID: id, Ref: ref, Request: id, Requester: "ann"}
		r.record("commitments.0", id, events.Transition{Commitment: c, Word: events.WordCommand})
		r.record("commitments.0", done, events.Transition{Commitment: c, Word: events.WordDone})
		r.record("attestations.0", done, events.Attestation{ID: id, Ref: ref, Commitment: id})
	}
	r.record("attestations.0", 5, events.Attestation{ID: 5, Ref: ref, Commitment: 3, Reviewer: "a stranger"})
	r.record("attestations.0", 6, events.Attestation{ID: 6, Ref: ref, Commitment: 3, Reviewer: "ann"})
	r.record("attestations.0", 6, events.Revocation{Ref: ref, Attestation: 3})

	for id, want := range map[uint64][]string{
		0: {"COMMAND 3 open=true", "DONE 4 open=true", "transition 4 open=true", "attestation 2 open=true", "attestation 4 open=true", "revocation 5 open=true"},
		1: {"COMMAND 1 open=true", "DONE 2 open=true", "transition 2 open=true", "attestation 1 open=true"},
	} {
		if diff := cmp.Diff(want, r.prove(query.ProveRequest{Ref: ref, Commitment: id})); diff != "" {
			t.Errorf("commitment %d: %s", id, diff)
		}
	}
	_, err := query.Prove.Ask(t.Context(), r.bus, query.ProveRequest{Ref: events.Ref{Channel: "yard", CorrelationID: "j"}})
	wantStatus(t, err, http.StatusNotFound, "no such commitment")
}

func TestAReceiptShowsAHoldoutOnlyToTheOperator(t *testing.T) {
	r, head := newRig(t), refusal.Genesis
	for i, holdout := range []bool{false, true} {
		entry := refusal.NewEntry(refusal.Content{Situation: "s", Options: []string{"a", "b"}, Refused: "a", Reason: "r"}, time.Unix(0, 0), "id", head)
		r.record("ledger.0", 0, events.LedgerEntry{Agent: "ann", Index: uint64(i), Holdout: holdout, Entry: must(entry.MarshalJSON())})
		head = entry.Hash
	}
	for request, want := range map[query.ProveRequest]string{
		{Agent: "ann", Entry: 1}:      "ledger.entry 1 open=true",
		{Agent: "ann", Closed: true}:  "ledger.entry 2 open=false",
		{Agent: "ann", Private: true}: "ledger.entry 2 open=true",
	} {
		if diff := cmp.Diff([]string{want}, r.prove(request)); diff != "" {
			t.Errorf("%+v: %s", request, diff)
		}
	}
	_, err := query.Prove.Ask(t.Context(), r.bus, query.ProveRequest{Agent: "ann", Entry: 2})
	wantStatus(t, err, http.StatusUnauthorized, "withheld")
	_, err = query.Prove.Ask(t.Context(), r.bus, query.ProveRequest{Agent: "ann", Entry: 3})
	wantStatus(t, err, http.StatusNotFound, "no such entry")
}
