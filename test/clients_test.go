package test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

const (
	// longLease is too long for a renewal to be what tells a handler to stop.
	longLease  = time.Hour
	shortLease = 300 * time.Millisecond

	traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

func traced(m *events.Message) { m.TraceParent = traceParent }

func TestTheClientsAreEquals(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		shared := up(t)
		for name, play := range map[string]func(*scenario){
			"work is run before it is reported":         workIsRun,
			"the asker sees progress and the verdict":   askerSeesProgress,
			"tools and artefacts bear a DONE out":       toolsAndArtefacts,
			"the reply waits for an upload":             uploads,
			"a large result is an artefact":             largeResult,
			"nothing is said once a task has ended":     silenceAfterTheEnd,
			"nothing is said once a claim is lost":      silenceAfterALostClaim,
			"a hung handler fails at its limit":         hungHandler,
			"a subtask is retried":                      subtaskRetried,
			"subtasks end with their task":              subtasksCancelled,
			"a worker that takes over asks nothing new": subtasksOutliveACrash,
			"a person takes time to answer":             personAnswers,
			"trust and availability":                    trustAndAvailability,
			"a function is recorded":                    functionRecorded,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newScenario(t, shared, l)
				s.planner = s.member("planner")
				play(s)
			})
		}
	})
}

func workIsRun(s *scenario) {
	type row struct {
		handler string
		word    events.Word
		text    string
	}
	rows := []row{{"steps", events.WordDone, "three"}, {"failing steps", events.WordFailure, "out of gas"}}
	if s.name != "Go" {
		rows = append(rows, row{"async", events.WordDone, "awaited"}, row{"async failure", events.WordFailure, "out of gas"},
			row{"async steps", events.WordDone, "three"}, row{"unrun", events.WordFailure, "has not been run"},
			row{"stream", events.WordFailure, "has not been run"}, row{"function", events.WordFailure, "has not been run"},
			row{"error", events.WordFailure, "out of gas"}, row{"held error", events.WordFailure, "out of gas"},
			row{"bad response", events.WordFailure, "status 500"}, row{"map", events.WordDone, `{"a":[1,2]}`}, row{"object", events.WordDone, "1.50"},
			row{"bytes", events.WordDone, `{"a":"héllo","b":{"base64":"/29r","text":"` + "\ufffdok"})
	}
	if s.name == "TypeScript" {
		rows = append(rows, row{"response", events.WordDone, "fetched"})
	}
	if s.name == "Python" {
		rows = append(rows, row{"future", events.WordDone, "future"})
	}
	s.serve(longLease, 0)
	for _, row := range rows {
		request := s.order(row.handler, traced)
		judgement := map[events.Word]events.Judgement{events.WordDone: events.JudgementKept, events.WordFailure: events.JudgementBroken}[row.word]
		s.wantOutcome(request, judgement, row.word, row.text)

		var contents []string
		for _, m := range s.said(func(m events.Received) bool {
			return m.CorrelationID == request.ID && m.Sender == s.worker && m.Content != ""
		}) {
			contents = append(contents, m.Content)
			if m.InReplyTo != request.ID || m.AgentVersion != "v7" || m.TraceParent != traceParent {
				s.t.Errorf("%s: %s has inreplyto %q, agentversion %q and traceparent %q", row.handler, m.Word, m.InReplyTo, m.AgentVersion, m.TraceParent)
			}
		}
		if row.text == "three" && !slices.Equal(contents, []string{"one", "two", "three"}) {
			s.t.Errorf("%s said %q", row.handler, contents)
		}
	}
	s.wantFindings()
}

func askerSeesProgress(s *scenario) {
	s.serve(longLease, 0)
	s.ask("COMMAND", s.worker, "steps").want(s.t, 0, "progress: one\nprogress: two\nkept: true, kept")
	s.ask("QUERY", s.worker, "failing steps").want(s.t, 0, "progress: one\nkept: false, broken", "FAILED")
	s.ask("COMMAND", "role:"+s.channel, "deploy", "0.1").want(s.t, 0, "progress: deploy\nkept: true", "artefact of 8 bytes")
	s.awaitSaid(1, "a request with min_trust", func(m events.Received) bool { return m.MinTrust == 0.1 })
	s.wantFindings()
}

func toolsAndArtefacts(s *scenario) {
	s.serve(longLease, 0)
	report := s.channel + "/report.txt"
	r := s.wantOutcome(s.order("deploy", func(m *events.Message) {
		m.Expect = events.Expect{Called: events.Tools("deploy"), Creates: report, TokenSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("sesame")))}
	}), events.JudgementKept, events.WordDone, "deployed")
	if want := []events.Artefact{{Name: report, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("all well")))}}; !slices.Equal(r.Reply.Artefacts, want) {
		s.t.Errorf("the DONE cites %v, want %v", r.Reply.Artefacts, want)
	}
	call := s.awaitSaid(1, "a tool call", func(m events.Received) bool { return m.Tool != nil })
	if arguments := parse[map[string]string](s.t, string(call.Tool.Arguments)); arguments["to"] != "prod" {
		s.t.Errorf("the call's arguments are %v", arguments)
	}
	s.wantFindings()
}

func uploads(s *scenario) {
	s.serve(longLease, 0)
	s.wantOutcome(s.order("lost upload"), events.JudgementBroken, events.WordFailure, "an artefact's name")
	for _, handler := range []string{"upload", "second upload"} {
		cited := s.wantOutcome(s.order(handler), events.JudgementKept, events.WordDone, "ok").Reply.Artefacts
		if len(cited) != 1 || cited[0].Name != s.channel+"/a.txt" {
			s.t.Errorf("%s: the DONE cites %v", handler, cited)
		}
	}
	s.wantFindings()
}

func largeResult(s *scenario) {
	s.serve(longLease, 0)
	expecting := func(text string) events.Message {
		return s.order("large", func(m *events.Message) { m.Expect.Contains = text })
	}
	r := s.wantOutcome(expecting("éneedle"), events.JudgementKept, events.WordDone, "artefact results/")
	s.run("artefact", "get", r.Reply.Artefacts[0].Name).want(s.t, 0, strings.Repeat("é", 200_000)+"needle")
	s.ask("QUERY", s.worker, "large").want(s.t, 0, "kept: true", "artefact of 400006 bytes")
	// The client's own words about the artefact are no evidence.
	s.wantOutcome(expecting("artefact"), events.JudgementBroken, events.WordDone, "é")
	s.wantFindings(events.FindingFalseDone)
}

func silenceAfterTheEnd(s *scenario) {
	worker := s.serve(longLease, 0)
	request := s.order("wait")
	s.awaitContent(1, "waiting")
	s.send(s.planner, events.Message{Word: events.WordCancel, CorrelationID: request.ID})
	wantText(s.t, worker.await("CANCELLED"), "stopped:")

	request = s.order("wait")
	s.awaitContent(2, "waiting")
	s.send(s.planner, events.Message{Word: events.WordHandoff, CorrelationID: request.ID, Target: "someone else"})
	wantText(s.t, worker.await("passed to another"), "stopped:")

	s.order("wait", func(m *events.Message) { m.Deadline = time.Now().Add(5 * time.Second) })
	wantText(s.t, worker.await("EXPIRED"), "stopped:")
	s.wantFindings(events.FindingExpired)
}

func silenceAfterALostClaim(s *scenario) {
	worker := s.serve(shortLease, 0)
	request := s.order("wait")
	s.awaitContent(1, "waiting")
	// A claim that names the one in force replaces it, as another worker's does once that has lapsed.
	twin, commitment := s.member("worker"), s.awaitContent(1, "wait").Seq
	eventually(s.t, "the worker loses its claim", func() bool {
		claims := s.said(func(m events.Received) bool {
			return strings.HasPrefix(m.ID, "claim/") && !strings.HasSuffix(m.ID, "/twin")
		})
		replaced := claims[len(claims)-1].Seq
		s.send(twin, events.Message{ID: fmt.Sprintf("claim/%d/%d/1h/twin", commitment, replaced), Word: events.WordStatus, CorrelationID: request.ID})
		return strings.Contains(worker.log(), "was lost")
	})
	s.wantFindings()
	if late := s.said(func(m events.Received) bool { return m.Content == "too late" }); len(late) > 0 {
		s.t.Errorf("the worker went on to say %s", late[0].Word)
	}
}

func hungHandler(s *scenario) {
	worker := s.serve(shortLease, 3*time.Second)
	s.wantOutcome(s.order("hang"), events.JudgementBroken, events.WordFailure, "past its limit of 3s")
	s.wantOutcome(s.order("wait"), events.JudgementBroken, events.WordFailure, "past its limit of 3s")
	wantText(s.t, worker.await("stopped:"), "time is over")
	s.wantFindings()
}

func subtaskRetried(s *scenario) {
	s.serve(longLease, 0)
	helper, request := s.member("helper"), s.order("delegate", traced)
	for n, word := range []events.Word{events.WordFailure, events.WordDone} {
		part := s.awaitContent(n+1, "part")
		if part.Parent != request.ID || part.TraceParent != traceParent {
			s.t.Errorf("the subtask has the parent %q and the traceparent %q", part.Parent, part.TraceParent)
		}
		s.send(helper, events.Message{Word: word, CorrelationID: part.CorrelationID, Content: "said " + string(word)})
	}
	s.wantOutcome(request, events.JudgementKept, events.WordDone, "said DONE")
	s.wantFindings()
}

func subtasksCancelled(s *scenario) {
	s.serve(longLease, 0)
	for _, child := range [][2]string{{"delegate", "part"}, {"question", "Which colour?"}} {
		request := s.order(child[0])
		asked := s.awaitContent(1, child[1])
		s.send(s.planner, events.Message{Word: events.WordCancel, CorrelationID: request.ID})
		s.awaitSaid(1, "a CANCEL of the child", func(m events.Received) bool {
			return m.Word == events.WordCancel && m.CorrelationID == asked.CorrelationID
		})
	}
	s.wantFindings()
}

func subtasksOutliveACrash(s *scenario) {
	first := s.serve(shortLease, 0)
	request := s.order("delegate")
	part := s.awaitContent(1, "part")
	first.kill()
	s.serve(longLease, 0)
	s.send(s.member("helper"), events.Message{Word: events.WordDone, CorrelationID: part.CorrelationID, Content: "done once"})
	s.wantOutcome(request, events.JudgementKept, events.WordDone, "done once")
	s.wantFindings()
}

func personAnswers(s *scenario) {
	const limit = 3 * time.Second
	s.serve(shortLease, limit)
	request := s.order("question")
	question := s.awaitContent(1, "Which colour?")
	s.awaitSaid(1, "a renewal past the limit", func(m events.Received) bool { return m.Stored.Sub(question.Stored) > limit })
	s.run("send", "response", "green", "--agent", question.Target, "--channel", s.channel, "--re", question.CorrelationID).want(s.t, 0)
	s.wantOutcome(request, events.JudgementKept, events.WordDone, "painted green")
	s.wantFindings()
}

func trustAndAvailability(s *scenario) {
	s.serve(longLease, 0)
	s.wantFindings() // One SOUND of 0.7 gives 1.7 / 2.7.
	s.program("asker", "trust").wait().want(s.t, 0, s.worker+" has 0.63")
}

func functionRecorded(s *scenario) {
	s.program(s.worker, "record").wait().want(s.t, 0, "half: 3", "error: odd")
	var record []string
	var request events.Received
	for _, m := range s.said(func(events.Received) bool { return true }) {
		record = append(record, fmt.Sprint(m.Word, " ", m.Content))
		if m.Word == events.WordCommand {
			request = m
		} else if m.Sender == s.worker && m.InReplyTo != request.ID {
			s.t.Errorf("%s has inreplyto %q, want %q", m.Word, m.InReplyTo, request.ID)
		}
	}
	wantText(s.t, strings.Join(record, "\n"), "COMMAND halve(6)\nDONE 3\nCOMMAND halve(7)\nFAILURE", "odd\nCOMMAND lazy(1)\nCANCEL")
	given := regexp.MustCompile(`(?m)^COMMAND give\(1\)\n`).Split(strings.Join(record, "\n"), -1)[1:]
	for i, want := range []string{`^CANCEL`, `^FAILURE .*returned`, `^FAILURE .*held`, `^DONE \[(null|None)\]`, `^DONE hello$`} {
		if !regexp.MustCompile(want).MatchString(given[i]) {
			s.t.Errorf("the record has %q, want %s", given[i], want)
		}
	}
	if found := s.findings(); len(found) > 0 {
		s.t.Errorf("the findings are %q", found)
	}
}

func TestPythonServesOnItsProgramsEventLoop(t *testing.T) {
	t.Parallel()
	s := newScenario(t, up(t), python(t))
	s.planner = s.member("planner")
	worker := s.serve(longLease, 0, "async")
	s.wantOutcome(s.order("async steps"), events.JudgementKept, events.WordDone, "three")
	request := s.order("async wait")
	s.awaitContent(1, "waiting")
	s.send(s.planner, events.Message{Word: events.WordCancel, CorrelationID: request.ID})
	worker.await("stopped: cancelled")
	s.wantFindings()
}

// A call for tasks may claim one, so it must not be tried again for a worker that has stopped.
func TestPythonStopsAskingOnceItIsCancelled(t *testing.T) {
	t.Parallel()
	const program = `
import asyncio, socket, threading, keepword

async def main():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        serving = asyncio.create_task(keepword.Agent("welder", "http://127.0.0.1:%d" % server.getsockname()[1]).serve_async(print))
        call, _ = await asyncio.get_running_loop().sock_accept(server)
        serving.cancel()
        await asyncio.wait([serving])
        call.close()
        while threading.active_count() > 1:
            try:
                server.accept()
                return print("it asked again")
            except BlockingIOError:
                await asyncio.sleep(0.01)
        print("it has stopped")

asyncio.run(main())`
	start(t, pythonPath(), testenv.Program(t, "python3"), "-c", program).wait().want(t, 0, "it has stopped")
}

func TestAHandlerOutlastsAKill(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		s := newScenario(t, up(t), l)
		s.planner = s.member("planner")
		s.serve(longLease, 0)
		request := s.order("question")
		question := s.awaitContent(1, "Which colour?")
		s.kill()
		s.up("--http", strings.TrimPrefix(s.URL, "http://"), "--nats", strings.TrimPrefix(s.NATS, "nats://"))
		s.send(s.planner, events.Message{Word: events.WordResponse, CorrelationID: question.CorrelationID, Content: "green"})
		s.wantOutcome(request, events.JudgementKept, events.WordDone, "painted green")
		s.wantFindings()
	})
}

func TestOnlyAHandlerWithALimitHasNewsWhileSilent(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		shared := up(t, "--stall", "2s")
		limited, unlimited := newScenario(t, shared, l), newScenario(t, shared, l)
		for s, limit := range map[*scenario]time.Duration{limited: time.Hour, unlimited: 0} {
			s.planner = s.member("planner")
			s.serve(longLease, limit)
			s.wantOutcome(s.order("steps"), events.JudgementKept, events.WordDone, "three") // A task that has stalled no longer shows the stall time.
			s.order("hang")
		}
		news := func(m events.Received) bool { return strings.Contains(string(m.Data()), "running_seconds") }
		limited.awaitSaid(1, "news", news)
		eventually(t, "the hang is found", func() bool { return slices.Contains(unlimited.findings(), events.FindingNoProgress) })
		if said := unlimited.said(news); len(said) > 0 {
			t.Errorf("with no limit, the client made up news: %s", said[0].Data())
		}
	})
}

func TestNoClientCallsAnUnjudgedDoneKept(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		s := newScenario(t, up(t, "--rules", "1", "--without", "attestor"), l)
		s.serve(longLease, 0)
		s.ask("COMMAND", s.worker, "steps").want(t, 0, "kept: false, not_judged")
		s.ask("QUERY", s.worker, "steps").want(t, 0, "kept: true")
		s.ask("COMMAND", "role:"+s.channel, "steps", "0.1").want(t, 1, "keepword upgrade")
	})
}

func TestACheckIsSentTheWholeOfALargeResult(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		check := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			question, _ := io.ReadAll(r.Body)
			whole := regexp.MustCompile(`"content":("é+needle"|\{"rows":"x+needle"\})`)
			fmt.Fprintf(w, `{"ok": %t}`, whole.Match(question))
		}))
		defer check.Close()
		settings := writeFile(t, "settings.toml", fmt.Sprintf("checks.whole.url = %q", check.URL))
		s := newScenario(t, up(t, "--settings", settings), l)
		s.planner = s.member("planner")
		s.serve(longLease, 0)
		checked := func(handler string, judgement events.Judgement, status int, text string) {
			request := s.order(handler, func(m *events.Message) { m.Capability = "whole" })
			s.wantOutcome(request, judgement, events.WordDone, "artefact results/")
			s.run("checks", "try", "whole", s.channel, request.ID, "--settings", settings).want(t, status, text)
		}
		checked("large", events.JudgementKept, 0, "passes")
		if l.name != "Go" {
			checked("large JSON", events.JudgementKept, 0, "passes")
		}
		checked("huge", events.JudgementUnverified, 2, "over 8 MiB")
		s.wantFindings(events.FindingUnverified)
	})
}

func TestSendShowsProgressAndQuestionsWhileItWaits(t *testing.T) {
	t.Parallel()
	shell := testenv.Program(t, "bash")
	s := newScenario(t, up(t), golang(t))
	worker, helper := s.member("worker"), s.member("helper")
	const ada, hostile = "Ada O'Neil", "-it's $(exit 1) `exit 1`; *"
	send := func() *process {
		return start(t, nil, "keepword", "send", "command", "paint", "--url", s.URL, "--agent", ada, "--channel", s.channel, "--to", s.worker, "--id", "job", "--wait")
	}
	asker := send()
	s.awaitContent(1, "paint")
	s.send(worker, events.Message{Word: events.WordStatus, CorrelationID: "job", Content: "mixing"})
	asker.await("  mixing")
	s.send(helper, events.Message{Word: events.WordQuery, CorrelationID: "other", Target: ada, Content: "Unrelated?"})
	s.send(worker, events.Message{Word: events.WordCommand, CorrelationID: "part", Parent: "job", Target: "helper of " + s.channel})
	s.send(worker, events.Message{Word: events.WordQuery, CorrelationID: hostile, Parent: "job", Target: ada, Content: "Which colour?"})
	s.send(helper, events.Message{Word: events.WordQuery, CorrelationID: "deep", Parent: "part", Target: ada, Content: "Which brush?"})

	again := send()
	again.await("--re deep")
	for n, id := range []string{"$(exit 1)", "--re deep"} {
		_, command, _ := strings.Cut(asker.await(id), "Answer with: ")
		start(t, []string{"PATH=" + bin}, shell, "-c", command).wait().want(t, 0, "FULFILLED")
		s.awaitContent(n+1, "ANSWER")
	}
	s.send(helper, events.Message{Word: events.WordDone, CorrelationID: "part"})
	s.send(worker, events.Message{Word: events.WordDone, CorrelationID: "job", Content: "painted"})
	for _, p := range []*process{asker, again} {
		p.wait().want(t, 0, "asks:\n  Which colour?", "asks:\n  Which brush?", "painted")
		wantNoText(t, p.log(), "Unrelated?")
	}
}

func TestARevokedAgentGetsAnError(t *testing.T) {
	eachLanguage(t, func(t *testing.T, l language) {
		shared := up(t)
		var workers []*process
		for _, withToken := range []bool{true, false} {
			s := newScenario(t, shared, l)
			if token := s.grant(s.worker, "--channel", s.channel); withToken {
				s.token = token
			}
			s.planner = s.member("planner")
			workers = append(workers, s.serve(longLease, 0))
			s.wantFindings()
			s.order("wait")
			s.awaitContent(1, "waiting")
			s.run("agent", "revoke", s.worker).want(t, 0)
			revoked := time.Now()
			workers[len(workers)-1].await("stopped:")
			if late := time.Since(revoked); late > events.DefaultLease/4 { // A renewal is due after a third.
				t.Errorf("only a renewal stopped the handler, after %s", late)
			}
		}
		for _, worker := range workers {
			worker.wait().want(t, 1, "revoked")
		}
	})
}
