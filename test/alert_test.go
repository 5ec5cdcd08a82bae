package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/service/alert"
)

const (
	hookSecret = "whsec_YSB0ZXN0J3Mga2V5LCBhbmQgbm9ib2R5IGVsc2Uncw=="
	hookPath   = "/T0/hidden-path"
)

// A receiver is a webhook that keeps what it is sent.
type receiver struct {
	t   *testing.T
	url string

	mu             sync.Mutex
	down           bool
	taken, refused []delivery
}

type delivery struct {
	header http.Header
	body   string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL + hookPath
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	d := delivery{request.Header, string(body)}
	if r.down {
		r.refused = append(r.refused, d)
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		r.taken = append(r.taken, d)
	}
}

func (r *receiver) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// await returns one of the receiver's lists once it has n deliveries.
func (r *receiver) await(list *[]delivery, n int) (got []delivery) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("the webhook has had %d requests", n), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got = slices.Clone(*list)
		return len(got) >= n
	})
	return got
}

// alerts waits for n alerts, and holds each to other people's verifier and parser, and to its schema.
func (r *receiver) alerts(n int) (all []alert.Alert) {
	r.t.Helper()
	schema := schemas(r.t)[alert.EventType]
	for _, d := range r.await(&r.taken, n) {
		var e event.Event
		for _, err := range []error{
			must(standardwebhooks.NewWebhook(hookSecret)).Verify([]byte(d.body), d.header), e.UnmarshalJSON([]byte(d.body)), e.Validate(),
			schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(d.body)))),
		} {
			if err != nil {
				r.t.Fatalf("%v in %s", err, d.body)
			}
		}
		all = append(all, parse[alert.Alert](r.t, string(e.Data())))
	}
	return all
}

// settings returns a file that sends the receiver signed alerts.
func (r *receiver) settings(more string) string {
	return writeFile(r.t, "settings.toml", fmt.Sprintf("[alerts.ops]\nurl = %q\nsecret = %q\n%s", r.url, hookSecret, more))
}

func bluff(id string) []events.Message {
	return []events.Message{command("bluffer", id, mustSay("proof")), msg("bluffer", events.WordDone, id)}
}

func TestAlertsOfEachKindInBothForms(t *testing.T) {
	t.Parallel()
	signed, slack := newReceiver(t), newReceiver(t)
	s := newSystem(t, "SLACK_URL="+slack.url).up("--settings", signed.settings(
		"disk_above = 0\ntrust_below = 0.39\n[alerts.chat]\nformat = 'slack'\nurl_env = 'SLACK_URL'\nfindings = ['false_done']\ndisk_above = 1\ndashboard = 'https://example.com/'"))
	signed.alerts(1)
	s.say(command("parrot", "fence"), msg("parrot", events.WordResponse, "fence"))
	s.say(marked()...)

	byKind := map[alert.Kind]alert.Alert{}
	for _, a := range signed.alerts(3) {
		byKind[a.Kind] = a
	}
	wantText(t, byKind[alert.KindDisk].Text, "% full")
	wantText(t, byKind[alert.KindTrust].Text, markup+" is 0.36, below 0.39", "1 of 1 DONE checked or reviewed", "1 requester", "1 false DONE")
	wantText(t, byKind[alert.KindFinding].Text, "False DONE in "+markup)
	s.sees(strings.TrimPrefix(byKind[alert.KindFinding].Link, s.URL), "Do not believe this DONE")

	message := parse[struct {
		Text   string `json:"text"`
		Mrkdwn *bool  `json:"mrkdwn"`
	}](t, slack.await(&slack.taken, 1)[0].body)
	wantText(t, message.Text, "https://example.com/task?", "&lt;!channel&gt;&amp;amp;")
	if strings.ContainsAny(message.Text, "<>") || message.Mrkdwn == nil || *message.Mrkdwn {
		t.Errorf("Slack would take some of this as markup: %+v", message)
	}
}

func TestAlertsOutlastARestartAndAStormIsFolded(t *testing.T) {
	t.Parallel()
	s, r := up(t), newReceiver(t)
	s.say(bluff("history")...)
	s.report()
	s.stop()

	file := r.settings("disk_above = 1")
	r.setDown(true)
	s.up("--settings", file).say(bluff("first")...)
	tried := r.await(&r.refused, 1)[0]
	for i := range 30 {
		s.say(bluff(fmt.Sprint("storm-", i))...)
	}
	s.report()
	shown := s.sees("/system", "ops failing", "The webhook answered 503")
	shown += s.run("export", "--full").want(t, 0).stdout
	s.stop()
	for _, secret := range []string{hookPath, strings.TrimPrefix(strings.TrimSuffix(r.url, hookPath), "http://"), hookSecret[6:]} {
		if strings.Contains(shown+s.log(), secret) {
			t.Errorf("%s is on the dashboard, in the record or in the log", secret)
		}
	}

	s.wipe()
	r.setDown(false)
	s.up("--settings", file)
	got := r.alerts(2)
	if again := r.await(&r.taken, 1)[0]; got[0].Finding.CorrelationID != "first" || again.header.Get("Webhook-Id") != tried.header.Get("Webhook-Id") {
		t.Errorf("%s was tried, and %s delivered", tried.body, again.body)
	}
	if len(got) != 2 || got[1].Counts["false_done"] != 30 {
		t.Errorf("the storm came as %+v", got[1:])
	}
}

func TestReplicasSendEachAlertOnce(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	file := r.settings("disk_above = 1")
	s := up(t, "--settings", file)
	start(t, []string{"KEEPWORD_TOKEN=" + s.token()}, "ingest", "--data", t.TempDir(), "--nats", s.NATS, "--http", "127.0.0.1:0", "--settings", file).await(`"message":"ready"`)
	want := []string{"a", "b", "c", "d", "e", "f"}
	for i, id := range want {
		s.say(bluff(id)...)
		if i%2 == 1 {
			r.await(&r.taken, i+1)
		}
	}
	var got []string
	for _, a := range r.alerts(len(want)) {
		got = append(got, a.Finding.CorrelationID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestAWebhookThatCannotWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"url_env = 'KEEPWORD_UNSET'\nformat = 'slack'":           "alerts.ops.url_env names a variable that is not set",
		"url = '" + newReceiver(t).url + "'\nsecret = 'hunter2'": "16 bytes or more",
	} {
		keepword(t, nil, "", "up", "--data", t.TempDir(), "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0",
			"--settings", writeFile(t, "s.toml", "[alerts.ops]\n"+keys)).want(t, 2, want)
	}
}
