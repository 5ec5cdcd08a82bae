package mirror_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

var (
	sealKey  = must(format.ParseKey(strings.Repeat("5e", 32)))
	otherKey = must(format.ParseKey(strings.Repeat("07", 32)))
	epoch    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	trusted  = format.Summary{Trust: format.Trust{
		AsOf:         epoch,
		Overall:      format.Weights{Score: 0.7, For: 3.2, Against: 0.8},
		Capabilities: map[string]format.Weights{"<weld>": {Score: 0.63, For: 0.7}},
	}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A machine is the local state of one installation.
type machine struct {
	origin string

	mu        sync.Mutex
	ledgers   map[string][]refusal.Record
	summaries map[string]format.Summary
}

func newMachine(origin string) *machine {
	return &machine{origin: origin, ledgers: map[string][]refusal.Record{}, summaries: map[string]format.Summary{}}
}

func (m *machine) Origin(context.Context) (string, error) { return m.origin, nil }

func (m *machine) Heads(context.Context) (map[string]format.Head, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	heads := map[string]format.Head{}
	for agent := range m.summaries {
		heads[agent] = format.Head{}
	}
	for agent, records := range m.ledgers {
		heads[agent] = format.HeadOf(records)
	}
	return heads, nil
}

// Records returns short pages, as a source behind a message bus would.
func (m *machine) Records(_ context.Context, agent string, from, limit int) ([]refusal.Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	records := m.ledgers[agent]
	return records[min(from, len(records)):min(from+min(limit, 100), len(records))], nil
}

func (m *machine) Summary(_ context.Context, agent string) (format.Summary, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.summaries[agent]
	s.Refusals.Total = len(m.ledgers[agent])
	return s, nil
}

func (m *machine) log(agent string, contents ...refusal.Content) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range contents {
		head := format.HeadOf(m.ledgers[agent])
		sum := sha256.Sum256([]byte(agent + head.Hash))
		at := epoch.Add(time.Duration(head.Entries)*time.Minute + time.Duration(sum[9])*3907*time.Microsecond)
		entry := refusal.NewEntry(c, at, fmt.Sprintf("%x", sum[:8]), head.Hash)
		m.ledgers[agent] = append(m.ledgers[agent], refusal.Record{Entry: entry, Holdout: head.Entries%5 == 2, Derived: c.IsDerived()})
	}
}

var oddities = []string{
	"a < b > c", "<b>x</b>", "<", ">", "nul\x00", " \t\r\n", "拒绝这项任务", "👩‍🚀", `"\u003c\`, "\u2028\x7f", "REFUSAL_LEDGER:a\n",
}

// noise returns n characters that hardly compress.
func noise(seed, n int) string {
	random, text := rand.New(rand.NewPCG(uint64(seed), 1)), make([]rune, n)
	for i := range text {
		text[i] = ' ' + random.Int32N(95)
	}
	return string(text)
}

// awkward returns contents first to end. Every thousandth, from the tenth, is
// larger than a memory.
func awkward(first, end int) (contents []refusal.Content) {
	for i := first; i < end; i++ {
		odd := oddities[i%len(oddities)]
		c := refusal.Content{Situation: odd + noise(i, 90) + odd, Options: []string{odd, "wait"}, Refused: odd, Reason: "secret " + odd}
		if i%1000 == 9 {
			c.Situation = noise(i, 7500)
		}
		if i%7 == 0 {
			c.Tags = []string{refusal.DerivedTag}
		}
		contents = append(contents, c)
	}
	return contents
}

// A rig is a machine and the account that it is mirrored to.
type rig struct {
	*machine
	*cathedraltest.Server
	*cathedraltest.Account
	t testing.TB
}

func newRig(t testing.TB, v cathedraltest.Version) *rig {
	server := cathedraltest.New(t, v)
	return &rig{newMachine("first"), server, server.NewAccount(), t}
}

func eachVersion(t *testing.T, test func(*testing.T, cathedraltest.Version)) {
	for _, v := range cathedraltest.Versions() {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// start is a persister starting with no memory of any before it. Its clock stands still.
func (r *rig) start(changes ...func(*mirror.Config)) *mirror.Mirror {
	cfg := mirror.Config{Key: sealKey, Shared: r.Client(), Now: func() time.Time { return epoch }}
	for _, change := range changes {
		change(&cfg)
	}
	return must(mirror.New(cfg))
}

func (r *rig) flush() {
	r.t.Helper()
	check(r.t, r.start().Flush(r.t.Context(), r))
}

func (r *rig) restore() mirror.Restored {
	r.t.Helper()
	restored, err := r.start().Restore(r.t.Context())
	check(r.t, err)
	return restored
}

// stored returns the memories of one kind in ledger order.
func (r *rig) stored(kind format.Kind) []cathedral.Memory {
	part := func(m cathedral.Memory) format.Part { p, _ := sealKey.Open(m.Content); return p }
	memories := slices.DeleteFunc(r.Memories(), func(m cathedral.Memory) bool { return part(m).Kind != kind })
	slices.SortFunc(memories, func(a, b cathedral.Memory) int {
		return (part(a).First-part(b).First)*1000 + part(a).Number - part(b).Number
	})
	return memories
}

// wantWhole fails unless restored has the machine's ledgers, byte for byte.
func (r *rig) wantWhole(restored mirror.Restored) {
	r.t.Helper()
	agents := slices.Sorted(maps.Keys(r.ledgers))
	if len(restored.Ledgers) != len(agents) {
		r.t.Fatalf("restored %d ledgers, want %d", len(restored.Ledgers), len(agents))
	}
	for i, got := range restored.Ledgers {
		want := refusal.Ledger{Agent: agents[i], Records: r.ledgers[agents[i]]}
		sameMarks := slices.EqualFunc(got.Records, want.Records, func(a, b refusal.Record) bool { return a.Derived == b.Derived })
		if !sameMarks || !bytes.Equal(got.ExportFull(), want.ExportFull()) {
			r.t.Fatalf("the ledger of %q differs: %d entries, want %d", want.Agent, len(got.Records), len(want.Records))
		}
	}
}

// wantPrefixes fails unless restored has only beginnings of the machine's ledgers.
func (r *rig) wantPrefixes(restored mirror.Restored) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, got := range restored.Ledgers {
		if _, shared := refusal.Compare(got, refusal.Ledger{Records: r.ledgers[got.Agent]}); shared != len(got.Records) {
			r.t.Errorf("the ledger of %q is wrong from index %d", got.Agent, shared)
		}
	}
}
