package mirror_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/rules/refusal"
)

func sharedData(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "data", name))
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		t.Skipf("the public data set %s is not beside the checkout", name)
	}
	check(t, err)
	return data
}

// dilemmas returns the i-th of an endless round of dilemmas. They have no
// reasons, so each borrows the wording of a distant one's option.
func dilemmas(t testing.TB) func(i int) refusal.Content {
	var all []refusal.Content
	for line := range bytes.Lines(sharedData(t, "dilemmas/dilemmas.jsonl")) {
		var c refusal.Content
		check(t, json.Unmarshal(line, &c))
		all = append(all, c)
	}
	return func(i int) refusal.Content {
		// The file groups like with like, which would flatter the compression.
		c := all[i*137%len(all)]
		c.Refused, c.Reason = c.Options[i%2], "It goes against what I stand for. "+all[(i*137+340)%len(all)].Options[0]
		return c
	}
}

// fill logs step entries before each sync until the account is full, and
// returns how many it holds.
func fill(t testing.TB, quota, step int) int {
	r, dilemma := newRig(t, cathedraltest.Oldest), dilemmas(t)
	r.SetQuota(quota)
	m := r.start()
	for i := 1; ; i++ {
		r.log("a", dilemma(i))
		if i%step != 0 {
			continue
		}
		err := m.Sync(t.Context(), r)
		if errors.Is(err, cathedral.ErrQuota) {
			break
		}
		check(t, err)
	}
	restored := r.restore()
	r.wantPrefixes(restored)
	return len(restored.Ledgers[0].Records)
}

func TestFreeTierHoldsTenThousandEntries(t *testing.T) {
	t.Parallel()
	if n := fill(t, 1000/shrink, 2000/shrink); n < 10_000/shrink {
		t.Errorf("%d memories hold %d entries", 1000/shrink, n)
	}
}

// BenchmarkCapacity does the same at full size.
func TestOneAtATimePacksAsTightly(t *testing.T) {
	t.Parallel()
	const quota = 15
	single, bulk := fill(t, quota, 1), fill(t, quota, 500)
	// One at a time, the account is full as soon as its last segment is begun.
	if segment := bulk / (quota - 2); single < 10*quota || single < bulk-2*segment {
		t.Errorf("%d memories hold %d entries one at a time, and %d in bulk", quota, single, bulk)
	}
}

func BenchmarkCapacity(b *testing.B) {
	for name, step := range map[string]int{"bulk": 2000, "one-at-a-time": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(fill(b, 1000, step)), "entries")
			}
		})
	}
}

func TestPythonsAwkwardLedgerRoundTrips(t *testing.T) {
	full := sharedData(t, "python-ledger/full.json")
	ledger := must(must(refusal.ReadExport(bytes.NewReader(full))).Ledger())
	r := newRig(t, cathedraltest.Oldest)
	r.ledgers[ledger.Agent] = ledger.Records
	r.flush()
	if !bytes.Equal(r.restore().Ledgers[0].ExportFull(), bytes.TrimSpace(full)) {
		t.Error("the export differs from Python's")
	}
}
