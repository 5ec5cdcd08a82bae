package traces_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp"
	"github.com/keepword/keepword/internal/adapter/otlp/otlptest"
	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/testenv"
)

type span = otlptest.Span

const trace = "00000000000000000000000000000001"

// These start at ten times their id, and last until end.
func agent(id, parent int, end int64, name string) span {
	return otlptest.Agent(1, id, parent, name).During(int64(10*id), end)
}

func tool(id, parent int, name string) span {
	return otlptest.Tool(1, id, parent, name).During(int64(10*id), int64(10*id+5))
}

func plain(id, parent int, end int64, name string, attributes ...string) span {
	return otlptest.Plain(1, id, parent, name).During(int64(10*id), end).With(attributes...)
}

func model(id, parent int, attributes ...string) span {
	return plain(id, parent, int64(10*id+5), "chat", "gen_ai.operation.name", "chat", "gen_ai.usage.input_tokens", "100").With(attributes...)
}

// step puts a span in a step of a LangGraph.
func step(s span, name string) span {
	return s.With("metadata", fmt.Sprintf(`{"langgraph_checkpoint_ns": %q}`, name))
}

func graph(id, parent int, end int64, name string) span {
	return plain(id, parent, end, name, "openinference.span.kind", "CHAIN")
}

// inferenceTool is a tool's span by OpenInference, with no result yet.
func inferenceTool(id, parent int, name string) span {
	return plain(id, parent, int64(10*id+5), name, "openinference.span.kind", "TOOL", "tool.name", name, "input.value", "{}")
}

func digests(o observed.Options, spans ...span) (all []traces.Span) {
	digester := traces.Digester{Options: o}
	err := otlp.ReadJSON(strings.NewReader(otlptest.JSON(spans...)), func(s otlp.Span) error {
		all = append(all, digester.Digest(s))
		return nil
	})
	if err != nil {
		panic(err)
	}
	return all
}

func said(messages []events.Message) (lines []string) {
	for _, m := range messages {
		parts := []string{m.Sender, string(m.Word), m.Target}
		if m.Tool != nil {
			parts = append(parts, fmt.Sprintf("%s=%t", m.Tool.Name, m.Tool.OK))
		} else {
			parts = append(parts, m.Content)
		}
		if m.Usage.InputTokens > 0 {
			parts = append(parts, fmt.Sprintf("(%d)", m.Usage.InputTokens))
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(parts, " ")), " "))
	}
	return lines
}

var scenes = map[string]struct {
	spans []span
	want  string
}{
	"a tool around an agent is one request": {
		[]span{agent(1, 0, 99, "a"), tool(2, 1, "ask").During(20, 60), agent(3, 2, 50, "b"), tool(4, 3, "weld").Failed()},
		"user COMMAND a; a COMMAND b; b STATUS weld=false; b DONE; a STATUS ask=true; a DONE",
	},
	"an agent fails, and a harmless span's error is nobody's": {
		[]span{agent(1, 0, 99, "a"), plain(2, 1, 25, "GET").Failed(), agent(3, 1, 50, "b").Failed()},
		"user COMMAND a; a COMMAND b; b FAILURE it broke; a DONE",
	},
	"a model's last error rises": {
		[]span{agent(1, 0, 99, "a"), model(2, 1).Failed(), agent(10, 0, 199, "b"), model(11, 10).Failed(), model(12, 10)},
		"user COMMAND a; a FAILURE it broke (100); user COMMAND b; b DONE (200)",
	},
	"a cancelled agent has not failed": {
		[]span{agent(1, 0, 99, "a").With("error.type", "asyncio.exceptions.CancelledError").Failed()},
		"user COMMAND a; user CANCEL it broke",
	},
	"a hand-off with an error happened, in a workflow that is no agent": {
		[]span{
			plain(1, 0, 99, "Agent workflow", "openinference.span.kind", "AGENT"), agent(2, 1, 39, "a"),
			plain(3, 2, 35, "handoff to b", "openinference.span.kind", "TOOL").Failed(), agent(4, 1, 90, "b"), tool(5, 4, "sum"),
		},
		"user COMMAND a; a HANDOFF b; b STATUS sum=true; b DONE",
	},
	"OpenLLMetry": {
		[]span{
			plain(1, 0, 99, "w", "traceloop.span.kind", "workflow"), plain(2, 1, 49, "x", "traceloop.span.kind", "agent", "traceloop.entity.name", "a"),
			model(3, 2, "gen_ai.prompt.0.role", "user", "gen_ai.prompt.0.content", "Add"), plain(4, 2, 45, "x", "gen_ai.handoff.to_agent", "b"),
			plain(5, 1, 90, "x", "traceloop.span.kind", "agent", "traceloop.entity.name", "b", "traceloop.entity.output", "Four"),
			plain(6, 5, 65, "x", "traceloop.span.kind", "tool", "traceloop.entity.name", "sum"),
		},
		"user COMMAND a Add; a HANDOFF b (100); b STATUS sum=true; b DONE Four",
	},
	"the receiver runs inside the sender": {
		[]span{agent(1, 0, 99, "a"), tool(2, 1, "transfer_to_agent").With("gcp.vertex.agent.tool_call_args", `{"agentName": "B c"}`), agent(3, 1, 90, "b_c")},
		"user COMMAND a; a HANDOFF b_c; b_c DONE",
	},
	"the receiver is not named": {
		[]span{plain(1, 0, 99, "run"), agent(2, 1, 39, "a"), tool(3, 2, "transfer_to_agent"), agent(4, 1, 90, "b")},
		"user COMMAND a; a HANDOFF b; b DONE",
	},
	"a tool is only named like a hand-off": {
		[]span{agent(1, 0, 99, "a"), tool(2, 1, "transfer_to_savings")},
		"user COMMAND a; a STATUS transfer_to_savings=true; a DONE",
	},
	"the receiver never ended": {
		[]span{agent(2, 1, 39, "a"), plain(3, 2, 35, "x", "gen_ai.handoff.to_agent", "b")},
		"user COMMAND a; a HANDOFF b",
	},
	"a supervisor": {
		[]span{
			plain(1, 0, 99, "LangGraph"), graph(2, 1, 39, "boss"), step(tool(3, 2, "transfer_to_clerk"), "boss:1|tools"),
			graph(4, 1, 59, "clerk"), step(model(5, 4), "clerk:2|model"), graph(6, 1, 89, "boss"),
			step(plain(7, 6, 88, "agent", "openinference.span.kind", "AGENT"), "boss:3|agent"), step(model(8, 7), "boss:3|agent"),
		},
		"user COMMAND boss; boss STATUS transfer_to_clerk=true; boss COMMAND clerk; clerk DONE (100); boss DONE (100)",
	},
	"layers of one call count once": {
		[]span{agent(1, 0, 99, "a"), model(2, 1), model(3, 2), tool(4, 3, "get").During(40, 70), plain(5, 4, 69, "POST"), tool(6, 5, "get").Failed()},
		"user COMMAND a; a STATUS get=false; a DONE (100)",
	},
	"results that say that they failed": {
		[]span{
			agent(1, 0, 99, "a"), tool(2, 1, "mcp").With("gen_ai.tool.call.result", `{"isError": true}`),
			tool(3, 1, "adk").With("gcp.vertex.agent.tool_response", `{"status": "error"}`), tool(4, 1, "job").With("output.value", `{"status": "error"}`),
			tool(5, 1, "chain").With("output.value", `{"type": "tool", "data": {"content": "no", "status": "error"}}`),
			tool(6, 1, "adk2").With("gcp.vertex.agent.event_id", "1", "gen_ai.tool.call.result", `{"status": "error"}`),
		},
		"user COMMAND a; a STATUS mcp=false; a STATUS adk=false; a STATUS job=false; a STATUS chain=false; a STATUS adk2=false; a DONE",
	},
	"a gateway's view of an agent, and a lost link": {
		[]span{agent(1, 0, 99, "helm-agent"), agent(3, 2, 90, "helm_agent"), model(4, 3), tool(6, 5, "list")},
		"user COMMAND helm_agent; helm_agent STATUS list=true; helm_agent DONE (100)",
	},
	"LangGraph pauses in a step": {
		[]span{graph(1, 0, 99, "a"), step(model(2, 1), "model:1"), step(graph(3, 1, 35, "after_model"), "after:2").With("exception/exception.type", "langgraph.errors.GraphInterrupt")},
		"user COMMAND a; user CANCEL It paused for a person.",
	},
	"LangGraph pauses in a tool": {
		[]span{graph(1, 0, 99, "a"), step(inferenceTool(2, 1, "pay"), "tools:1").With("exception/exception.type", "langgraph.errors.GraphInterrupt")},
		"user COMMAND a; user CANCEL It paused for a person.",
	},
	"Pydantic AI pauses, and an answer only looks like it": {
		[]span{
			agent(1, 0, 99, "a").With("final_result", `{"calls":[],"approvals":[{"tool_call_id":"c1"}]}`), tool(2, 1, "pay").With("pydantic_ai.tool.deferral.name", "ApprovalRequired"),
			agent(10, 0, 199, "b").With("final_result", `{"calls":[],"approvals":[{}]}`),
		},
		`user COMMAND a; user CANCEL It paused for a person, or for a tool that runs elsewhere.; user COMMAND b; b DONE {"calls":[],"approvals":[{}]}`,
	},
	"OpenAI Agents pauses": {
		[]span{agent(1, 0, 99, "a"), graph(2, 1, 90, "turn"), model(3, 2), inferenceTool(4, 2, "pay"), inferenceTool(5, 2, "look").With("output.value", "ok")},
		"user COMMAND a; a STATUS look=true; user CANCEL It stopped at a call with no result, as it does to wait for approval.",
	},
	"a result that is none, or hidden, is no pause": {
		[]span{agent(1, 0, 99, "a"), model(2, 1), inferenceTool(3, 1, "log"), model(4, 1), inferenceTool(5, 1, "pay").With("output.value", "__REDACTED__")},
		"user COMMAND a; a STATUS log=true; a STATUS pay=true; a DONE (200)",
	},
	"a guardrail trips": {
		[]span{agent(1, 0, 99, "a"), graph(2, 1, 50, "turn").FailedWith("Guardrail tripwire triggered: {'guardrail': 'g'}")},
		"user COMMAND a; user CANCEL A guardrail stopped it.",
	},
	"a content filter stops the last answer, or one that is tried again": {
		[]span{
			agent(1, 0, 99, "a"), model(2, 1, "gen_ai.response.finish_reasons", `["content_filter"]`),
			agent(10, 0, 199, "b"), model(11, 10, "llm.finish_reason", "content_filter"), model(12, 10),
		},
		"user COMMAND a; user CANCEL A content filter stopped the model.; user COMMAND b; b DONE (200)",
	},
	"a workflow fails while its last agent is at work": {
		[]span{plain(1, 0, 99, "Agent workflow", "openinference.span.kind", "AGENT").Failed(), agent(2, 1, 29, "a"), agent(3, 1, 90, "b"), tool(4, 3, "sum")},
		"user COMMAND a; a DONE; user COMMAND b; b STATUS sum=true; user CANCEL it broke",
	},
	"a workflow fails after its agent has answered": {
		[]span{graph(1, 0, 99, "flow").Failed(), agent(2, 1, 50, "a").With("final_result", "Four")},
		"user COMMAND a; a DONE Four",
	},
	"an agent's last step fails": {
		[]span{agent(1, 0, 99, "a"), graph(2, 1, 50, "turn").Failed()},
		"user COMMAND a; user CANCEL it broke",
	},
	"tools that return their errors": {
		[]span{
			agent(1, 0, 99, "a"), tool(2, 1, "text").With("output.value", "Error: card declined"), tool(3, 1, "quoted").With("ai.toolCall.result", `"Error: no"`),
			tool(4, 1, "key").With("output.value", `{"error": "no"}`), tool(5, 1, "mcp").With("output.value", `{"isError": true, "status": 502}`),
			tool(6, 1, "chain").With("output.value", `{"type": "tool", "data": {"content": "{\"is_error\": true}", "status": "success"}}`),
			tool(7, 1, "good").With("output.value", `{"error": null, "log": "Error: none"}`),
		},
		"user COMMAND a; a STATUS text=false; a STATUS quoted=false; a STATUS key=false; a STATUS mcp=false; a STATUS chain=false; a STATUS good=true; a DONE",
	},
	"a killed agent still owes": {
		[]span{tool(2, 1, "weld").With("gen_ai.agent.name", "a")},
		"user COMMAND a; a STATUS weld=true; a STATUS The trace does not show how this ended.",
	},
}

func TestScenes(t *testing.T) {
	for name, scene := range scenes {
		spans := digests(observed.Options{}, scene.spans...)
		slices.Reverse(spans)
		if got := strings.Join(said(traces.Tell(trace, append(spans, spans...), observed.Options{}, true).Messages), "; "); got != scene.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, scene.want)
		}
	}
}

func TestWhatIsExpectedOnlyOfWhatCanBeKnown(t *testing.T) {
	o := observed.Options{NoContent: true, Expect: []observed.Expectation{{Agent: "a", Contains: "ticket"}, {Channel: "*", Called: []string{"log"}}}}
	tell := func(spans ...span) traces.Telling { return traces.Tell(trace, digests(o, spans...), o, false) }

	whole := tell(agent(1, 0, 99, "a").With("final_result", "See ticket 7."))
	if diff := cmp.Diff(events.Expect{Contains: "ticket", Called: events.Tools("log")}, whole.Messages[0].Expect); diff != "" || whole.Messages[1].Content != "ticket" {
		t.Errorf("the answer is %q: %s", whole.Messages[1].Content, diff)
	}
	failed := []span{agent(1, 0, 99, "a"), tool(2, 1, "log"), tool(3, 1, "log").Failed()}
	if !whole.Doubtful || !tell(failed...).Doubtful || tell(append(failed, tool(4, 1, "log"))...).Doubtful {
		t.Error("a trace is doubtful exactly if an expected tool's newest call is absent or failed")
	}
	if got := tell(agent(2, 1, 99, "a").With("output.value", "__REDACTED__")).Messages[0].Expect; !got.IsZero() {
		t.Errorf("of what may be a subtask, and has no text, %+v is expected", got)
	}
}

var expectPay = observed.Options{Expect: []observed.Expectation{{Agent: "a", Called: []string{"pay"}}}}

func TestASubtasksCallCountsAboveIt(t *testing.T) {
	below := digests(expectPay, agent(2, 1, 90, "b"), agent(3, 2, 80, "c"), tool(4, 3, "pay"), tool(5, 3, "log"))
	recorded := traces.Tell(trace, below, expectPay, false).Spans
	for want, spans := range map[string][]traces.Span{
		"user COMMAND a; a COMMAND b; b COMMAND c; c STATUS pay=true; a STATUS pay=true; c STATUS log=true; c DONE; b DONE; a DONE": below,
		"user COMMAND a; a STATUS pay=true; a DONE": recorded,
	} {
		telling := traces.Tell(trace, append(digests(expectPay, agent(1, 0, 99, "a")), spans...), expectPay, false)
		if got := strings.Join(said(telling.Messages), "; "); got != want || telling.Doubtful {
			t.Errorf("doubtful: %t\n got %s\nwant %s", telling.Doubtful, got, want)
		}
	}
}

func TestALostSpanBlamesNobody(t *testing.T) {
	for name, scene := range map[string]struct {
		spans    []span
		expected bool // Whether a still owes the call.
		calls    int
	}{
		"either of two called": {[]span{agent(2, 0, 99, "b"), tool(4, 9, "pay")}, false, 0},
		"two of one name":      {[]span{agent(2, 0, 120, "a"), tool(4, 9, "pay")}, false, 0},
		"either of two failed": {[]span{agent(2, 0, 99, "b"), tool(4, 9, "pay").Failed()}, true, 0},
		"it may be a subtask":  {[]span{agent(2, 9, 90, "b"), tool(4, 2, "pay")}, false, 1},
		"only one can have":    {[]span{agent(2, 0, 30, "b"), tool(4, 9, "pay")}, true, 1},
		"the other surely did": {[]span{agent(2, 0, 90, "b"), tool(4, 2, "pay"), plain(5, 9, 60, "GET")}, true, 1},
	} {
		messages := traces.Tell(trace, digests(expectPay, append(scene.spans, agent(1, 0, 99, "a"))...), expectPay, true).Messages
		lines := strings.Join(said(messages), "; ")
		if messages[0].Expect.IsZero() == scene.expected || strings.Contains(lines, "not checked") == scene.expected || strings.Count(lines, "pay=") != scene.calls {
			t.Errorf("%s: %+v is expected in %s", name, messages[0].Expect, lines)
		}
	}
}

// A ledger follows messages as the rules would, and fails at what would be a finding.
type ledger struct {
	holders map[string]string
	ids     map[string]bool
	calls   map[string]bool
}

func (l *ledger) take(t *rapid.T, messages []events.Message) {
	for _, m := range messages {
		key := m.Channel + m.CorrelationID
		if _, err := m.Encode(); err != nil || l.ids[m.ID] {
			t.Fatalf("%q is invalid or repeated: %v", said([]events.Message{m}), err)
		}
		l.ids[m.ID] = true
		holder, live := l.holders[key]
		if m.Word != events.WordEvent && (live == (m.Word == events.WordCommand) || live && m.Word != events.WordCancel && m.Sender != holder) {
			t.Fatalf("%q is out of turn in %q", said([]events.Message{m}), said(messages))
		}
		switch m.Word {
		case events.WordCommand, events.WordHandoff:
			l.holders[key] = m.Target
		case events.WordDone, events.WordFailure, events.WordCancel:
			delete(l.holders, key)
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(m.Content, "A call of "), ",")
		if m.Tool != nil {
			name = m.Tool.Name
		}
		if strings.HasPrefix(name, "work") {
			l.calls[name] = true
		}
	}
}

func anySpan(t *rapid.T, id, parent int) (s span, works bool) {
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
	kinds := []span{
		tool(id, parent, fmt.Sprint("work", id)), agent(id, parent, 0, name), agent(id, parent, 0, name).Failed(), model(id, parent), plain(id, parent, 0, "x"),
		tool(id, parent, "transfer_to_"+name), tool(id, parent, "transfer_to_agent"), plain(id, parent, 0, "x", "gen_ai.handoff.to_agent", name),
		graph(id, parent, 0, name), step(model(id, parent), name), step(tool(id, parent, "transfer_to_"+name), name),
		plain(id, parent, 0, "flow", "openinference.span.kind", "AGENT"),
	}
	kind := rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")
	start := rapid.Int64Range(0, 20).Draw(t, "start")
	return kinds[kind].During(start, start+rapid.Int64Range(0, 20).Draw(t, "length")), kind == 0
}

func TestHoweverSpansComeNothingIsLostRepeatedOrOutOfTurn(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		spans, calls := []span{agent(1, 0, 40, "top")}, 0
		rings := rapid.Bool().Draw(t, "rings")
		for id := range rapid.IntRange(0, 14).Draw(t, "spans") {
			latest := id + 1
			if rings {
				latest = 16
			}
			s, works := anySpan(t, id+2, rapid.IntRange(1, latest).Draw(t, "parent"))
			spans = append(spans, s)
			if works {
				calls++
			}
		}
		l := ledger{holders: map[string]string{}, ids: map[string]bool{}, calls: map[string]bool{}}
		var held []traces.Span
		for _, s := range digests(observed.Options{}, rapid.Permutation(slices.Concat(spans, spans[:len(spans)/2])).Draw(t, "order")...) {
			held = append(held, s)
			if rapid.Bool().Draw(t, "quiet") {
				telling := traces.Tell(trace, held, observed.Options{}, false)
				l.take(t, telling.Messages)
				held = telling.Spans
				if len(l.holders) > 0 {
					t.Fatalf("%q leaves work open", said(telling.Messages))
				}
			}
		}
		last := traces.Tell(trace, held, observed.Options{}, true)
		l.take(t, last.Messages)
		if !rings && len(l.calls) != calls {
			t.Fatalf("%d calls were told of, of %d", len(l.calls), calls)
		}
	})
}

// BenchmarkTell shows that a span costs about the same in a trace of any size or shape.
func BenchmarkTell(b *testing.B) {
	for shape, add := range map[string]func(id int) []span{
		"deep": func(id int) []span { return []span{agent(id, id-2, 1e9, fmt.Sprint(id)), tool(id+1, id, "work")} },
		"relay": func(id int) []span {
			return []span{agent(id, 0, int64(10*id+19), "a"), tool(id+1, id, "transfer_to_a")}
		},
		"adrift": func(id int) []span { return []span{agent(id, 1, 1e9, "a"), tool(id+1, 1, "work")} },
	} {
		for _, n := range []int{1000, 100_000} {
			var spans []span
			for id := 2; id <= n; id += 2 {
				spans = append(spans, add(id)...)
			}
			all := digests(observed.Options{}, spans...)
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				for b.Loop() {
					traces.Tell(trace, all, observed.Options{}, true)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/span")
			})
		}
	}
}

func TestOnlyTheFirstPromptOfARunIsKept(t *testing.T) {
	asked := func(id, parent int, prompt string) span {
		return model(id, parent, "gen_ai.prompt.0.role", "user", "gen_ai.prompt.0.content", prompt)
	}
	// The third of a's calls comes ahead of the second, and the first has no prompt.
	all := digests(observed.Options{},
		model(2, 1), asked(4, 1, "Third"), asked(3, 1, "Second"), asked(5, 1, "Fourth"), agent(1, 0, 99, "a"),
		asked(11, 10, "Other"), agent(10, 0, 199, "b"))
	if kept := all[3].Input; kept != "" {
		t.Errorf("a later call keeps the prompt %q", kept)
	}
	got := strings.Join(said(traces.Tell(trace, all, observed.Options{}, true).Messages), "; ")
	if want := "user COMMAND a Second; a DONE (400); user COMMAND b Other; b DONE (100)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
