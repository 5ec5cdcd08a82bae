package test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
)

func TestAnExpiryDuringAnOutageIsHeldAgainstNobody(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	addr := freeAddr()
	s.up("--nats", addr, "--grace", "0")
	s.say(command("welder", "before", within(time.Millisecond)))
	eventually(t, "the first has expired", func() bool { return len(s.report().Attestations) == 1 })
	const timeout = 3 * time.Second
	s.say(command("welder", "during", within(timeout)))
	due := time.Now().Add(timeout)

	// This agent speaks the moment that the server is back, which must not get ahead of the outage's record.
	conn := must(nats.Connect(s.NATS, nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0)))
	defer conn.Close()
	s.kill()
	eventually(t, "it is past due", func() bool { return time.Now().After(due) && conn.IsReconnecting() })
	if err := conn.Publish("keepword.msg.shop.welder", must(msg("welder", events.WordDone, "during").Encode())); err != nil {
		t.Fatal(err)
	}
	s.up("--nats", addr, "--grace", "0")
	eventually(t, "the reply is judged", func() bool { return slices.Contains(findings(s.report()), "late_reply welder during") })
	s.say(command("welder", "after", within(time.Millisecond)))
	eventually(t, "the last has expired", func() bool { return slices.Contains(findings(s.report()), "expired welder after") })

	if got, want := attestations(s.report()), []string{"after FLAGGED 0.7", "before FLAGGED 0.7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	s.run("trace", "shop", "during").want(t, 0, "fell due while keepword was down")
	s.wantRecomputed(s.run("replay", "--json").want(t, 0).stdout)
	s.run("replay", "--bundle", writeFile(t, "bundle.jsonl", s.run("export", "--channel", "shop").want(t, 0).stdout), "--key", s.key()).want(t, 0)
}

func TestAnAgentCannotDeclareAnOutage(t *testing.T) {
	t.Parallel()
	forged := string(must(events.Fact{ID: "1", Source: "keepword", Body: events.Outage{}}.Encode()))
	s := up(t, "--without", "ingest", "--grace", "0")
	s.say(command("welder", "j", within(time.Nanosecond)))
	_, js := s.connect()
	must(js.Publish(t.Context(), "keepword.msg.shop.welder", []byte(forged)))
	s.service("ingest", "--http", "127.0.0.1:0").await(`"message":"started"`)
	if r := s.report(); len(r.Rejected) != 1 || len(r.Findings) != 1 || r.Findings[0].Text[:6] != "welder" {
		t.Errorf("got %v rejected, and the findings %+v", r.Rejected, r.Findings)
	}
}

func TestSendSetsTheFieldsOfRules2(t *testing.T) {
	t.Parallel()
	s := up(t, "--loop", "2")
	send := func(agent string, args ...string) result {
		return s.run(append([]string{"send", "--agent", agent, "--channel", "shop", "--re", "j"}, args...)...)
	}
	send("planner", "command", "--to", "welder", "--id", "first").want(t, 0)
	send("planner", "cancel").want(t, 0)
	send("planner", "command", "--to", "role:metal", "--min-trust", "0.4", "--expect", "called=cut", "--expect", "called=weld",
		"--expect", "creates=survey.txt", "--json").want(t, 0, `"min_trust": 0.4`)
	send("planner", "query", "--min-trust", "2").want(t, 2, "from 0 to 1")
	send("welder", "done", "--in-reply-to", "first").want(t, 1, "late_reply", "an earlier request")
	send("welder", "status", "--tool-failed").want(t, 2, "needs --tool")
	send("welder", "status", "--tool", "cut", "--tool-arguments", `{"cm": 5}`, "--tool-result", "neat").want(t, 0)
	send("welder", "status", "--tool", "weld", "--tool-failed").want(t, 0)

	send("planner", "handoff", "--to", "smith").want(t, 0)
	welder := api.Agent{Client: api.Client{URL: s.URL, Token: s.token()}, Name: "welder"}
	if !slices.ContainsFunc(must(welder.Inbox(t.Context(), events.InboxRequest{})).Items, func(i events.Item) bool {
		return i.Message != nil && i.Message.Target == "smith"
	}) {
		t.Error("the agent that it was taken from was not told")
	}
	send("planner", "handoff", "--to", "smith").want(t, 1, "handoff_loop")
	s.run("artefact", "put", artefacts+"/survey.txt").want(t, 0)
	send("smith", "done", "--agent-version", "v2", "--inferred")

	s.run("trace", "shop", "j").want(t, 0, "smith DONE (inferred)", `tool "weld" must have been called with success, but its newest call failed`, "An adapter inferred")
	s.sees(report.TaskPath(events.Ref{Channel: "shop", CorrelationID: "j"}), "(inferred)")
	a := s.report().Attestations[0]
	if got := fmt.Sprint(a.Agent, " ", a.AgentVersion, " ", a.Inferred, " ", len(a.Violations)); got != "smith v2 true 1" {
		t.Errorf("got %+v", a)
	}
}
