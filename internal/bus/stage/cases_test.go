package stage_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const casesDir = "../../../test/testdata/cases/"

// TestTimedCases runs the cases that a real server cannot, since it stamps records
// with its own clock. Here each is stored at the time in its message. The report
// must not depend on whether the stages keep up, or start after an outage.
func TestTimedCases(t *testing.T) {
	cases := map[string]events.Rules{"expiry-is-fair": events.Rules1, "time": events.Rules1, "trust-decays": events.Rules1}
	for _, path := range must(filepath.Glob(casesDir + "rules-2/*.jsonl")) {
		cases["rules-2/"+strings.TrimSuffix(filepath.Base(path), ".jsonl")] = events.Rules2
	}
	if len(cases) == 3 {
		t.Fatal("found no cases for rules 2")
	}
	for name, rules := range cases {
		for _, outage := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/outage=%t", name, outage), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					got := parseOutcome(t, must(json.Marshal(runCase(t, name, rules, outage))))
					want := parseOutcome(t, must(os.ReadFile(casesDir+name+".expected.json")))
					if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.0001)); diff != "" {
						t.Errorf("the report differs (-want +got):\n%s", diff)
					}
				})
			})
		}
	}
}

func runCase(t *testing.T, name string, rules events.Rules, outage bool) report.Report {
	b := &bus.Bus{Prefix: events.DefaultPrefix, Messages: new(bus.Stream), Commitments: new(bus.Stream), Attestations: new(bus.Stream)}
	messages, commitments, attestations := stage.NewMemoryStream(), stage.NewMemoryStream(), stage.NewMemoryStream()
	trackerDB, attestorDB := stage.OpenStore(t), stage.OpenStore(t)
	tracker := stage.NewInMemory(daemon.Stage(b, pipeline.Tracker, pipeline.Env{}), messages, commitments, trackerDB)
	env := pipeline.Env{Record: record{messages: messages, tracker: tracker, tracked: trackerDB}}
	runners := []*stage.Runner{tracker, stage.NewInMemory(daemon.Stage(b, pipeline.Attestor, env), commitments, attestations, attestorDB)}

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	start := sync.OnceFunc(func() {
		for _, r := range runners {
			running.Go(func() {
				if err := r.Run(ctx); err != nil {
					t.Error(err)
				}
			})
		}
	})
	catchUp := func() {
		start()
		for _, r := range runners {
			if _, err := r.Sync(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}

	for _, msg := range must(b.ForEachPartition("upgrade", events.Upgrade{Rules: rules})) {
		must(messages.Store(time.Unix(0, 0), msg))
	}
	var clock time.Time
	for line := range bytes.Lines(must(os.ReadFile(casesDir + name + ".jsonl"))) {
		m := must(events.Decode(nil, line))
		subject := b.LogSubject(bus.PartitionOf(m.Channel), bus.KindMessage, events.EscapeName(m.Channel), events.EscapeName(m.Sender))
		clock = m.Time
		must(messages.Store(clock, &nats.Msg{Subject: subject, Data: line}))
		if !outage {
			catchUp()
		}
	}
	// A silent partition's clock moves only with a tick, which ingest would send.
	for partition := range bus.Partitions {
		must(messages.Store(clock, must(bus.Control(b.LogSubject(partition, bus.KindControl), events.Tick{}))))
	}
	catchUp()
	return reportOf(ctx, trackerDB, attestorDB, clock)
}

func reportOf(ctx context.Context, trackerDB, attestorDB *store.DB, clock time.Time) report.Report {
	tracker, attestor := trackerDB.Begin(), attestorDB.Begin()
	defer tracker.Close()
	defer attestor.Close()
	states := pipeline.States{views.Ingest: tracker.Tx, views.Attestor: attestor.Tx, views.Verifier: state.New(nil)}
	return must(report.Gather(ctx, states.Reader(clock), report.Whole))
}

// A record has the evidence that these cases ask for. The embedded Record is nil.
type record struct {
	pipeline.Record
	messages *stage.MemoryStream
	tracker  *stage.Runner
	tracked  *store.DB
}

func (record) Artefact(context.Context, string, uint64) (string, error) { return "", nil }

func (r record) Subtasks(ctx context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	return askTracker(ctx, r, commitment.Subtasks, q)
}

func (r record) LastCall(ctx context.Context, q commitment.CallQuery) (attest.Call, error) {
	return askTracker(ctx, r, commitment.LastCall, q)
}

func askTracker[Query, Answer any](ctx context.Context, r record, read func(*state.Tx, Query) Answer, q Query) (none Answer, _ error) {
	if _, err := r.tracker.Sync(ctx); err != nil {
		return none, err
	}
	return store.View(r.tracked, func(tx *state.Tx) Answer { return read(tx, q) })
}

func (r record) Message(_ context.Context, seq uint64) (events.Message, error) {
	return events.Decode(nil, r.messages.Records()[seq-1].Data)
}

// An outcome is what an expected report says of the tracker and the attestor.
type outcome struct {
	Messages, Duplicates int
	Rejected             []struct{}
	Commitments          []struct{ Channel, CorrelationID, Kind, Requester, Obligor, State string }
	Attestations         []struct {
		Channel, CorrelationID, Agent, Verdict string
		Confidence                             float64
		Revoked                                bool
	}
	Findings []struct{ Channel, CorrelationID, Kind, Agent string }
	Trust    []struct {
		Agent string
		Score float64
	}
}

func parseOutcome(t *testing.T, text []byte) (o outcome) {
	// This way of matching names also ignores underscores.
	if err := json.Unmarshal(text, &o, json.MatchCaseInsensitiveNames(true)); err != nil || len(o.Commitments) == 0 || o.Commitments[0].CorrelationID == "" {
		t.Fatalf("no commitments were read from %s; error: %v", text, err)
	}
	sortRows(o.Commitments)
	sortRows(o.Attestations)
	sortRows(o.Findings)
	sortRows(o.Trust)
	return o
}

func sortRows[V any](rows []V) {
	slices.SortFunc(rows, func(a, b V) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
