package test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/front/api"
)

func inSupport(m *events.Message) { m.Channel = "support-1" }

func (s *system) grant(name string, args ...string) (token string) {
	s.t.Helper()
	return parse[api.Credential](s.t, s.run(append([]string{"agent", "add", name, "--json"}, args...)...).want(s.t, 0).stdout).Token
}

func asAgent(name, token string) []nats.Option {
	return []nats.Option{nats.UserInfo(name, token), nats.CustomInboxPrefix("_INBOX." + name)}
}

func reasons(s *system) (all []string) {
	for _, r := range s.report().Rejected {
		all = append(all, r.Reason)
	}
	return all
}

// closedSystem has secrets in a channel and a ledger, and the credentials of a spy.
func closedSystem(t *testing.T) (s *system, spy string) {
	s = up(t, "--require-credentials")
	spy = s.grant("spy", "--channel", "support-*")
	s.feed(lines(
		command("role:any", "j1", saying("the secret")), command("spy", "j2", saying("the secret")),
		command("welder", "j3", saying("the secret")), msg("welder", events.WordFailure, "j3"), refusalOf("welder", "the secret", true),
	), "publish", "-").want(t, 0)
	return s, spy
}

func TestAnAgentIsRefusedEverythingForbiddenOverHTTP(t *testing.T) {
	t.Parallel()
	s, spy := closedSystem(t)
	const get, post = http.MethodGet, http.MethodPost
	for _, c := range []struct {
		status             int
		method, path, body string
	}{
		{202, post, "/v1/events", lines(msg("spy", events.WordEvent, "", inSupport))},
		{403, post, "/v1/events", lines(msg("welder", events.WordEvent, "", inSupport))},
		{403, post, "/v1/events", "[" + lines(refusalOf("welder", "forged", false)) + "]"},
		{403, post, "/v1/events", lines(msg("spy", events.WordEvent, ""))},
		{403, post, "/v1/events", lines(msg("spy", events.WordEvent, "", inSupport, func(m *events.Message) { m.Via = "operator" }))},
		{400, post, "/v1/events", string(must(events.Fact{ID: "1", Source: "spy", Body: events.Attestation{}}.Encode()))},
		{403, post, "/v1/ledgers/welder/entries", "{}"},
		{403, post, "/v1/agents/welder/inbox", "{}"},
		{403, post, "/v1/agents/spy/channel", `{"channel": "shop"}`},
		{403, post, "/v1/agents/spy/outcome", `{"channel": "shop", "correlation_id": "j3"}`},
		{200, post, "/v1/agents/spy/inbox", `{"roles": ["any"]}`},
		{200, post, "/v1/agents/spy/tasks", `{"roles": ["any"]}`},
		{403, post, "/v1/identity/welder/ask", `{"asker": "planner"}`},
		{200, get, "/v1/commitments?channel=support-1", ""},
		{403, get, "/v1/commitments", ""},
		{403, get, "/v1/findings?channel=shop", ""},
		{403, get, "/v1/trace/shop/j3", ""},
		{403, get, "/v1/receipts/commitments/shop/j3", ""},
		{403, get, "/", ""},
		{200, get, "/v1/trust/welder", ""},
		{200, get, "/v1/ledgers/welder/export", ""},
		{401, get, "/v1/ledgers/welder/export?full=true", ""},
		{401, get, "/v1/ledgers/welder/entries?full=true", ""},
		{401, get, "/v1/receipts/ledgers/welder", ""},
		{401, post, "/v1/identity/welder/plan", "{}"},
		{401, get, "/v1/export", ""},
		{401, get, "/v1/backup", ""},
		{401, post, "/v1/amendments", "{}"},
		{401, post, "/v1/grants", "{}"},
	} {
		status, answer := s.request(c.method, c.path, c.body, "Authorization", "Bearer "+spy)
		if status != c.status || strings.Contains(answer, "the secret") || strings.Contains(answer, `"j3"`) {
			t.Errorf("%s %s %.60s gives %d, want %d: %.300s", c.method, c.path, c.body, status, c.status, answer)
		}
	}
	s.wantStatus(401, "needs a token", get, "/v1/findings", "")
	s.wantStatus(200, "ready", get, "/readyz", "")
	if paths := filesWith(s.dir, spy); len(paths) > 0 {
		t.Errorf("the token is stored in %s", paths)
	}
}

func TestAnAgentIsRefusedEverythingForbiddenOverNATS(t *testing.T) {
	t.Parallel()
	s, token := closedSystem(t)
	for _, options := range [][]nats.Option{nil, asAgent("welder", token)} {
		if _, err := nats.Connect(s.NATS, options...); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting without its own credential gives %v", err)
		}
	}
	spy, js := s.connect(asAgent("spy", token)...)
	overheard := make(chan *nats.Msg, 1000)
	for _, subject := range []string{">", "_INBOX.>", "_INBOX.welder.>", "_R_.>", "keepword.msg.>", "keepword.refusal.*", "keepword.probe.*", "keepword.probe.welder"} {
		must(spy.ChanSubscribe(subject, overheard))
	}
	forged, before := must(msg("welder", events.WordDone, "j1").Encode()), s.report()
	for _, subject := range []string{
		"keepword.msg.shop.welder", "keepword.refusal.welder", "keepword.inbox.welder", "keepword.attestations.0", "keepword.log.0.control",
		"keepword.query.verifier.records", "keepword.replicas.tracker", "$JS.API.STREAM.DELETE.MESSAGES", "$JS.API.STREAM.MSG.GET.REFUSALS",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if answer, err := spy.RequestWithContext(ctx, subject, forged); err == nil {
			t.Errorf("%s answered %s", subject, answer.Data)
		}
		cancel()
		// The server does not check where it is asked to send an answer.
		if err := spy.PublishRequest("keepword.msg.shop.spy", subject, must(msg("spy", events.WordEvent, "").Encode())); err != nil {
			t.Fatal(err)
		}
	}
	wantText(t, string(must(spy.Request("keepword.channel.spy", []byte(`{"channel": "shop"}`), patience)).Data), "no grant for the channel")
	must(js.Publish(t.Context(), "keepword.msg.support-1.spy", must(msg("spy", events.WordEvent, "", inSupport).Encode())))

	welder, _ := s.connect(asAgent("welder", s.grant("welder", "--channel", "shop"))...)
	must(welder.Subscribe("keepword.probe.welder", func(m *nats.Msg) { _ = m.Respond([]byte(`{"refused": "a"}`)) }))
	wantText(t, string(must(welder.Request("keepword.inbox.welder", nil, patience)).Data), "the secret")
	operator, _ := s.connect(nats.Token(s.token()))
	must(operator.Request("keepword.probe.welder", []byte("the secret"), patience))
	if err := spy.Flush(); err != nil || len(overheard) > 0 {
		t.Errorf("the spy overheard %d messages, %v", len(overheard), err)
	}
	after := s.report()
	if after.Messages != before.Messages+1 || len(after.Attestations) != len(before.Attestations) || !slices.Contains(reasons(s), `subject: spy has no grant for the channel "shop"`) {
		t.Errorf("after the spy: %+v", after)
	}

	s.run("agent", "revoke", "spy").want(t, 0)
	eventually(t, "the spy is cut off", spy.IsClosed)
	if _, err := nats.Connect(s.NATS, asAgent("spy", token)...); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a revoked credential gives %v", err)
	}
	s.wantStatus(401, "in force", http.MethodGet, "/v1/trust", "", "Authorization", "Bearer "+token)
	s.grant("spy", "--channel", "support-*")
	if _, err := nats.Connect(s.NATS, asAgent("spy", embedded.Password(s.token(), "spy"))...); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("its password for probes gives %v once it has a token", err)
	}
	s.run("agent", "revoke", "spy").want(t, 0)
	s.run("agent", "list").want(t, 0, "agent, revoked", "support-*")
	s.wantReplay()
	s.wantSchemas("grant")
}

func TestRelaysAndReaders(t *testing.T) {
	t.Parallel()
	s, _ := closedSystem(t)
	relay := []string{"Authorization", "Bearer " + s.grant("bridge", "--channel", "shop", "--relay-for", "painter")}
	reader := []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("ada:"+s.grant("ada", "--reader")))}
	s.stop()
	s.up("--require-credentials")

	s.wantStatus(202, "", http.MethodPost, "/v1/events", lines(msg("painter", events.WordDone, "j1")), relay...)
	s.wantStatus(403, "speak as welder", http.MethodPost, "/v1/events", lines(msg("welder", events.WordDone, "j1")), relay...)
	wantText(t, s.run("export").stdout, `\"agent\":\"painter\",\"accepted\":{`, `\"via\":\"bridge\"`)

	s.grant("painter", "--channel", "*")
	s.feed(lines(command("painter", "j5", inSupport, saying("the secret"))), "publish", "-").want(t, 0)
	s.wantStatus(403, "painter via bridge has no grant", http.MethodPost, "/v1/agents/painter/channel", `{"channel": "support-1"}`, relay...)
	_, stored := s.request(http.MethodPost, "/v1/events", lines(msg("painter", events.WordStatus, "j5", inSupport)), "Authorization", "Bearer "+s.token())
	s.wantStatus(403, "bridge has no grant", http.MethodPost, "/v1/agents/painter/receipt", fmt.Sprintf(`{"seq": %d}`, parse[api.Stored](t, stored).Seq), relay...)
	for _, call := range []string{"inbox", "tasks"} {
		status, answer := s.request(http.MethodPost, "/v1/agents/painter/"+call, "{}", relay...)
		if status != 200 || strings.Contains(answer, `"j5"`) {
			t.Errorf("the relay's %s gives %d: %s", call, status, answer)
		}
	}

	s.wantStatus(200, "j5", http.MethodPost, "/v1/agents/operator/channel", `{"channel": "support-1"}`, reader...)
	s.wantStatus(401, "", http.MethodGet, "/", "")
	s.wantStatus(200, "<html", http.MethodGet, "/", "", reader...)
	s.wantStatus(403, "reader", http.MethodPost, "/v1/events", lines(msg("ada", events.WordEvent, "")), reader...)
	s.wantStatus(401, "", http.MethodGet, "/v1/ledgers/welder/export?full=true", "", reader...)
}

func TestAnAgentsLimits(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.grant("planner", "--channel", "shop", "--max-open", "2", "--rate", "0")
	s.grant("meter", "--channel", "shop", "--rate", "1")
	talk := []events.Message{command("welder", "j1"), command("welder", "j2"), command("welder", "j3"), msg("welder", events.WordDone, "j1"), command("welder", "j4")}
	for i := range 200 {
		talk = append(talk, msg("meter", events.WordEvent, "", saying(fmt.Sprint(i))))
	}
	talk = append(talk,
		command("meter", "j5", func(m *events.Message) { m.Sender = "boss" }), msg("meter", events.WordDone, "j5"),
		command("meter", "j6", inSupport, func(m *events.Message) { m.Sender = "boss" }))
	s.feed(lines(talk...), "publish", "-").want(t, 0)
	refused := reasons(s)
	wantRows(t, slices.Compact(slices.Clone(refused)),
		"source: planner is at its cap of 2 open commitments; wait for one to close, or CANCEL one",
		"source: meter is over its limit of 1 messages a second; send this one again later",
		`target: meter has no grant for the channel "support-1", so could not answer`)
	s.run("commitments", "--agent", "meter").want(t, 0, "FULFILLED")
	s.run("send", "command", "one more", "--agent", "planner", "--to", "welder", "--channel", "shop", "--wait").want(t, 1, "cap of 2")
	if r := s.report(); len(r.Commitments) != 4 || r.Messages < 4+10 {
		t.Errorf("%d commitments and %d messages got through", len(r.Commitments), r.Messages)
	}
	s.wantReplay()
}

func TestAnAgentsTokenNeverBecomesTheOperators(t *testing.T) {
	t.Parallel()
	s := up(t)
	env := []string{"KEEPWORD_TOKEN=" + s.grant("spy", "--channel", "shop")}
	s.stop()
	start(t, env, "keepword", "up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").wait().want(t, 2, "must not become the operator's")
}
