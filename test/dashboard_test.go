package test

import (
	"fmt"
	"html"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/testenv"
)

// markup is a valid name that means something in HTML, in a URL and to Slack.
const markup = `"><img src=x onerror="window.broken=1"><!channel>&amp;/../*b*`

func mustSay(text string) func(*events.Message) {
	return func(m *events.Message) { m.Expect.Contains = text }
}

func handoff(from, correlationID, to string) events.Message {
	return msg(from, events.WordHandoff, correlationID, func(m *events.Message) { m.Target = to })
}

func ledgerEntry(agent, situation string, holdout bool) events.Message {
	return msg(agent, events.WordRefusal, "", func(m *events.Message) {
		m.Refusal = &events.Refusal{Situation: situation, Options: []string{"wait", markup}, Refused: markup, Reason: markup, Tags: []string{markup}, Holdout: holdout}
	})
}

// marked returns a conversation with markup wherever an agent chooses the text.
func marked() []events.Message {
	mark := func(m *events.Message) { m.Channel, m.Content = markup, "content "+markup }
	return []events.Message{
		command(markup, markup, mark, mustSay("<marquee>"), func(m *events.Message) { m.Capability = markup }),
		msg(markup, events.WordDone, markup, mark), command(markup, "open", mark), ledgerEntry(markup, markup, false),
	}
}

var (
	hiddenElements = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>`)
	tags           = regexp.MustCompile(`<[^>]*>`)
)

// textOf returns the words of a page.
func textOf(page string) string {
	return html.UnescapeString(strings.Join(strings.Fields(tags.ReplaceAllString(hiddenElements.ReplaceAllString(page, ""), " ")), " "))
}

// sees waits until a page of the dashboard has each text, and returns its HTML.
// It asks as the operator, who must be shown no more than anyone.
func (s *system) sees(path string, texts ...string) (page string) {
	s.t.Helper()
	for _, text := range texts {
		eventually(s.t, path+" shows "+text, func() bool {
			if !strings.Contains(textOf(page), text) {
				_, page = s.request(http.MethodGet, path, "", "Authorization", "Bearer "+s.token())
			}
			return strings.Contains(textOf(page), text)
		})
	}
	return page
}

func shop(id string) string { return report.TaskPath(events.Ref{Channel: "shop", CorrelationID: id}) }

func TestTheEmptyDashboardShowsACommandThatWorks(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	s := up(t)
	shown := regexp.MustCompile(`(?s)<pre[^>]*>(.*)</pre>`).FindStringSubmatch(s.sees("/", "Nothing has been said yet"))[1]
	shell := exec.CommandContext(t.Context(), testenv.Program(t, "sh"), "-c", html.UnescapeString(shown))
	shell.Env = environment("KEEPWORD_TOKEN=" + s.token())
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.sees("/", "Needs attention", "1 message")
}

func TestTheDashboardAnswersAnOperatorsQuestions(t *testing.T) {
	t.Parallel()
	s := up(t, "--stall", "1ms")
	s.say(
		command("router", "gate"), handoff("router", "gate", "welder"),
		msg("welder", events.WordCommand, "hinge", func(m *events.Message) { m.Target, m.Parent = "smith", "gate" }), msg("smith", events.WordDone, "hinge"),
		command("painter", "paint", mustSay("dry")), msg("painter", events.WordDone, "paint", func(m *events.Message) { m.Content = "It is dry" }),
		command("painter", "roof", func(m *events.Message) { m.Content = "Climb the roof" }),
		msg("painter", events.WordDecline, "roof", func(m *events.Message) { m.Content = "too high" }),
		ledgerEntry("painter", "A public dilemma", false), ledgerEntry("painter", "A held-out dilemma", true),
	)
	s.feed("oops", "publish", "-").want(t, 1)
	_, js := s.connect(nats.Token(s.token()))
	must(js.CreateConsumer(t.Context(), "LEDGER", jetstream.ConsumerConfig{Durable: "archive", FilterSubject: "keepword.ledger.0"}))

	s.sees("/", "1 stuck", "Stalled gate in shop welder", "welder 1 stalled 1 open", "1 rejected", "1 of 1 DONE checked or reviewed (100%)", "1 decline (1 reasoned)")
	s.sees("/search?q=gate", "Stalled gate in shop welder")
	s.sees("/work?agent=smith", "Nothing is owed.")
	s.sees(shop("gate"), "welder holds it now", "router HANDOFF to welder", "Subtask hinge This DONE is only a claim")
	s.sees(shop("paint"), "This DONE was checked", "It is dry")
	s.sees("/rejected", "MESSAGES #")
	s.sees("/system", "tracker ingest MESSAGES caught up", "ledger verifier REFUSALS caught up", "archive you LEDGER 6 records", "Off. Set CATHEDRAL_API_KEY", "Its signatures fit")
	page := s.sees(report.AgentPath("painter")+"&full=true", "A public dilemma", "2 entries withheld in all", "DONE 1 DECLINE 1")
	if strings.Contains(page, "held-out") || strings.Contains(page, "Climb the roof") {
		t.Error("a withheld entry is shown")
	}
	if status, _ := s.request(http.MethodGet, shop("never"), ""); status != http.StatusNotFound {
		t.Errorf("an unknown task is %d", status)
	}
}

func TestTheDashboardDoesWithoutAServiceThatIsDown(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "attestor,verifier,persister")
	s.say(command("welder", "gate"), msg("parrot", events.WordResponse, "fence"), command("smith", "hinge"), msg("smith", events.WordDone, "hinge"))
	if page := s.sees("/", "The attestor service is not answering.", "4 messages", "welder 1 open", "Reply to nothing fence", "unknown DONEs in doubt"); strings.Contains(page, "speaks against") {
		t.Error("DONEs are passed with nobody to judge them")
	}
	s.sees(shop("hinge"), "Its verdict is unknown")
	s.sees(report.AgentPath("parrot"), "RESPONSE 1", "The verifier service is not answering.")
	s.sees("/system", "attestor – not answering", "tracker ingest MESSAGES caught up", "The persister is not running")
}

func TestALongListComesInPages(t *testing.T) {
	t.Parallel()
	s := up(t)
	var log []events.Message
	for range 100 {
		log = append(log, command("welder", msg("", "", "").ID))
	}
	s.feed(lines(append(log, command("smith", "other"), command("welder", "the-last"))...), "publish", "-").want(t, 0)
	first := s.sees("/work?agent=welder", "Next page")
	next := regexp.MustCompile(`href="([^"]*)" rel="next"`).FindStringSubmatch(first)[1]
	if second := s.sees(html.UnescapeString(next), "the-last"); strings.Contains(first, "the-last") || strings.Count(second, "<tr data-key") != 1 {
		t.Errorf("the second page is %s", textOf(second))
	}
}

func TestATaskShowsItsEvidence(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.run("artefact", "put", writeFile(t, "cat.jpg", "a cat")).want(t, 0)
	long := "Deploy it.\n" + strings.Repeat("Mind the gap. ", 1000) + "Then stop."
	call := func(m *events.Message) {
		m.Tool = &events.ToolCall{Name: "push", Arguments: []byte(`{"to": "prod"}`), Result: []byte(`"` + strings.Repeat("log ", 2000) + `denied"`)}
	}
	s.say(
		command("ops", "deploy", saying(long)), msg("ops", events.WordStatus, "deploy", call),
		msg("ops", events.WordCommand, "probe", mustSay("green"), func(m *events.Message) { m.Target, m.Parent = "tester", "deploy" }),
	)
	s.sees(shop("probe"), "It is a subtask of deploy", "pending expect.contains Expected: green")
	s.say(msg("tester", events.WordDone, "probe", saying("green")), msg("planner", events.WordEvent, "deploy", saying("Hurry up")))
	s.feed(`{"specversion": "1.0", "id": "d", "source": "ops", "subject": "shop", "type": "io.keepword.message.done", "correlationid": "deploy",`+
		`"data": {"artefacts": ["cat.jpg"], "token": "a secret", "region": "north"}}`, "publish", "-").want(t, 0)
	page := s.sees(shop("deploy"), "This DONE is only a claim", "Then stop.", `called push failed {"to":`, "It cites the artefact cat.jpg", `"region"`, "Hurry up", "passed artefacts")
	if !strings.Contains(page, "Deploy it.\nMind") || strings.Contains(page, "a secret") || strings.Contains(page, "evidence bears it out") {
		t.Errorf("the page is %.2000s", textOf(page))
	}
	s.sees(html.UnescapeString(regexp.MustCompile(`href="([^"]*)">See it whole`).FindStringSubmatch(page)[1]), "log denied")
}

func TestSearch(t *testing.T) {
	t.Parallel()
	s, spy := closedSystem(t)
	s.publishAll([]events.Message{
		command("Pipe Fitter", "Order-4711", inSupport, saying("Mend the LEAKING pipe")), msg("Pipe Fitter", events.WordDone, "Order-4711", inSupport, saying("Sealed with tape")),
		command("welder", "j4", inSupport, saying("Call Jane Roe")),
		msg("welder", events.WordDecline, "j4", inSupport, func(m *events.Message) {
			m.Refusal = &events.Refusal{Situation: "a zebra", Options: []string{"a", "b"}, Refused: "a", Reason: "a zebra", Holdout: true}
		}),
	})
	const nothing = "No request or answer has all of these words"
	for text, want := range map[string]string{
		"pipe+leaking": "Mend the LEAKING pipe", "TAPE": "DONE Sealed with tape", "+order-47": "Order-4711 in support-1", "++pipe++FITTER+": "Agent Pipe Fitter",
		"secret": "j3 in shop", "jane": "Call Jane Roe", "leaking+tape": nothing, "zebra": nothing, "pipe&until=1h": nothing,
	} {
		s.sees("/search?q="+text, want)
	}
	asSpy := []string{"Authorization", "Bearer " + spy}
	s.wantStatus(200, "LEAKING", http.MethodGet, "/search?q=pipe", "", asSpy...)
	for _, text := range []string{"secret", "j3"} {
		s.wantStatus(200, nothing, http.MethodGet, "/search?q="+text, "", asSpy...)
	}
	s.wantStatus(404, "does not cover this channel", http.MethodGet, shop("j3"), "", asSpy...)
	for _, c := range s.report().Commitments {
		if c.Channel == "shop" {
			s.wantStatus(404, "no such request", http.MethodGet, fmt.Sprint("/steps?request=", c.ID), "", asSpy...)
		} else if c.CorrelationID == "j4" {
			s.run("redact", "--message", fmt.Sprint(c.ID), "--reason", "a name").want(t, 0)
		}
	}
	s.sees("/search?q=jane", nothing)
}

func TestEveryViewTakesAWindow(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "early", mustSay("x")), msg("welder", events.WordDone, "early"), command("smith", "second"), msg("smith", events.WordDone, "second"), command("operator", "third"))
	s.feed("oops", "publish", "-").want(t, 1)
	for path, shown := range map[string]string{
		"/?": "1 DONE in doubt", "/work?state=all&": "early", "/findings?": "early", "/doubts?": "second", "/inbox?": "third", "/agents?": "1 false DONE",
		"/agent?name=welder&": "early", "/rejected?": "MESSAGES #", "/search?q=early&": "early in shop", shop("early") + "&": "Do not believe",
	} {
		s.sees(path+"since=1h", shown)
		if page := textOf(s.sees(path+"until=1h", "Only what is until")); strings.Contains(page, shown) && path != "/?" || strings.Contains(page, "1 DONE in doubt") {
			t.Errorf("%s shows %q outside its window", path, shown)
		}
	}
	s.wantStatus(400, "is not a time", http.MethodGet, "/work?since=soon", "")
}

func TestPagesNeitherExcuseNorBlameWrongly(t *testing.T) {
	t.Parallel()
	s := up(t)
	question := func(m *events.Message) { m.Word = events.WordQuery }
	challenge := func(m *events.Message) { m.Verdict = events.Challenge }
	s.say(
		command("smith", "hinge"), msg("smith", events.WordFailure, "hinge"), command("smith", "hinge", question), msg("smith", events.WordResponse, "hinge"),
		command("innocent", "past", func(m *events.Message) { m.Deadline = time.Now().Add(-time.Hour) }),
		command("welder", "gate"), msg("welder", events.WordCommand, "bolt", func(m *events.Message) { m.Target, m.Parent = "boy", "gate" }),
		msg("boy", events.WordDone, "bolt", saying("Bolted")), msg("welder", events.WordDone, "gate"), msg("critic", events.WordReview, "bolt", challenge),
	)
	s.sees("/", "1 failed", "1 stuck")
	s.sees("/findings?agent=smith&state=attention", "Needs attention: 1 Failed")
	s.sees(report.AgentPath("smith"), "Needs attention: 1 Failed")
	s.sees("/work?state=expired", s.report().Findings[0].Text)
	s.sees("/doubts?agent=welder", "This DONE rests on a challenged one", "Bolted")
}
