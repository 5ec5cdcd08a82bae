package test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

func TestSettingsApplyFromThenOn(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "old"), msg("welder", events.WordDone, "old"), command("welder", "untimed"))
	s.stop()
	s.wipe()
	s.env = []string{"KEEPWORD_CONFIDENCE_DONE=0.2"}
	s.up("--default-timeout", "100ms", "--grace", "0", "--confidence-expired", "0.9")
	s.say(command("welder", "new", within(time.Hour)), msg("welder", events.WordDone, "new"), command("welder", "timed"))
	s.awaitFindings("expired welder timed")
	wantRows(t, attestations(s.report()), "new SOUND 0.2", "old SOUND 0.7", "timed FLAGGED 0.9")
	s.run("up", "--settings", writeFile(t, "s.toml", "confidence.done = 2")).want(t, 2, "confidence.done must be")
}

func TestTrustExplainsItself(t *testing.T) {
	t.Parallel()
	s := up(t)
	weld := func(m *events.Message) { m.Capability = "weld" }
	s.say(
		command("welder", "j1", weld), msg("welder", events.WordDone, "j1"),
		command("welder", "j2", expecting(events.Expect{Artefact: "ghost.txt"})), msg("welder", events.WordDone, "j2"),
		command("welder", "j3"), msg("welder", events.WordDecline, "j3", func(m *events.Message) { m.Content = "unsafe" }),
	)
	s.run("trust", "welder").want(t, 0, "0.44", "1 of 2 (50%)", "1 false DONE, 1 decline (1 reasoned)", "weld ", "planner", `"ghost.txt" must exist`)
	e := parse[trust.Explanation](t, s.run("trust", "welder", "--json").want(t, 0).stdout)
	if len(e.Capabilities) != 1 || e.Capabilities[0].Score != 0.62963 || len(e.Movers) != 3 || e.Movers[0].Moved <= 0 || e.Movers[1].CorrelationID != "j2" {
		t.Errorf("got %+v", e)
	}
	s.run("trust", "welder", "--min", "0.4").want(t, 0)
	s.run("trust", "welder", "--min", "0.5").want(t, 1, "below 0.5")
	s.run("trust", "--min", "0.5").want(t, 1, "welder's score")
	s.run("trust", "stranger", "--min", "0.6").want(t, 1, "Nothing speaks for or against")
}

func TestTheMorningAfterAnOutage(t *testing.T) {
	t.Parallel()
	s := up(t, "--grace", "0")
	talk := []events.Message{command("welder", "failed"), msg("welder", events.WordFailure, "failed"), command("welder", "stuck")}
	for i := range 120 {
		talk = append(talk, command("welder", fmt.Sprint(i), within(time.Millisecond), func(m *events.Message) { m.Channel = fmt.Sprint("c", i%2) }))
	}
	s.feed(lines(talk...), "publish", "-").want(t, 0)
	eventually(t, "all have expired", func() bool { return len(s.report().Findings) == 120 })

	void := []string{"amend", "void", "--agent", "welder", "--kind", "expired", "--since", "1h", "--reason", "the network was down"}
	s.runAnonymously(void...).want(t, 2, "operator's token")
	s.run("amend", "void", "--agent", "welder").want(t, 2, "reason")
	s.run("amend", "void", "--reason", "everything").want(t, 2, "give ids")
	s.run("amend", "void", "9999", "--reason", "a slip").want(t, 2, "nothing was amended")
	s.run(append(void, "--dry-run")...).want(t, 0, "This would void 120 attestations")
	s.run(void...).want(t, 0, "Voided 120 attestations")
	s.run(void...).want(t, 0, "No attestation")
	s.run("amend", "acknowledge", "--kind", "expired", "--reason", "seen").want(t, 0, "Acknowledged 120 findings")
	s.run("amend", "cancel", "--channel", "shop", "--id", "stuck", "--by", "ada", "--reason", "the planner is gone").want(t, 0, "Cancelled 1 commitment")

	s.stop()
	s.wipe()
	r := s.up("--grace", "0").report()
	wantRows(t, attestations(r), "failed FLAGGED 0.6")
	if len(r.Attestations) != 121 || len(r.Findings) != 120 || r.Trust[0].Score != 0.384615 {
		t.Errorf("the record was rewritten, or the score is off: %d attestations, %d findings, %+v", len(r.Attestations), len(r.Findings), r.Trust)
	}
	s.run("report").want(t, 0, "acknowledged 120 findings")
	s.run("findings", "--state", "open").want(t, 0, "No findings.")
	s.run("trace", "shop", "stuck").want(t, 0, "cancelled by ada")
	s.run("amend", "void", nth("%d", 1), "--reason", "one by its id").want(t, 0, "Voided 1 attestation")
}

func TestListsAndTraces(t *testing.T) {
	t.Parallel()
	s := up(t)
	to := func(target string) func(*events.Message) {
		return func(m *events.Message) { m.Target, m.Parent = target, "gate" }
	}
	s.say(
		command("welder", "gate", func(m *events.Message) { m.Content = "Repair the gate" }),
		msg("welder", events.WordCommand, "steel", to("store")), msg("store", events.WordFailure, "steel"),
		msg("welder", events.WordHandoff, "gate", to("painter")), msg("painter", events.WordDone, "gate"),
		command("role:metal", "fence", func(m *events.Message) { m.Channel = "yard" }),
	)
	s.run("trace", "shop", "gate").want(t, 0, "COMMAND gate, owed by painter to planner: FULFILLED", "planner COMMAND → welder: Repair the gate",
		"├─ COMMAND steel, owed by store to welder: FAILED", "│  ├─ ", "welder HANDOFF → painter", nth("! unfinished_subtask-%d", 4))
	s.run("trace", "shop", "nothing").want(t, 2, "nothing was asked")

	ids := func(args ...string) (rows []string, next string) {
		page := parse[listing.Page[events.Commitment]](t, s.run(append([]string{"commitments", "--json"}, args...)...).want(t, 0).stdout)
		for _, c := range page.Rows {
			rows = append(rows, c.CorrelationID+"/"+c.Obligor)
		}
		return rows, page.Next
	}
	first, next := ids("--limit", "3")
	rest, _ := ids("--after", next)
	wantRows(t, append(first, rest...), "fence/", "gate/painter", "steel/store", "gate/welder")
	for _, c := range []struct{ args, want []string }{
		{[]string{"--agent", "welder", "--oldest"}, []string{"gate/welder", "steel/store"}},
		{[]string{"--state", "live"}, []string{"fence/"}},
		{[]string{"--channel", "shop", "--state", "failed"}, []string{"steel/store"}},
		{[]string{"--kind", "query"}, nil},
		{[]string{"--until", "1h"}, nil},
	} {
		got, _ := ids(c.args...)
		wantRows(t, got, c.want...)
	}
	s.run("findings", "--agent", "painter", "--since", "1h").want(t, 0, `subtask "steel" had FAILED`)
	s.run("findings", "--kind", "typo").want(t, 2, "must be one of")
	s.wantStatus(400, `"field": "agnet"`, http.MethodGet, "/v1/commitments?agnet=welder", "")
}
