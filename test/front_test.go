package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *system) wantStatus(want int, text, method, path, body string, headers ...string) string {
	s.t.Helper()
	status, answer := s.request(method, path, body, headers...)
	if status != want {
		s.t.Fatalf("%s %s gives %d, want %d: %.500s", method, path, status, want, answer)
	}
	wantText(s.t, answer, text)
	return answer
}

func TestPostingEvents(t *testing.T) {
	t.Parallel()
	s := up(t)
	post := func(status int, text, body string, headers ...string) string {
		t.Helper()
		return s.wantStatus(status, text, http.MethodPost, "/v1/events", body, headers...)
	}
	const noTarget = `{"specversion":"1.0","id":"x","source":"welder","type":"handoff","correlationid":"j1"}`

	s.wantStatus(200, "ready", http.MethodGet, "/readyz", "")
	post(202, `"stored": 1`, lines(command("night shift", "j1")))
	post(202, `"stored": 1`, `{"content": "Sure"}`, "ce-specversion", "1.0", "ce-id", "1", "ce-source", "night%20shift",
		"ce-type", "response", "ce-subject", "shop", "ce-correlation_id", "j1", "Content-Type", "application/json")
	alone := parse[api.Problem](t, post(400, `"field": "data.target"`, noTarget))
	post(413, "256 KiB", `{"data":"`+strings.Repeat("x", 2<<20)+`"}`)
	post(400, "64 levels", strings.Repeat(`{"a":`, 70))
	batch := "[" + lines(command("welder", "j2")) + "," + noTarget + "," + lines(msg("welder", events.WordDone, "j2")) + "]"
	p := parse[api.Problem](t, post(400, "", batch, "Content-Type", "application/cloudevents-batch+json"))
	if p.Stored != 2 || len(p.Rejected) != 1 || p.Rejected[0].Index != 1 || p.Field != "data.target" {
		t.Errorf("a batch with one bad event gives %+v", p)
	}
	post(400, "nothing was stored", "["+lines(command("welder", "j3"))+`,{"id":"x,"b":1}]`)
	s.wantStatus(405, `"status": 405`, http.MethodDelete, "/v1/events", "")
	post(413, "nothing was stored", "["+strings.Repeat("{},", api.MaxBatchEvents)+"{}]")

	r := s.report()
	wantRows(t, findings(r), "wrong_word night shift j1")
	wantRows(t, attestations(r), "j1 FLAGGED 0.3", "j2 SOUND 0.7")
	if r.Messages != 4 || len(r.Rejected) != 4 {
		t.Fatalf("%d messages, and rejected %+v", r.Messages, r.Rejected)
	}
	if kept := r.Rejected[0]; kept.Field != alone.Field || kept.Seq != alone.Seq {
		t.Errorf("the answer was %+v, and the record has %+v", alone, kept)
	}
}

func TestBadMessagesOnNATSBlockNothing(t *testing.T) {
	t.Parallel()
	s := up(t)
	_, js := s.connect()
	binary := nats.Header{"CE-SPECVERSION": {"1.0"}, "ce-id": {"1"}, "ce-source": {"planner"}, "ce-type": {"command"}, "ce-correlationid": {"j1"}}
	for _, m := range []*nats.Msg{
		{Subject: "keepword.msg.shop.liar", Data: must(command("welder", "forged").Encode())},
		{Subject: "keepword.msg.shop.%zz", Data: []byte("\x00\xff")},
		{Subject: "keepword.msg.shop.planner", Data: []byte(strings.Repeat(" ", 2*events.MaxSize))},
		{Subject: "keepword.msg.shop.*", Data: must(events.Fact{Body: events.Settings{}}.Encode())},
		{Subject: "keepword.msg.*.planner", Data: []byte("hello")},
		{Subject: "keepword.refusal.>", Data: []byte("hello")},
		{Subject: "keepword.refusal.welder", Data: must(events.Fact{Body: events.Salt{}}.Encode())},
		{Subject: "keepword.msg.shop.planner", Header: binary, Data: []byte(`{"target":"welder"}`)},
	} {
		must(js.PublishMsg(t.Context(), m))
	}
	s.say(msg("welder", events.WordDone, "j1"))
	wantRows(t, attestations(s.report()), "j1 SOUND 0.7")
	s.run("report").want(t, 0, "Rejected messages (7)", nth("MESSAGES #%d from liar: source: does not match", 1), "256 KiB", "from welder: id")
}

// Escaping makes the entry of these two messages larger than NATS allows.
func TestTheLargestMessagesReachTheLedger(t *testing.T) {
	t.Parallel()
	s := up(t)
	text := strings.Repeat("\x01", events.MaxSize-1) + "!"
	for _, who := range [][2]string{{"planner", "command"}, {"welder", "decline"}} {
		s.wantStatus(202, "", http.MethodPost, "/v1/events", text, "Content-Type", "text/plain",
			"ce-specversion", "1.0", "ce-id", "1", "ce-source", who[0], "ce-type", who[1], "ce-correlationid", "j1")
	}
	s.wantChains(s.report())
}

func TestPublishKeepsBadLinesAndSaysWhere(t *testing.T) {
	t.Parallel()
	s := up(t)
	path := writeFile(t, "talk.jsonl", lines(command("welder", "j1"))+"{\"id\": \n"+lines(msg("welder", events.WordDone, "j1")))
	s.run("publish", path).want(t, 1, "talk.jsonl:2: event: is JSON that is cut short", "Stored 2 events, and rejected 1.")
	if r := s.report(); r.Messages != 2 || len(r.Rejected) != 1 {
		t.Errorf("got %+v", r)
	}
	_, js := s.connect(nats.Token(s.token()))
	first := must(must(js.Stream(t.Context(), "COMMITMENTS")).GetMsg(t.Context(), uint64(preamble+1)))
	wantText(t, string(first.Data), `"via":"operator"`)

	s.run("publish", path+".missing").want(t, 2, "no such file")
	s.stop()
	s.run("report").want(t, 2, "nothing answers at")
}

func TestTheDemo(t *testing.T) {
	t.Parallel()
	s := up(t, "--demo")
	s.await("parrot answered planner's COMMAND")
	s.await("bluffer said DONE")
	s.run("report").want(t, 0, "Needs attention", "False DONE", "should have used DONE", "Trust, lowest first")
	s.stop()
}

// Any agent can fill a stream's allowance of open batches, and keep it full.
func TestAbandonedBatchesBlockNothing(t *testing.T) {
	t.Parallel()
	s := up(t)
	conn, _ := s.connect()
	for i := range 100 {
		subject := []string{"keepword.msg.shop.hog", "keepword.refusal.hog"}[i%2]
		must(conn.RequestMsg(&nats.Msg{Subject: subject, Header: nats.Header{"Nats-Batch-Id": {fmt.Sprint(i)}, "Nats-Batch-Sequence": {"1"}}}, patience))
	}
	no := func(m *events.Message) { m.Content = "no" }
	talk := lines(command("welder", "j1"), msg("welder", events.WordDecline, "j1", no), command("welder", "j2"), msg("welder", events.WordDecline, "j2", no))
	s.feed(talk, "publish", "-").want(t, 0)
	if r := s.report(); len(r.Refusals) != 1 || r.Refusals[0].Entries != 2 {
		t.Errorf("got %+v", r.Refusals)
	}
}
