package test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/refusal"
)

func saying(content string) func(*events.Message) {
	return func(m *events.Message) { m.Content = content }
}

func refusalOf(agent, situation string, holdout bool) events.Message {
	return msg(agent, events.WordRefusal, "", func(m *events.Message) {
		m.Refusal = &events.Refusal{Situation: situation, Options: []string{"a", "b"}, Refused: "a", Reason: "no", Holdout: holdout}
	})
}

// witnessed is a stopped system with a short history, and a witness that has seen it.
type witnessed struct {
	*system
	key, state string
	backup     string // Taken before the last two messages.
}

func newWitnessed(t *testing.T) witnessed {
	w := witnessed{system: up(t), state: filepath.Join(t.TempDir(), "witness.json"), backup: filepath.Join(t.TempDir(), "backup.zip")}
	w.say(
		command("welder", "j1", saying("Repair the gate")), msg("welder", events.WordFailure, "j1"),
		command("welder", "j2"), msg("welder", events.WordDone, "j2"),
		refusalOf("welder", "first", true), refusalOf("welder", "second", false), refusalOf("welder", "third", false), refusalOf("painter", "apart", false),
	)
	w.key = strings.TrimSpace(w.run("key", "show").want(t, 0).stdout)
	w.run("backup", w.backup).want(t, 0)
	w.say(msg("meter", events.WordEvent, "", saying("one")), msg("meter", events.WordEvent, "", saying("two")))
	w.witness().want(t, 0, "nothing seen before has changed")
	w.stop()
	return w
}

func (w witnessed) witness() result {
	return w.runAnonymously("witness", "--once", "--key", w.key, "--state", w.state)
}

// copy returns a witnessed system of its own, without its Badger stores.
func (w witnessed) copy(t *testing.T) witnessed {
	dir, state := w.dir, w.state
	w.system, w.state = newSystem(t), writeFile(t, "witness.json", string(must(os.ReadFile(state))))
	if err := os.CopyFS(filepath.Join(w.dir, "nats"), os.DirFS(filepath.Join(dir, "nats"))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"operator.token", "signing.key", "checkpoint.json"} {
		if err := os.WriteFile(filepath.Join(w.dir, name), must(os.ReadFile(filepath.Join(dir, name))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

// coverTracks deletes every checkpoint, so that the system signs the new history.
func (w witnessed) coverTracks() {
	w.remove("nats/jetstream/KEEPWORD/streams/CHECKPOINTS", "checkpoint.json")
}

func without(t *testing.T, texts ...string) func([]stored) []stored {
	return func(records []stored) []stored {
		i := find(t, records, texts...)
		return slices.Delete(records, i, i+1)
	}
}

func dropLast(records []stored) []stored { return records[:len(records)-1] }

// rechain changes the second entry, and recomputes every hash from there on.
func rechain(records []stored) []stored {
	head := refusal.Genesis
	for i, r := range records {
		f := must(events.DecodeFact(r.data))
		if body, ok := f.Body.(events.LedgerEntry); ok {
			var e refusal.Entry
			_ = e.UnmarshalJSON(body.Entry)
			e.Situation = strings.Replace(e.Situation, "second", "another", 1)
			e = refusal.NewEntry(e.Content, e.Time(), e.ID, head)
			body.Entry, head = must(e.MarshalJSON()), e.Hash
			f.Body = body
			records[i].data = must(f.Encode())
		}
	}
	return records
}

func TestTamperingIsCaughtAndNamed(t *testing.T) {
	t.Parallel()
	original := newWitnessed(t)
	for name, c := range map[string]struct {
		tamper func(witnessed)
		replay []string // What replay says with no help from outside; nil if it cannot tell.
		// witness is what the witness says, once the system has signed the new history.
		witness string
	}{
		"a message changed": {
			tamper: func(w witnessed) { w.replace("MESSAGES", "Repair the gate", "Admire the gate") },
			replay: []string{"MESSAGES is not what was signed", nth(`is not what record %d of MESSAGES (COMMAND for "j1" in shop) gives: digest`, 1)},
		},
		"a message removed": {
			tamper: func(w witnessed) { w.rewrite("MESSAGES", without(w.t, "message.failure")) },
			replay: []string{nth("record %d of MESSAGES is missing", 2), "is from no input"},
		},
		"messages reordered": {
			tamper: func(w witnessed) {
				w.rewrite("MESSAGES", func(all []stored) []stored {
					r := all[preamble:]
					r[2], r[3] = r[3], r[2]
					r[2].seq, r[2].time, r[3].seq, r[3].time = r[3].seq, r[3].time, r[2].seq, r[2].time
					return all
				})
			},
			replay: []string{"MESSAGES is not what was signed", nth("record %d of MESSAGES (DONE", 3)},
		},
		"an attestation changed, and signed again": {
			tamper: func(w witnessed) {
				w.replace("ATTESTATIONS", `"verdict":"FLAGGED"`, `"verdict":"SOUND"`)
				w.coverTracks()
			},
			replay:  []string{nth("record %d of ATTESTATIONS", 1), `verdict is "SOUND" and should be "FLAGGED"`},
			witness: "records of ATTESTATIONS are no longer what they were",
		},
		"an attestation forged": {
			tamper: func(w witnessed) {
				w.rewrite("ATTESTATIONS", func(r []stored) []stored {
					forged := r[len(r)-1]
					forged.seq, forged.data = forged.seq+1, bytes.Replace(forged.data, []byte(nth(`"id":%d,`, 3)), []byte(`"id":99,`), 1)
					return append(r, forged)
				})
			},
			replay: []string{nth("forged: record %d of ATTESTATIONS", 3)},
		},
		"an attestation removed": {
			tamper: func(w witnessed) { w.rewrite("ATTESTATIONS", without(w.t, "FLAGGED")) },
			replay: []string{nth("record %d of ATTESTATIONS is missing", 1), "should have given the attestation"},
		},
		"a ledger entry changed, with all later hashes": {
			tamper:  func(w witnessed) { w.rewrite("LEDGER", rechain); w.coverTracks() },
			replay:  []string{"(welder's entry 2) is not what record 4 of REFUSALS", "entry differs"},
			witness: "records of LEDGER are no longer what they were",
		},
		"a holdout mark flipped": {
			tamper: func(w witnessed) { w.replace("LEDGER", `"holdout":true,`, "") },
			replay: []string{"LEDGER is not what was signed", "(welder's entry 1)", "holdout is absent and should be true"},
		},
		"a tail cut off": {
			tamper: func(w witnessed) { w.rewrite("MESSAGES", dropLast); w.rewrite("COMMITMENTS", dropLast) },
			replay: []string{nth("MESSAGES has %d records, but %d were signed: its tail was cut off", 5, 6)},
		},
		"a tail cut off, and signed again": {
			tamper: func(w witnessed) {
				w.rewrite("MESSAGES", dropLast)
				w.rewrite("COMMITMENTS", dropLast)
				w.coverTracks()
			},
			witness: nth("MESSAGES had %d records and now has %d", 6, 5),
		},
		"an older backup put back": {
			tamper: func(w witnessed) {
				w.remove(".")
				keepword(w.t, nil, "", "restore", w.backup, "--data", w.dir).want(w.t, 0)
			},
			witness: "an older backup put back",
		},
		"a stream deleted and made again": {
			tamper: func(w witnessed) { w.remove("nats/jetstream/KEEPWORD/streams/ATTESTATIONS") },
			replay: []string{"ATTESTATIONS was deleted and made again"},
		},
		"every stream deleted and made again": {
			tamper:  func(w witnessed) { w.remove("nats", "checkpoint.json") },
			witness: "MESSAGES was deleted and made again",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := original.copy(t)
			c.tamper(w)
			w.up()
			if c.replay != nil {
				w.run("replay").want(t, 1, c.replay...)
			} else {
				w.run("replay").want(t, 0)
				w.run("replay", "--checkpoint", w.state).want(t, 1)
			}
			if c.witness != "" {
				w.witness().want(t, 1, c.witness, "The checkpoint that was kept", "The checkpoint offered now")
			} else {
				// Whatever else happens, no checkpoint that disagrees is signed.
				w.witness().want(t, 0)
			}
		})
	}
}

// forgeSnapshot replaces the newest with one in which a text is changed, and signs that with a private key.
func (s *system) forgeSnapshot(key, old, with string) {
	conn, _ := s.connect(nats.Token(s.token()))
	ctx := s.t.Context()
	archive := must(bus.Open(ctx, conn, bus.Options{Folder: s.dir})).Archive
	claim, keys := must(archive.Claim(ctx)), must(proof.ParseKeyring(key))
	defer claim.Release()
	header, forged := must(snapshot.Describe(claim.Snapshot)).Header, bus.Snapshot{}
	forged.File = must(claim.Write(ctx, "forged.snapshot", func(out io.Writer) error {
		w := snapshot.NewWriter(out)
		for line, err := range snapshot.Fetch(ctx, archive, claim.Snapshot) {
			if line.Row != nil {
				line.Row.Value = bytes.ReplaceAll(line.Row.Value, []byte(old), []byte(with))
			}
			if err := errors.Join(err, w.Write(line)); err != nil {
				return err
			}
		}
		header.SHA256 = w.String()
		forged.Signed = must(json.Marshal(must(keys.State(events.Checkpoint{Key: keys.Public()}, string(must(json.Marshal(header)))))))
		return w.Close()
	}))
	if err := claim.Commit(ctx, bus.Change{Snapshot: forged}); err != nil {
		s.t.Fatal(err)
	}
}

func TestTamperingWithTheArchiveIsCaughtAndNamed(t *testing.T) {
	t.Parallel()
	original := newWitnessed(t)
	original.up().archive()
	original.stop()
	overwrite := func(path string, content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Error(err)
		}
	}
	for name, c := range map[string]struct {
		tamper func(witnessed)
		replay []string
	}{
		"a segment changed": {func(w witnessed) {
			content := must(os.ReadFile(w.archiveFile("MESSAGES-1.segment")))
			content[100]++
			overwrite(w.archiveFile("MESSAGES-1.segment"), content)
		}, []string{"altered", "MESSAGES-1.segment", "is not as it was written"}},
		"a segment missing": {func(w witnessed) {
			w.remove("archive/" + filepath.Base(w.archiveFile("ATTESTATIONS-1.segment")))
		}, []string{"missing", "has lost its file", "ATTESTATIONS-1.segment"}},
		"segments swapped": {func(w witnessed) {
			one, other := w.archiveFile("COMMITMENTS-1.segment"), w.archiveFile("ATTESTATIONS-1.segment")
			first, second := must(os.ReadFile(one)), must(os.ReadFile(other))
			overwrite(one, second)
			overwrite(other, first)
		}, []string{"altered", "COMMITMENTS-1.segment"}},
		"a segment changed, and the catalogue too": {func(w witnessed) {
			conn, _ := w.connect(nats.Token(w.token()))
			ctx := w.t.Context()
			archive := must(bus.Open(ctx, conn, bus.Options{Folder: w.dir})).Archive
			claim := must(archive.Claim(ctx))
			old := claim.Segments["MESSAGES"][0]
			forged := must(claim.WriteSegment(ctx, old, func(yield func(bus.Record, error) bool) {
				for r, err := range archive.Records(ctx, old, 1) {
					r.Data = bytes.Replace(r.Data, []byte("Repair"), []byte("Admire"), 1)
					yield(r, err)
				}
			}))
			if err := claim.Commit(ctx, bus.Change{Segments: []bus.Segment{forged}}); err != nil {
				w.t.Fatal(err)
			}
		}, []string{"MESSAGES is not what was signed"}},
		"a snapshot changed": {func(w witnessed) {
			overwrite(w.archiveFile(".snapshot"), []byte("{}"))
		}, []string{"altered", ".snapshot", "is not as it was written"}},
		"a snapshot forged with another key": {func(w witnessed) {
			w.forgeSnapshot(keepword(w.t, nil, "", "key", "new").stdout, `"FAILED"`, `"FULFILLED"`)
		}, []string{"forged: a snapshot cannot be trusted"}},
		"a snapshot forged with the system's key": {func(w witnessed) {
			w.forgeSnapshot(string(must(os.ReadFile(filepath.Join(w.dir, "signing.key")))), `"FAILED"`, `"FULFILLED"`)
		}, []string{"forged: the snapshot", "is not what the record gives", "of commitment, in the ingest's state"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := original.copy(t)
			if err := os.CopyFS(filepath.Join(w.dir, "archive"), os.DirFS(filepath.Join(original.dir, "archive"))); err != nil {
				t.Fatal(err)
			}
			w.up().run("replay", "--key", w.key).want(t, 0)
			c.tamper(w)
			w.run("replay", "--key", w.key).want(t, 1, c.replay...)
			if name == "a segment changed" {
				w.run("backup", "-").want(t, 2, c.replay[1:]...)
				w.run("forget", "--before", "0s", "--reason", "a test").want(t, 2, c.replay[1:]...)
				w.run("status").want(t, 0)
			}
			w.witness().want(t, 0)
		})
	}
}
