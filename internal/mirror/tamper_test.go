package mirror_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
)

// flip changes one character in the middle of a memory's body.
func flip(content string) string {
	i, with := len(content)-100, "A"
	if content[i] == 'A' {
		with = "B"
	}
	return content[:i] + with + content[i+1:]
}

func TestTamperingIsNamedAndMended(t *testing.T) {
	type stored = []cathedral.Memory
	// Of the segments, the second to fourth are the parts of one large entry.
	cases := map[string]struct {
		tamper func(r *rig, segments stored, summary cathedral.Memory)
		want   error
	}{
		"changed":       {func(r *rig, s stored, _ cathedral.Memory) { r.Edit(s[5].ID, flip(s[5].Content)) }, format.ErrChanged},
		"first missing": {func(r *rig, s stored, _ cathedral.Memory) { r.Remove(s[0].ID) }, mirror.ErrMissing},
		"part missing":  {func(r *rig, s stored, _ cathedral.Memory) { r.Remove(s[2].ID) }, mirror.ErrMissing},
		"tail cut off":  {func(r *rig, s stored, _ cathedral.Memory) { r.Remove(s[len(s)-1].ID) }, mirror.ErrCutOff},
		"reordered": {func(r *rig, s stored, _ cathedral.Memory) {
			headerA, bodyA, _ := strings.Cut(s[5].Content, "\n")
			headerB, bodyB, _ := strings.Cut(s[6].Content, "\n")
			r.Edit(s[5].ID, headerA+"\n"+bodyB)
			r.Edit(s[6].ID, headerB+"\n"+bodyA)
		}, format.ErrReordered},
		"tail and summary gone": {func(r *rig, s stored, summary cathedral.Memory) {
			r.Remove(s[len(s)-1].ID)
			r.Remove(summary.ID)
		}, mirror.ErrMissing},
		"trust raised": {func(r *rig, _ stored, summary cathedral.Memory) {
			r.Edit(summary.ID, strings.Replace(summary.Content, `"for":3.2`, `"for":99`, 1))
		}, format.ErrChanged},
	}
	sweep(t, func(t *testing.T, v cathedraltest.Version) {
		for name, tc := range cases {
			r := newRig(t, v)
			r.log("a", awkward(0, 110)...)
			r.summaries["a"] = trusted
			r.flush()
			tc.tamper(r, r.stored(format.KindSegment), r.stored(format.KindSummary)[0])
			restored, err := r.start().Restore(t.Context())
			if !errors.Is(err, tc.want) || restored.Ledgers != nil || restored.Balances != nil {
				t.Errorf("%s: %v", name, err)
			}
			salvaged := must(r.start().Salvage(t.Context()))
			r.wantPrefixes(salvaged)
			if !strings.Contains(strings.Join(salvaged.Notes, ""), tc.want.Error()) ||
				slices.ContainsFunc(salvaged.Balances, func(b mirror.Balance) bool { return b.Trust.Overall != trusted.Trust.Overall }) {
				t.Errorf("%s: salvaged %v %v", name, salvaged.Balances, salvaged.Notes)
			}
			r.flush()
			r.wantWhole(r.restore())
		}
	})
}

func TestExchangedMemoriesAreReadInOrder(t *testing.T) {
	r := newRig(t, cathedraltest.Oldest)
	r.log("a", awkward(10, 90)...)
	r.flush()
	s := r.stored(format.KindSegment)
	r.Edit(s[0].ID, s[1].Content)
	r.Edit(s[1].ID, s[0].Content)
	restored := r.restore()
	r.wantWhole(restored)
	if !strings.Contains(restored.Notes[0], "reordered") {
		t.Errorf("notes: %q", restored.Notes)
	}
}

func TestWrongSealKey(t *testing.T) {
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.log("a", awkward(0, 3)...)
		r.flush()
		m, before := r.start(func(c *mirror.Config) { c.Key = otherKey }), r.Writes()
		if _, err := m.Restore(t.Context()); !errors.Is(err, format.ErrWrongKey) {
			t.Error(err)
		}
		if m.Flush(t.Context(), r) == nil || !m.Status().Has(mirror.WrongSealKey) || r.Writes() != before {
			t.Errorf("%d writes, with status %+v", r.Writes()-before, m.Status())
		}
	})
}

func TestLaterFormats(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	r.Put("KEEPWORD/1 checkpoint of a kind to come")
	r.flush()
	r.wantWhole(r.restore())
	r.Put("KEEPWORD/2 segment")
	_, err := r.start().Restore(t.Context())
	if !errors.Is(err, format.ErrVersion) || !errors.Is(r.start().Sync(t.Context(), r), format.ErrVersion) {
		t.Error(err)
	}
}

func TestSnapshotNoticesARollback(t *testing.T) {
	r, ctx := newRig(t, cathedraltest.Newest), t.Context()
	r.log("a", awkward(0, 3)...)
	old, earlier := must(r.start().Snapshot(ctx, r))[0], r.Memories()
	r.log("a", awkward(3, 6)...)
	if taken := must(r.start().Snapshot(ctx, r)); taken[0].Entries != 6 {
		t.Fatalf("taken: %+v", taken)
	}
	// Neither a forged label nor a repeated one may count.
	must(r.Client().TakeSnapshot(ctx, strings.Replace(old.Label, ":3:", ":999:", 1)))
	must(r.Client().TakeSnapshot(ctx, old.Label))
	r.log("a", awkward(6, 8)...)
	r.flush()
	if d := must(r.start().Drift(ctx))[0]; d.Added != 2 || len(d.Faults) != 0 || !d.Server.HasSnapshot {
		t.Errorf("drift: %+v", d)
	}
	for _, m := range r.Memories() {
		r.Remove(m.ID)
	}
	for _, m := range earlier {
		r.Put(m.Content)
	}
	// Another ledger's growth must not make up for the loss.
	grown := newMachine("first")
	grown.ledgers["a"] = r.ledgers["a"][:3]
	grown.log("b", awkward(10, 30)...)
	check(t, r.start().Flush(ctx, grown))
	if _, err := r.start().Restore(ctx); !errors.Is(err, mirror.ErrCutOff) {
		t.Error(err)
	}
	if d := must(r.start().Drift(ctx))[0]; len(d.Faults) != 1 {
		t.Errorf("drift: %+v", d)
	}
}

func TestLabelAloneNoticesAMissingTail(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	r.flush()
	r.log("a", awkward(3, 4)...)
	must(r.Client().TakeSnapshot(t.Context(), sealKey.FormatLabel(sealKey.Label(must(r.Heads(t.Context()))))))
	if _, err := r.start().Restore(t.Context()); !errors.Is(err, mirror.ErrCutOff) {
		t.Error(err)
	}
	r.flush()
	r.wantWhole(r.restore())
}

func TestOldServerHasNoSnapshots(t *testing.T) {
	r := newRig(t, cathedraltest.Oldest)
	_, snapshotErr := r.start().Snapshot(t.Context(), r)
	_, driftErr := r.start().Drift(t.Context())
	if !errors.Is(snapshotErr, cathedral.ErrNoSnapshots) || !errors.Is(driftErr, cathedral.ErrNoSnapshots) {
		t.Error(snapshotErr, driftErr)
	}
}
