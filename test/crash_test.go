package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A talker is a client under load. It sends one conversation after another, and
// like a real one sends again whatever was not acknowledged.
type talker struct {
	name    string
	random  *rand.Rand
	pending []events.Message
	acked   []events.Message
}

func newTalkers(seed uint64, n int) (talkers []*talker) {
	for i := range n {
		talkers = append(talkers, &talker{name: fmt.Sprint("t", i), random: rand.New(rand.NewPCG(seed, uint64(i)))})
	}
	return talkers
}

// next returns up to n messages that have not been acknowledged.
func (k *talker) next(n int) []events.Message {
	for len(k.pending) < n {
		id := fmt.Sprint(k.name, "-", len(k.acked)+len(k.pending))
		channel, agent := fmt.Sprint("channel-", k.random.IntN(40)), fmt.Sprint("agent-", k.random.IntN(3))
		in := func(m *events.Message) { m.Channel, m.Content = channel, "about "+id }
		word := []events.Word{events.WordDone, events.WordDone, events.WordResponse, events.WordFailure, events.WordDecline}[k.random.IntN(5)]
		k.pending = append(k.pending, command(agent, id, in), msg(agent, word, id, in))
		switch k.random.IntN(6) {
		case 0:
			k.pending = append(k.pending, msg("planner", events.WordReview, id, in, func(m *events.Message) { m.Verdict = events.Challenge }))
		case 1:
			k.pending = append(k.pending, msg(agent, events.WordRefusal, "", func(m *events.Message) {
				m.Refusal = &events.Refusal{Situation: id, Options: []string{"a", "b"}, Refused: "a", Reason: "no", Holdout: true}
			}))
		}
	}
	return k.pending[:n]
}

func (k *talker) ack(n int) { k.acked, k.pending = append(k.acked, k.pending[:n]...), k.pending[n:] }

// overHTTP sends one batch.
func (k *talker) overHTTP(ctx context.Context, url string) error {
	const size = 20
	var texts [][]byte
	for _, m := range k.next(size) {
		texts = append(texts, must(m.Encode()))
	}
	err := api.Client{URL: url}.Publish(ctx, texts...)
	if err == nil {
		k.ack(size)
	}
	return err
}

// overNATS sends one message.
func (k *talker) overNATS(ctx context.Context, js jetstream.JetStream) error {
	m := k.next(1)[0]
	_, err := js.Publish(ctx, m.Subject(events.DefaultPrefix), must(m.Encode()))
	if err == nil {
		k.ack(1)
	}
	return err
}

// wantAudit wants a report to be what audit makes of the acknowledged messages.
func wantAudit(t *testing.T, got report.Report, talkers []*talker) {
	t.Helper()
	var acked []events.Message
	for _, k := range talkers {
		acked = append(acked, k.acked...)
	}
	want := parse[outcome](t, keepword(t, nil, lines(acked...), "audit", "--json", "-").want(t, 0).stdout)
	want.Duplicates = int(got.Duplicates) // What was stored but not acknowledged was sent again.
	sameOutcome(t, outcomeOf(t, got), want)
	t.Logf("%d acknowledged messages, %d stored twice", len(acked), got.Duplicates)
}

// wantChains wants every ledger to verify, up to the head that the report gives.
func (s *system) wantChains(r report.Report) {
	s.t.Helper()
	if len(r.Refusals) == 0 {
		s.t.Fatal("there is no ledger")
	}
	for _, head := range r.Refusals {
		_, export := s.request(http.MethodGet, api.Path("/v1/ledgers", head.Agent)+"/export?full=true", "", "Authorization", "Bearer "+s.token())
		l, err := must(refusal.ReadExport(strings.NewReader(export))).Ledger()
		if err != nil || l.Head() != head.Hash || len(l.Records) != int(head.Entries) {
			s.t.Errorf("%s's chain of %d does not verify up to %+v: %v", head.Agent, len(l.Records), head, err)
		}
	}
}

func TestKilledTenTimesUnderLoad(t *testing.T) {
	t.Parallel()
	const seed = 2
	random, talkers := rand.New(rand.NewPCG(seed, 0)), newTalkers(seed, 3)
	s := newSystem(t)
	for range 10 {
		s.up()
		_, js := s.connect()
		ctx, cancel := context.WithCancel(t.Context())
		var load sync.WaitGroup
		var sent atomic.Int64
		for i, k := range talkers {
			load.Go(func() {
				for n := 0; n < 200 && (i == 0 && n < 20 && k.overHTTP(ctx, s.URL) == nil || i > 0 && k.overNATS(ctx, js) == nil); n++ {
					sent.Add(1)
				}
			})
		}
		enough := random.Int64N(150)
		for deadline := time.Now().Add(patience); sent.Load() < enough; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the load has stopped")
			}
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		s.kill()
		cancel()
		load.Wait()
	}
	s.up()
	for _, k := range talkers {
		if err := k.overHTTP(t.Context(), s.URL); err != nil {
			t.Fatal(err)
		}
	}
	before := s.report()
	wantAudit(t, before, talkers)
	s.wantChains(before)

	s.stop()
	s.wipe()
	if diff := cmp.Diff(before, s.up().report()); diff != "" {
		t.Errorf("the rebuilt report differs:\n%.4000s", diff)
	}
}

// Two of each service decide every input at once, and only the fence keeps them apart.
func TestTwinsRecordEachOutputOnce(t *testing.T) {
	t.Parallel()
	s := up(t)
	twin := &system{t: t, dir: t.TempDir(), NATS: s.NATS, env: []string{"KEEPWORD_TOKEN=" + s.token()}}
	twins := []*process{twin.service("attestor"), twin.service("verifier"), twin.service("ingest", "--http", "127.0.0.1:0")}
	twins[0].await("started")
	twins[1].await("started")
	twin.URL = parse[map[string]string](t, twins[2].await(`"message":"ready"`))["http"]

	talkers := newTalkers(3, 1)
	for i := range 30 {
		if err := talkers[0].overHTTP(t.Context(), []string{s.URL, twin.URL}[i%2]); err != nil {
			t.Fatal(err)
		}
	}
	wantAudit(t, s.report(), talkers)
	for _, p := range twins {
		p.stop()
	}
	wantAudit(t, s.report(), talkers)
}

func TestALostStreamStopsTheServices(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ stream, says string }{
		"an input":  {"MESSAGES", "it is gone, but COMMITMENTS was derived from it"},
		"an output": {"LEDGER", "that stream was made again"},
	} {
		t.Run(name, func(t *testing.T) {
			s := up(t)
			s.say(command("welder", "j1"), msg("welder", events.WordDecline, "j1", func(m *events.Message) { m.Content = "no" }))
			s.report()
			_, js := s.connect(nats.Token(s.token()))
			if err := js.DeleteStream(t.Context(), c.stream); err != nil {
				t.Fatal(err)
			}
			s.kill()
			keepword(t, nil, "", "up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").want(t, 2, c.says)
		})
	}
}

func TestAnOlderStreamStopsTheServices(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.stop()
	streams, old := filepath.Join(s.dir, "nats"), filepath.Join(t.TempDir(), "nats")
	if err := os.CopyFS(old, os.DirFS(streams)); err != nil {
		t.Fatal(err)
	}
	s.up().say(command("welder", "j1"))
	s.stop()
	if err := errors.Join(os.RemoveAll(streams), os.Rename(old, streams)); err != nil {
		t.Fatal(err)
	}
	keepword(t, nil, "", "up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").want(t, 2, "an older backup was put back")
}
