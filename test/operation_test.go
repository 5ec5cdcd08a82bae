//go:build unix

package test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/spans"
	"github.com/keepword/keepword/internal/front/api"
)

// shares returns how many partitions each ready replica of a stage has.
func (s *system) shares(stage string) (counts []int) {
	for _, r := range must(api.Get[api.Status](s.t.Context(), api.Client{URL: s.URL, Token: s.token()}, "/v1/status", nil)).Replicas {
		if r.Stage == stage && r.Ready {
			counts = append(counts, len(r.Partitions))
		}
	}
	return counts
}

func (s *system) awaitShares(stage string, want ...int) {
	s.t.Helper()
	var got []int
	defer func() {
		if !slices.Equal(got, want) {
			s.t.Logf("the shares are %d, and the status is:\n%s", got, s.run("status").stdout)
		}
	}()
	eventually(s.t, "the partitions are shared out", func() bool {
		got = s.shares(stage)
		return slices.Equal(got, want)
	})
}

func TestReplicasShareAndTakeOver(t *testing.T) {
	t.Parallel()
	s, k := up(t, "--without", "attestor"), newTalkers(5, 1)
	s.run("status").want(t, 1, "Writes: synced", "NO REPLICA RUNS THE ATTESTOR")
	replica := func() *process {
		p := start(t, []string{"KEEPWORD_TOKEN=" + s.token()}, "attestor", "--nats", s.NATS, "--data", t.TempDir())
		p.await("started")
		return p
	}
	talk := func() {
		for range 3 {
			if err := k[0].overHTTP(t.Context(), s.URL); err != nil {
				t.Fatal(err)
			}
		}
	}
	first, second := replica(), replica()
	s.awaitShares("attestor", 8, 8)
	talk()

	// One that is paused loses its share, and on waking writes nothing twice.
	_ = first.cmd.Process.Signal(syscall.SIGSTOP)
	talk()
	wantAudit(t, s.report(), k)
	_ = first.cmd.Process.Signal(syscall.SIGCONT)
	replica()
	s.awaitShares("attestor", 6, 5, 5)
	talk()
	second.kill()
	talk()
	wantAudit(t, s.report(), k)
	s.run("status").want(t, 0, "0 2 4 6")
	s.wantReplay()
}

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	// The attestor starts first, and waits for a server on a port that was free.
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	s := newSystem(t, "KEEPWORD_TOKEN=a-token")
	s.NATS = "nats://" + free.Addr().String()
	attestor := s.service("attestor", "--health", "127.0.0.1:0")
	own := &system{t: t, URL: parse[map[string]string](t, attestor.await("listening"))["health"]}
	own.wantStatus(200, "alive", http.MethodGet, "/livez", "")
	own.wantStatus(503, "waiting for NATS", http.MethodGet, "/readyz", "")
	_ = free.Close()
	s.up("--without", "attestor", "--nats", free.Addr().String())
	attestor.await("started")
	own.wantStatus(200, "ready", http.MethodGet, "/readyz", "")

	s.say(command("welder", "j1"), msg("welder", events.WordResponse, "j1"))
	s.wantStatus(200, "wrong_word", http.MethodGet, "/v1/findings", "")
	metrics := own.wantStatus(200, "", http.MethodGet, "/metrics", "") + s.wantStatus(200, "", http.MethodGet, "/metrics", "")
	wantText(t, metrics, `keepword_findings_total{kind="wrong_word"} 1`, `keepword_messages_total 2`, `keepword_facts_total{stage="tracker",type="transition"} 2`, `keepword_lag_records{stage="attestor"} 0`)
	for line := range strings.Lines(metrics) {
		if strings.Contains(line, "welder") && !strings.HasPrefix(line, "keepword_trust{") {
			t.Errorf("an agent's name is a label outside the one gauge that is bounded: %s", line)
		}
	}

	// It finds the server again after a restart.
	s.kill()
	s.up("--without", "attestor", "--nats", free.Addr().String())
	s.say(command("welder", "j2"), msg("welder", events.WordDone, "j2"))
	eventually(t, "the attestor is back", func() bool {
		_, answer := s.request(http.MethodGet, "/v1/attestations", "")
		return strings.Contains(answer, "SOUND")
	})
}

func TestAFullStreamRefusesTheNewAndKeepsTheOld(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "j1"))
	_, js := s.connect(nats.Token(s.token()))
	info := must(js.Stream(t.Context(), "MESSAGES")).CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) + 10
	must(js.UpdateStream(t.Context(), info.Config))
	s.wantStatus(507, "no room", http.MethodPost, "/v1/events", lines(command("welder", "j2")))
	s.feed(lines(command("welder", "j3"), command("welder", "j4")), "publish", "-").want(t, 2, "no room")
	if r := s.report(); len(r.Commitments) != 1 || r.Commitments[0].CorrelationID != "j1" {
		t.Errorf("got %+v", r.Commitments)
	}
}

func TestTracesCarryThrough(t *testing.T) {
	t.Parallel()
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traced := func(m *events.Message) { m.TraceParent = "00-" + trace + "-" + parent + "-01" }
	s := up(t, "--settings", writeFile(t, "s.toml", `checks.weld = {subject = "checks.weld", timeout = "1ms"}`))
	s.report() // The settings have passed through.
	conn, _ := s.connect(nats.Token(s.token()))
	attested := must(conn.SubscribeSync("keepword.attestations.*"))
	s.say(
		command("welder", "gate", traced, func(m *events.Message) { m.Capability = "weld" }),
		msg("welder", events.WordCommand, "steel", within(time.Millisecond), func(m *events.Message) { m.Parent = "gate" }, traced),
		msg("welder", events.WordHandoff, "gate", func(m *events.Message) { m.Target = "painter" }),
	)
	s.awaitFindings("expired  steel")
	s.say(msg("painter", events.WordDone, "gate", traced))
	for range 4 { // The expiry, the pending check, its answer and the finding.
		fact := must(attested.NextMsg(patience))
		wantText(t, string(fact.Data), trace)
		wantText(t, fact.Header.Get("Content-Type"), "application/cloudevents+json")
	}

	received := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { received <- string(must(io.ReadAll(r.Body))) }))
	defer collector.Close()
	s.run("spans", "--endpoint", collector.URL).want(t, 0, "Sent 3 spans")
	got := parse[spans.Request](t, <-received).ResourceSpans[0].ScopeSpans[0].Spans
	if got[0].TraceID != trace || got[0].ParentID != parent || got[1].Start != got[0].End || got[2].ParentID != got[0].SpanID || got[2].Status.Code != 2 {
		t.Errorf("got %+v", got)
	}

	choosy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old for `+r.Header.Get("Team")+`"}}`)
	}))
	defer choosy.Close()
	keepword(t, []string{"OTEL_EXPORTER_OTLP_HEADERS=team=night%20shift"}, "", "spans", "--url", s.URL, "--data", s.dir, "--endpoint", choosy.URL).
		want(t, 2, "rejected 2 spans", "too old for night shift")
}
