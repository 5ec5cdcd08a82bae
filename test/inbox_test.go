package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *system) agent(name string) api.Agent {
	return api.Agent{Client: api.Client{URL: s.URL}, Name: name}
}

// readInbox waits for so many items, a page of two at a time, and tells each in a few words.
func (s *system) readInbox(agent string, r *events.InboxRequest, items int) (told []string) {
	s.t.Helper()
	r.Limit, r.Wait = 2, events.Duration(events.MaxWait)
	for len(told) < items {
		page := must(s.agent(agent).Inbox(s.t.Context(), *r))
		r.After = page.Next
		if len(page.Items) == 0 {
			s.t.Fatalf("%s got only %q", agent, told)
		}
		for _, item := range page.Items {
			switch m := item.Message; {
			case item.Finding != nil:
				told = append(told, string(item.Finding.Kind))
			case item.Rejection != nil:
				told = append(told, "rejected "+item.Rejection.Field)
			case item.Request != nil:
				told = append(told, fmt.Sprint(m.Word, " ", m.CorrelationID, " ", item.Request.Content))
			default:
				told = append(told, fmt.Sprint(m.Word, " ", m.CorrelationID))
			}
		}
	}
	return told
}

func TestTheInbox(t *testing.T) {
	t.Parallel()
	s := up(t)
	first := command("welder", "j1")
	s.say(first, first, command("welder", "j1"), command("smith", "other"), command("role:paint", "other role"),
		command("role:repairs", "j2"), command("capability:weld", "j3"), command("", "j4"),
		command("foreman", "j5", func(m *events.Message) { m.Content = "Oil it" }),
		msg("foreman", events.WordHandoff, "j5", func(m *events.Message) { m.Target = "welder" }),
		msg("smith", events.WordCancel, "j1"), msg("planner", events.WordCancel, "j3"),
		msg("smith", events.WordDecline, "j2", func(m *events.Message) { m.Content = "busy" }),
		msg("welder", events.WordResponse, "j1"))
	conn, js := s.connect()
	must(js.Publish(t.Context(), "keepword.msg.shop.welder", []byte(`{"specversion": "1.0", "id": "1", "source": "welder", "type": "shout"}`)))
	must(js.Publish(t.Context(), "keepword.refusal.welder", []byte(`{}`)))

	welder := &events.InboxRequest{Pools: events.Pools{Roles: []string{"repairs"}, Capabilities: []string{"weld"}}}
	for agent, c := range map[string]struct {
		request *events.InboxRequest
		want    []string
	}{
		"welder":  {welder, []string{"COMMAND j1", "COMMAND j2", "COMMAND j3", "HANDOFF j5 Oil it", "CANCEL j3", "wrong_word", "rejected type", "rejected specversion"}},
		"planner": {&events.InboxRequest{}, []string{"duplicate_correlation", "HANDOFF j5 Oil it", "DECLINE j2", "RESPONSE j1"}},
		"anybody": {&events.InboxRequest{Pools: events.Pools{Untargeted: true}}, []string{"COMMAND j4"}},
	} {
		// A later stage that is slow to answer may give its findings late.
		got := s.readInbox(agent, c.request, len(c.want))
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s's inbox (-want +got):\n%s", agent, diff)
		}
	}

	reply := must(conn.RequestWithContext(t.Context(), "keepword.inbox.anybody", []byte(`{"untargeted": true, "wait": 1}`)))
	wantText(t, string(reply.Data), `"correlation_id":"j4"`)
	reply = must(conn.RequestWithContext(t.Context(), "keepword.inbox.welder", []byte(`{"role": "repairs"}`)))
	wantText(t, string(reply.Data), `"status":400`, "role: is not a key")
	s.wantStatus(400, "after", http.MethodPost, "/v1/agents/welder/inbox", `{"after": "yesterday"}`)
	s.wantStatus(400, "another keepword", http.MethodPost, "/v1/agents/welder/inbox", `{"after": "999.999.1"}`)
	s.wantStatus(400, "worker", http.MethodPost, "/v1/agents/welder/claim", `{"commitment": 1}`)
	s.wantStatus(404, "nothing was asked", http.MethodPost, "/v1/agents/welder/outcome", `{"correlation_id": "j9"}`)
	s.wantStatus(404, "sent no message", http.MethodPost, "/v1/agents/welder/receipt", `{"seq": 1}`)

	// The cursor outlives the store, and work does not wait for the attestor.
	s.stop()
	s.wipe()
	s.up("--without", "attestor")
	s.say(msg("welder", events.WordResponse, "j5"), command("welder", "j6"))
	if got := s.readInbox("welder", welder, 1); !slices.Equal(got, []string{"COMMAND j6"}) {
		t.Errorf("after a rebuild: %q", got)
	}
	s.service("attestor")
	if got := s.readInbox("welder", welder, 1); !slices.Equal(got, []string{"wrong_word"}) {
		t.Errorf("once the attestor is back: %q", got)
	}
}

func TestNoMessageIsTooLargeForAnInbox(t *testing.T) {
	t.Parallel()
	s := up(t)
	for i, content := range []string{strings.Repeat("\x01", 250<<10), strings.Repeat("a", 250<<10), strings.Repeat("b", 250<<10), strings.Repeat("c", 250<<10), strings.Repeat("d", 250<<10)} {
		id := fmt.Sprint(i)
		s.wantStatus(202, "stored", http.MethodPost, "/v1/events", content, "Content-Type", "text/plain",
			"ce-specversion", "1.0", "ce-id", id, "ce-source", "planner", "ce-type", "query", "ce-correlationid", id)
	}
	s.wantStatus(202, "stored", http.MethodPost, "/v1/events", `{"specversion": "1.0", "id": "x", "source": "planner", "type": "query", "correlationid": "x", "data": {"own": 1}}`)

	var got []string
	for request := (events.InboxRequest{Pools: events.Pools{Untargeted: true}}); len(got) < 6; {
		page := must(s.agent("reader").Inbox(t.Context(), request))
		request.After = page.Next
		if len(page.Items) == 0 {
			t.Fatalf("only %q came", got)
		}
		for _, item := range page.Items {
			got = append(got, fmt.Sprint(item.Message.Cut, len(item.Message.Content)>>10, strings.Contains(string(item.Message.Data()), "own")))
		}
	}
	if want := []string{"true 32 false", "false 250 false", "false 250 false", "false 250 false", "false 250 false", "false 0 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWaitingCallsHoldUpNothing(t *testing.T) {
	t.Parallel()
	s := up(t)
	const waiters = 300 // More than a service has slots for queries.
	conn, _ := s.connect()
	answers := must(conn.SubscribeSync(conn.NewInbox()))
	for range waiters {
		if err := conn.PublishRequest("keepword.tasks.idle", answers.Subject, []byte(`{"wait": 60}`)); err != nil {
			t.Fatal(err)
		}
	}
	watch := start(t, []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir}, "keepword", "watch", "shop")
	watch.await("Watching the channel shop")
	s.run("commitments").want(t, 0)
	if n, _, _ := answers.Pending(); n != 0 {
		t.Errorf("%d calls had stopped waiting before a query got through", n)
	}

	// A wait that held up the front would be cut off, and not told.
	s.say(msg("planner", events.WordEvent, ""))
	watch.await("planner EVENT")
	s.stop()
	if told := watch.await("waiting for keepword to come back"); strings.Contains(told, "EOF") {
		t.Errorf("watch printed %s", told)
	}
	watch.stop()
}

func TestSendAndWatch(t *testing.T) {
	t.Parallel()
	s := up(t)
	env := []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir}
	inbox := start(t, env, "keepword", "watch", "--agent", "welder", "--role", "repairs")
	inbox.await("Watching welder's inbox")
	asking := start(t, env, "keepword", "send", "command", "Repair", "the", "gate", "--agent", "planner", "--to", "role:repairs", "--re", "j1", "--wait")
	inbox.await("main j1  planner COMMAND → role:repairs: Repair the gate")
	s.run("send", "handoff", "--agent", "welder", "--re", "j1", "--to", "smith").want(t, 0, "owed by smith to planner, is OPEN")
	s.feed("It swings\nagain\x1b\n", "send", "done", "-", "--agent", "smith", "--re", "j1", "--id", "m").want(t, 0, "FULFILLED")
	asking.wait().want(t, 0, "smith DONE\n  It swings\n  again\\x1b\n")

	s.feed("It swings\nagain\x1b\n", "send", "done", "-", "--agent", "smith", "--re", "j1", "--id", "m").want(t, 0, "Dropped")
	s.run("send", "command", "--agent", "planner", "--to", "welder", "--re", "j2").want(t, 0)
	s.run("send", "response", "Sure", "--agent", "welder", "--re", "j2").want(t, 1, "wrong_word", "DONE")
	inbox.await("! wrong_word")
	s.run("send", "query", "--agent", "planner", "--timeout", "1ms", "--wait").want(t, 1, "EXPIRED")
	s.run("send", "refusal", "It", "is", "unsafe", "--agent", "welder", "--situation", "s", "--option", "a", "--option", "b", "--refused", "a").want(t, 0)
	s.run("ledger", "show", "welder").want(t, 0, "It is unsafe")

	s.run("send", "done", "--agent", "welder").want(t, 2, "--re")
	s.run("send", "done", "--agent", "welder", "--re", "j2", "--to", "smith").want(t, 2, "--to is for")
	s.run("send", "command", "--agent", "planner", "--expect", "photo").want(t, 2, "CHECK=VALUE")
	s.run("send", "event").want(t, 2, "--agent")

	var words []events.Word
	for line := range strings.Lines(s.run("watch", "--no-follow", "--json").want(t, 0).stdout) {
		var item events.Item
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			t.Fatal(err)
		} else if item.Message != nil {
			words = append(words, item.Message.Word)
		}
	}
	if got := fmt.Sprint(words); got != "[COMMAND HANDOFF DONE COMMAND RESPONSE QUERY]" {
		t.Errorf("the channel has %s", got)
	}
}

func TestAnOutcomeIsFoundHoweverOftenItsIDWasUsed(t *testing.T) {
	t.Parallel()
	s := up(t)
	var talk []events.Message
	for i := range 110 { // More than one page.
		talk = append(talk, command("welder", "j1"), msg("welder", events.WordDone, "j1", func(m *events.Message) { m.Content = fmt.Sprint("use ", i) }))
	}
	s.feed(lines(talk...), "publish", "-").want(t, 0)
	outcome := func(status int, text, messageID string) {
		t.Helper()
		s.wantStatus(status, text, http.MethodPost, "/v1/agents/planner/outcome", fmt.Sprintf(`{"channel": "shop", "correlation_id": "j1", "message_id": %q}`, messageID))
	}
	outcome(200, `"use 0"`, talk[0].ID)
	outcome(409, "opened nothing", "never sent")
	s.run("spans").want(t, 0, "100 requests")

	// An erased request has lost its id, and must not be taken for an earlier one.
	redactUse := func(i int) {
		opened := must(s.agent("planner").Outcome(t.Context(), events.OutcomeRequest{Ref: events.Ref{Channel: "shop", CorrelationID: "j1"}, MessageID: talk[2*i].ID}))
		s.run("redact", "--message", fmt.Sprint(opened.Commitment.Request), "--reason", "a test").want(t, 0)
	}
	redactUse(109)
	outcome(200, `"use 0"`, talk[0].ID)
	outcome(200, `"use 109"`, talk[2*109].ID)
	redactUse(108)
	outcome(410, "redacted", talk[2*108].ID)
}
