package test

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
)

func batchOf(messages ...events.Message) string {
	return "[" + strings.ReplaceAll(strings.TrimSpace(lines(messages...)), "\n", ",") + "]"
}

func TestAnAgentOverItsRateIsRefusedBeforeAnythingIsStored(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	meter, other := s.grant("meter", "--channel", "shop", "--rate", "1"), s.grant("other", "--channel", "shop")
	post := func(token string, messages ...events.Message) *http.Response {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/events", strings.NewReader(batchOf(messages...))))
		request.Header.Set("Authorization", "Bearer "+token)
		response := must(http.DefaultClient.Do(request))
		_ = response.Body.Close()
		return response
	}
	want := func(status int, token string, messages ...events.Message) {
		t.Helper()
		response := post(token, messages...) //nolint:bodyclose // It is closed.
		if wait, _ := strconv.Atoi(response.Header.Get("Retry-After")); response.StatusCode != status || status == 429 && (wait < 2 || wait > 51) {
			t.Errorf("%s gave %s with Retry-After %d, want %d", messages[0].Word, response.Status, wait, status)
		}
	}
	var readings, refusals []events.Message
	for i := range 500 {
		readings, refusals = append(readings, msg("meter", events.WordEvent, "", saying(fmt.Sprint(i)))), append(refusals, refusalOf("meter", fmt.Sprint(i), false))
	}
	want(202, meter, readings...)
	want(429, meter, msg("meter", events.WordEvent, ""))
	want(202, meter, refusals...)
	want(429, meter, refusalOf("meter", "one more", false))
	want(202, other, command("meter", "j1", func(m *events.Message) { m.Sender = "other" }))
	want(202, meter, msg("meter", events.WordDone, "j1"))
	if r := s.report(); int(r.Messages)+len(r.Rejected) != 1002 || r.Commitments[0].State != events.StateFulfilled {
		t.Errorf("%d messages were accepted and %d rejected, and the commitment is %s", r.Messages, len(r.Rejected), r.Commitments[0].State)
	}
}

func TestAReplyInACallCountsAgainstTheRate(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	token := s.grant("meter", "--channel", "shop", "--rate", "1")
	post := func(path, body string) int {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	done := msg("meter", events.WordDone, "j1")
	replying := fmt.Sprintf(`{"worker": "w", "reply": {"commitment": 1, "event": %s}}`, lines(done))
	got := []int{
		post("/v1/agents/meter/tasks", replying),
		post("/v1/events", batchOf(slices.Repeat([]events.Message{done}, 1000)...)),
		post("/v1/agents/meter/tasks", replying),
		post("/v1/agents/meter/tasks", `{"worker": "w"}`),
	}
	if want := []int{200, 202, 429, 200}; !slices.Equal(got, want) {
		t.Errorf("a reply, a flood of closing words, a reply and a plain call gave %v, want %v", got, want)
	}
}

func TestAFloodOnNATSIsCutOff(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	token := s.grant("meter", "--channel", "shop", "--rate", "1")
	flooder, _ := s.connect(asAgent("meter", token)...)
	other, _ := s.connect(asAgent("other", s.grant("other", "--channel", "shop"))...)
	for _, c := range []struct {
		conn *nats.Conn
		name string
	}{{other, "other"}, {flooder, "meter"}} {
		for range 4000 {
			_ = c.conn.Publish("keepword.receipt."+c.name, []byte("x")) // It fails once it is cut off.
		}
	}
	s.await(`cut off the agent \"meter\"`)
	eventually(t, "the connection is closed", flooder.IsClosed)
	_, js := s.connect(asAgent("meter", token)...)
	done := msg("meter", events.WordDone, "j1")
	if _, err := js.Publish(t.Context(), done.Subject(events.DefaultPrefix), must(done.Encode())); err != nil {
		t.Errorf("after coming back, its DONE gave %v", err)
	}
	if err := other.Flush(); err != nil {
		t.Errorf("an agent within its rate was cut off too: %v", err)
	}
}

func TestStalledUploadsHoldUpOnlyTheirSender(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	slow, other := s.grant("slow", "--channel", "shop"), s.grant("other", "--channel", "shop")
	for range 16 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))
		defer conn.Close()
		fmt.Fprintf(conn, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
			"Content-Type: application/cloudevents-batch+json\r\nContent-Length: 9999\r\n\r\n[   ", slow)
	}
	s.report() // Meanwhile the front takes them up.
	s.wantStatus(202, "", http.MethodPost, "/v1/events", batchOf(msg("other", events.WordEvent, "")), "Authorization", "Bearer "+other)
}

func TestWhatAWorkerMayNotReadHidesNothing(t *testing.T) {
	t.Parallel()
	s := up(t)
	worker := api.Agent{Client: api.Client{URL: s.URL, Token: s.grant("worker", "--channel", "support-*")}, Name: "worker"}
	var talk []events.Message
	for i := range 1100 {
		talk = append(talk, command("role:any", fmt.Sprint("hidden-", i)))
	}
	s.feed(lines(append(talk, command("role:any", "mine", inSupport))...), "publish", "-").want(t, 0)
	pools := events.Pools{Roles: []string{"any"}}
	if tasks := must(worker.Tasks(t.Context(), events.TasksRequest{Pools: pools})).Tasks; len(tasks) != 1 || tasks[0].Commitment.CorrelationID != "mine" {
		t.Errorf("the tasks are %+v", tasks)
	}
	page := must(worker.Inbox(t.Context(), events.InboxRequest{Pools: pools, Paging: events.Paging{Wait: events.Duration(events.MaxWait)}}))
	if len(page.Items) != 1 || page.Items[0].Message.CorrelationID != "mine" {
		t.Errorf("the inbox has %+v", page.Items)
	}
}

func TestPagesOfLargeEntriesAreShort(t *testing.T) {
	t.Parallel()
	s := up(t)
	const entries = 24
	for i := range entries {
		s.say(refusalOf("welder", fmt.Sprint(i, strings.Repeat("x", 200<<10)), false))
	}
	first := s.wantStatus(200, `"next"`, http.MethodGet, "/v1/ledgers/welder/entries?limit=1000", "")
	all := parse[listing.Page[ledger.Row]](t, s.run("ledger", "show", "welder", "--json").want(t, 0).stdout)
	if len(first) > 3<<20 || len(all.Rows) != entries {
		t.Errorf("a page has %d bytes, and all of them %d entries", len(first), len(all.Rows))
	}
}
