package test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/service/alert"
	"github.com/keepword/keepword/internal/testenv"
)

func TestATeamWithAFastLiar(t *testing.T) {
	t.Parallel()
	s := up(t, "--settings", filepath.Join(testenv.Root(), "examples", "team", "settings.toml"))
	start(t, nil, "team", s.NATS)
	s.run("agent", "add", "ada", "--person", "--channel", "main").want(t, 0)
	asker := start(t, nil, "keepword", "send", "command", "Add up the first squares", "--url", s.URL, "--agent", "ada", "--to", "planner", "--re", "sum", "--wait")
	s.awaitAsked("main", "sum/how-many")
	eventually(t, "the pool is whole", func() bool { return len(s.available("squarer")) == 3 })
	s.run("send", "response", "60", "--agent", "ada", "--re", "sum/how-many").want(t, 0)
	asker.wait().want(t, 0, "73810")

	r, lies, last := s.report(), 0, map[string]events.Attestation{}
	for _, a := range r.Attestations {
		last[a.CorrelationID] = a
		if a.Agent == "hasty" {
			lies++
		}
	}
	if lies == 0 || lies > 10 || len(r.Findings) != lies || len(last) != 61 {
		t.Errorf("the liar had %d tasks, of %d that were judged, and the findings are %q", lies, len(last), findings(r))
	}
	for _, a := range last {
		if a.Verdict != events.Sound || a.Agent != "planner" && a.Basis != events.Checked {
			t.Errorf("a task ended with %+v", a)
		}
	}
	for _, f := range r.Findings {
		if f.Agent != "hasty" {
			t.Errorf("an honest agent has a finding: %s", f.Text)
		}
	}
	s.wantReplay()
}

func (s *system) available(role string) (agents []string) {
	_, body := s.request(http.MethodPost, "/v1/agents/planner/available", fmt.Sprintf(`{"role": %q}`, role), "Content-Type", "application/json")
	for _, a := range parse[events.Availability](s.t, body).Agents {
		agents = append(agents, a.Agent)
	}
	return agents
}

// offered returns the tasks that a welder is offered, by correlation id.
func (s *system) offered(agent string) map[string]uint64 {
	_, body := s.request(http.MethodPost, "/v1/agents/"+agent+"/tasks", `{"roles": ["welder"]}`, "Content-Type", "application/json")
	ids := map[string]uint64{}
	for _, task := range parse[events.Tasks](s.t, body).Tasks {
		ids[task.Commitment.CorrelationID] = task.Commitment.ID
	}
	return ids
}

func (s *system) claims(agent string, commitment uint64) bool {
	_, body := s.request(http.MethodPost, "/v1/agents/"+agent+"/claim", fmt.Sprintf(`{"commitment": %d, "worker": "w"}`, commitment), "Content-Type", "application/json")
	return parse[events.Claim](s.t, body).Held
}

// finish has an agent end n new COMMANDs with a word.
func (s *system) finish(agent string, word events.Word, n int, changes ...func(*events.Message)) {
	s.t.Helper()
	for range n {
		request := command(agent, "")
		request.CorrelationID = request.ID
		s.say(request, msg(agent, word, request.ID, changes...))
	}
}

func TestTrustGovernsOffersAndClaims(t *testing.T) {
	t.Parallel()
	s := up(t)
	atLeast := func(level float64) func(*events.Message) { return func(m *events.Message) { m.MinTrust = level } }
	s.finish("steady", events.WordDone, 5)
	s.say(bluff("fence")...)
	s.say(command("role:welder", "plain"), command("role:welder", "careful", atLeast(0.7)), command("role:welder", "delicate", atLeast(0.9)))
	s.report()

	var offers map[string]uint64
	eventually(t, "the trusted agent is offered two", func() bool { offers = s.offered("steady"); return len(offers) == 2 })
	if got := s.offered("bluffer"); len(got) != 1 || got["plain"] == 0 || s.claims("bluffer", offers["careful"]) {
		t.Errorf("the liar is offered %v, or could claim more", got)
	}
	if got := s.available("welder"); !slices.Equal(got, []string{"steady", "bluffer"}) {
		t.Errorf("available are %q", got)
	}
	s.run("commitments", "--state", "live").want(t, 0, "a trust of 0.9: steady has 0.82; bluffer has 0.36.")
	s.run("send", "command", "x", "--agent", "planner", "--to", "role:saint", "--min-trust", "0.99").want(t, 0, "cannot be reached")

	s.run("agent", "suspend", "steady", "--reason", "an audit").want(t, 0)
	if got := s.offered("steady"); len(got) > 0 || s.claims("steady", offers["plain"]) || slices.Contains(s.available("welder"), "steady") {
		t.Errorf("a suspended agent is offered %v, could claim, or is available", got)
	}
	s.run("trust", "steady").want(t, 0, "suspended")
	s.run("agent", "resume", "steady", "--reason", "it passed").want(t, 0)
	eventually(t, "it can claim again", func() bool { return s.claims("steady", offers["careful"]) })

	s.grant("steady", "--channel", "*")
	s.run("agent", "revoke", "steady").want(t, 0, "careful", "amend reassign")
	s.run("amend", "reassign", "--agent", "steady", "--to", "spare", "--reason", "revoked").want(t, 0, "Reassigned 1 commitment")
	s.say(msg("spare", events.WordDone, "careful"))
	wantRows(t, findings(s.report()), "false_done bluffer fence")
	s.run("trust", "spare").want(t, 0, "0.63")
	s.wantReplay()
}

func TestTrustIsExplained(t *testing.T) {
	t.Parallel()
	s := up(t)
	version := func(name string) func(*events.Message) { return func(m *events.Message) { m.AgentVersion = name } }
	s.finish("welder", events.WordDone, 40, version("v1"))
	between := s.report().AsOf.Add(time.Microsecond).Format(time.RFC3339Nano)
	s.finish("welder", events.WordFailure, 12, version("v2"))
	s.finish("welder", events.WordDecline, 1, version("v2"))
	s.say(command("capability:paint", "wall"), msg("painter", events.WordDone, "wall"))
	s.grant("ada", "--person", "--channel", "*")
	s.finish("ada", events.WordFailure, 1)

	s.run("trust", "welder", "--min", "0.7").want(t, 0, "12 failures, 1 decline", "Version v2 is worse than v1 (99% sure): 0 of its 13 tasks went well, against 40 of 40.", "SOUND", "FLAGGED")
	s.run("trust", "welder", "--min-recent", "0.7").want(t, 1, "recent score of 0.40")
	s.run("trust", "welder", "--until", between, "--min-recent", "0.9").want(t, 0, "no flags")
	s.run("trust", "painter").want(t, 0, "By capability", "paint ")
	s.run("trust", "Weldr").want(t, 0, `has never spoken; is "welder" meant?`)
	s.run("trust", "Weldr", "--min", "0.5").want(t, 1, "no score to hold to a level")
	s.run("trust", "ada").want(t, 0, "is not scored")
	wantNoText(t, s.run("trust").want(t, 0).stdout, "ada")
	eventually(t, "the gauge follows", func() bool {
		_, metrics := s.request(http.MethodGet, "/metrics", "")
		return strings.Contains(metrics, `keepword_trust{agent="welder",kind="recent"} 0.40`) && !strings.Contains(metrics, `agent="ada"`)
	})
}

func TestFailureIsVisible(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t)
	s := up(t, "--settings", hook.settings("disk_above = 0\nrecent_below = 0.3"))
	hook.alerts(1)
	const formula = `=HYPERLINK("x")`
	s.finish("welder", events.WordFailure, 2, saying("the gas ran out"))
	s.say(command("welder", "again"), msg("welder", events.WordFailure, "again"), command("plumber", "again"), msg("plumber", events.WordDecline, "again", saying("not my trade")))
	s.say(command("painter", formula), msg("painter", events.WordDone, formula), msg("critic", events.WordReview, formula, func(m *events.Message) { m.Verdict = events.Challenge }))
	s.say(command("roofer", "roof"), msg("roofer", events.WordFailure, "roof"), command("roofer", "roof"), msg("roofer", events.WordDone, "roof"))

	s.run("report").want(t, 0, "0 findings", "Failed, and not done since (3)", "Challenged DONEs (1)", "critic challenged painter's DONE")
	later := s.report().AsOf.Add(time.Microsecond).Format(time.RFC3339Nano)
	wantNoText(t, s.run("report", "--since", later).want(t, 0, "Nothing.").stdout, "Failed", "Challenged")
	s.run("report", "--since", "yesterday", "--until", later).want(t, 0, "Failed, and not done since (3)")
	s.run("report", "--since", "teatime").want(t, 2, "18:00")
	s.run("activity", "welder").want(t, 0, "FAILURE", "the gas ran out")
	s.run("activity", "weldor").want(t, 0, `is "welder" meant?`)

	rows := must(csv.NewReader(strings.NewReader(s.run("commitments", "--csv", "--agent", "painter").want(t, 0).stdout)).ReadAll())
	if len(rows) != 2 || !slices.Contains(rows[1], "'"+formula) || rows[1][slices.Index(rows[0], "TOOK")] == "-" {
		t.Errorf("the table is %q", rows)
	}

	kinds := map[alert.Kind]int{}
	for _, a := range hook.alerts(7) {
		kinds[a.Kind]++
	}
	if kinds[alert.KindFailure] != 4 || kinds[alert.KindChallenge] != 1 || kinds[alert.KindTrust] != 1 {
		t.Errorf("the alerts are %v", kinds)
	}
}
