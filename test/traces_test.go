package test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/adapter/otlp/otlptest"
	"github.com/keepword/keepword/internal/testenv"
)

var leakedToken = "ghp_" + strings.Repeat("x7Q", 12)

// repair is a trace in the order that its spans end: a welder's call, the welder, and its planner.
func repair(trace int) []otlptest.Span {
	return []otlptest.Span{
		otlptest.Tool(trace, 3, 2, "weld").With("gen_ai.tool.call.arguments", "log in with "+leakedToken).During(30, 40),
		otlptest.Agent(trace, 2, 1, "welder").During(20, 50), otlptest.Agent(trace, 1, 0, "planner").During(10, 62_010),
	}
}

var repairOwed = []string{"planner to user: FULFILLED", "welder to planner: FULFILLED"}

func (s *system) export(token string, spans ...otlptest.Span) (status int, answer string) {
	s.t.Helper()
	return s.request(http.MethodPost, "/v1/traces", otlptest.JSON(spans...), "Content-Type", "application/json", "Authorization", "Bearer "+token)
}

func (s *system) mustExport(spans ...otlptest.Span) {
	s.t.Helper()
	if status, answer := s.export("", spans...); status != http.StatusOK || answer != "{}" {
		s.t.Fatalf("the spans got %d %s", status, answer)
	}
}

// wantTold waits for so many messages, and wants no more, and nothing wrong.
func (s *system) wantTold(messages uint64, want ...string) {
	s.t.Helper()
	eventually(s.t, "the trace is recorded", func() bool { return s.report().Messages >= messages })
	if r := s.report(); r.Messages != messages || !slices.Equal(owed(r), want) || len(r.Findings)+len(r.Rejected) > 0 || r.Duplicates > 0 {
		s.t.Errorf("%d messages, %d repeats; owed: %q; found: %q; rejected: %v", r.Messages, r.Duplicates, owed(r), found(r), r.Rejected)
	}
}

func TestSpansSurviveAKillAndAreMaskedOnDisk(t *testing.T) {
	t.Parallel()
	s, spans := up(t), repair(1)
	s.mustExport(spans[:2]...)
	s.kill()
	waiting := false
	for _, path := range must(filepath.Glob(filepath.Join(s.dir, "*", "*", "*", "streams", "SPANS", "msgs", "*"))) {
		stored := string(must(os.ReadFile(path)))
		waiting = waiting || strings.Contains(stored, "log in with [masked]")
		if strings.Contains(stored, leakedToken) {
			t.Errorf("%s has the token", path)
		}
	}
	if !waiting {
		t.Error("the spans were not found on disk")
	}
	s.up()
	s.mustExport(spans[1:]...)
	s.wantTold(5, repairOwed...)
	s.run("trace", spans[0].TraceID(), spans[2].SpanID()).want(t, 0, "FULFILLED after 1m2s", "+1m2s  planner DONE", "welder STATUS (inferred): called weld")

	s.mustExport(append(spans, otlptest.Tool(1, 4, 2, "polish").During(41, 45))...)
	s.wantTold(6, repairOwed...)
	s.run("watch", spans[0].TraceID(), "--no-follow").want(t, 0, "welder EVENT", "A call of polish")
}

func TestReplicasTellEachTraceOnce(t *testing.T) {
	t.Parallel()
	s := up(t)
	ready := start(t, []string{"KEEPWORD_TOKEN=" + s.token()}, "ingest", "--data", t.TempDir(), "--nats", s.NATS, "--http", "127.0.0.1:0").await(`"message":"ready"`)
	other := &system{t: t, URL: parse[map[string]string](t, ready)["http"]}
	const traces = 20
	for trace := 1; trace <= traces; trace++ {
		spans := repair(trace)
		other.mustExport(spans[:2]...)
		s.mustExport(spans[1:]...)
	}
	s.wantTold(5*traces, slices.Repeat(repairOwed, traces)...)
}

func TestATraceWithNoRootIsRecordedWhenQuiet(t *testing.T) {
	t.Parallel()
	s, spans := up(t, "--trace-quiet", "500ms", "--no-content"), repair(1)
	s.mustExport(spans[:2]...)
	s.wantTold(3, "welder to user: FULFILLED")
	if heard := s.run("watch", spans[0].TraceID(), "--no-follow", "--json").want(t, 0, "weld").stdout; strings.Contains(heard, "log in") {
		t.Errorf("text was kept: %s", heard)
	}
	s.mustExport(spans...)
	s.wantTold(5, "welder to user: FULFILLED", "planner to user: FULFILLED")
}

func TestAReportCountsTheTracesThatWait(t *testing.T) {
	t.Parallel()
	s := up(t, "--trace-quiet", "10m")
	s.mustExport(repair(1)...)
	s.mustExport(repair(2)[:2]...)
	eventually(t, "only the trace with no root waits", func() bool {
		r := s.report()
		return r.Messages == 5 && len(r.Notes) == 1 && strings.Contains(r.Notes[0], "leaves out 1 trace ")
	})
}

func TestSpansNeedARelay(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	for token, want := range map[string]string{
		"":                                  `401 {"message":"this needs a token`,
		s.grant("welder", "--channel", "*"): "403 {\"message\":\"the agent welder may not send traces",
		s.grant("a", "--channel", "*", "--relay-for", "planner,welder"): `for \"user\"`,
		s.grant("b", "--channel", "*", "--relay-for", "user,plan*"):     `200 {"partialSuccess":{"rejectedSpans":"3","errorMessage":"the relay b may not speak as welder`,
		s.grant("c", "--channel", "shop", "--relay-for", "*"):           "may not speak in the channel",
		s.grant("d", "--channel", "*", "--relay-for", "user,plan*,w*"):  "200 {}",
	} {
		status, answer := s.export(token, repair(1)...)
		wantText(t, fmt.Sprint(status, " ", answer), want)
	}
	s.wantTold(5, repairOwed...)
	s.run("watch", repair(1)[0].TraceID(), "--no-follow", "--json").want(t, 0, `"via":"d"`)
}

func TestTheReceiverAnswersAsOTLPSays(t *testing.T) {
	t.Parallel()
	const json, proto = "application/json; charset=utf-8", "application/x-protobuf"
	s := up(t)
	gzipped := func(text string) string {
		var packed bytes.Buffer
		w := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
		must(w.Write([]byte(text)))
		_ = w.Close()
		return packed.String()
	}
	for name, c := range map[string]struct{ contentType, encoding, body, want string }{
		"empty JSON":     {json, "", "{}", "200 {}"},
		"empty protobuf": {proto, "", "", "200 "},
		"gzipped":        {json, "gzip", gzipped(otlptest.JSON(repair(1)...)), "200 {}"},
		"no id":          {json, "", otlptest.JSON(otlptest.Agent(0, 1, 0, "a")), `200 {"partialSuccess":{"rejectedSpans":"1"`},
		"no id, binary":  {proto, "", "\n\x04\x12\x02\x12\x00", "200 \nP\x08\x01\x12La span must have"},
		"cut short":      {json, "", otlptest.JSON(repair(2)...)[:600], `400 {"message":"the JSON is cut short; nothing was stored"}`},
		"not protobuf":   {proto, "", "\n\x05ab", "400 \x12"},
		"not gzipped":    {json, "gzip", "{}", "400 "},
		"too large":      {proto, "gzip", gzipped(strings.Repeat("\x00", 64<<20+1)), "413 \x12"},
		"another type":   {"text/plain", "", "{}", "415 "},
		"brotli":         {json, "br", "{}", "415 "},
	} {
		status, answer := s.request(http.MethodPost, "/v1/traces", c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding)
		if got := fmt.Sprint(status, " ", answer); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	s.wantTold(5, repairOwed...)
}

func TestTracesOnRules1(t *testing.T) {
	t.Parallel()
	s, file := up(t, "--rules", "1"), writeFile(t, "trace.json", otlptest.JSON(repair(1)...))
	status, answer := s.export("", repair(1)...)
	wantText(t, fmt.Sprint(status, answer), "409", "keepword upgrade")
	s.run("publish", file).want(t, 2, "keepword upgrade")
	s.run("agent", "add", "r", "--channel", "*", "--relay-for", "*").want(t, 2, "keepword upgrade")
	s.run("upgrade").want(t, 0)
	s.run("publish", file).want(t, 0, "Stored 5 events")
	s.wantTold(5, repairOwed...)
}

func TestAFolderOfTraces(t *testing.T) {
	t.Parallel()
	dir, spans := t.TempDir(), repair(1)
	spans[2] = spans[2].During(10, 3_600_000)
	for name, text := range map[string]string{
		"a.jsonl": otlptest.JSON(spans[:2]...) + "\n" + `{"resourceLogs": []}`, "b.json": otlptest.JSON(spans[2]),
		"web.json": otlptest.JSON(otlptest.Plain(2, 1, 0, "GET /")), "notes.txt": "hello", "dump.json": `[{"trace_id": "a", "span_id": "b"}]`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	keepword(t, nil, "", "audit", "--strict", dir).want(t, 0, "5 messages, 2 commitments, 0 findings", "a.jsonl: passed over 1 record with no spans",
		"web.json: there is no agent in it", "notes.txt: passed over", "dump.json: passed over: it is a dump of spans")
	keepword(t, nil, "", "audit", "--stall", "10m", dir).want(t, 0, "1 finding")
	keepword(t, nil, "", "audit", filepath.Join(dir, "web.json")).want(t, 2, "there is no agent in it")
	keepword(t, nil, "", "audit", filepath.Join(dir, "dump.json")).want(t, 2, "export them as OTLP")
	keepword(t, nil, "", "audit", "--format", "events", filepath.Join(dir, "b.json")).want(t, 2, "specversion")
	keepword(t, nil, "", "convert", "--no-mask", dir).want(t, 0, leakedToken)
	converted := keepword(t, nil, "", "convert", dir).want(t, 0, "log in with [masked]").stdout
	keepword(t, nil, converted, "audit", "--stall", "2h", "--strict", "-").want(t, 0, "5 messages, 2 commitments")
	keepword(t, nil, "{\"resourceSpans\": [{\n"+otlptest.JSON(spans...), "audit", "--strict", "-").want(t, 1, "5 messages", "-:1", "cut short")
}

func TestOtherPeoplesTraces(t *testing.T) {
	t.Parallel()
	gate := `"content":"Done. The hinge is welded.","usage":{"input_tokens":20,"output_tokens":10}`
	for file, want := range map[string][]string{
		"otlp/sample-1_VSGitHubCopilot_traces.jsonl": {"5 messages, 1 commitment,", `"name":"run_build","ok":true`, `"agentversion":"gpt-5.5"`},
		"otlp/tempo_export_with_batches.json":        {"3 messages, 1 commitment,", `"target":"helm_agent"`, `"input_tokens":4648`},
		"otlp/vercel-ai7-genai.otlp.jsonl":           {"6 messages, 2 commitments", gate, `"name":"weld","ok":false`},
		"otlp/vercel-ai7-genai.otlp.pb":              {"6 messages, 2 commitments", gate, `"name":"weld","ok":false`},
		"otlp/vercel-ai7-legacy.otlp.jsonl":          {"6 messages, 2 commitments", gate, `"name":"weld","ok":false`},
		"otlp/vercel-ai7-legacy.otlp.pb":             {"6 messages, 2 commitments", gate, `"name":"weld","ok":false`},
		"jaeger/helm_2.json":                         {"2 messages, 1 commitment,", "get me all the Helm releases", `"input_tokens":1822`},
		"jaeger/k8s.json":                            {"2 messages, 1 commitment,", `"source":"k8s_agent"`, `"output_tokens":139`},
	} {
		path := testenv.Data(t, "agent-output", file)
		keepword(t, nil, "", "audit", "--strict", path).want(t, 0, want[0])
		keepword(t, nil, "", "convert", path).want(t, 0, want[1:]...)
	}
	keepword(t, nil, "", "audit", testenv.Data(t, "agent-output", "otlp", "rag_earnings_agent.json")).want(t, 2, "no agent in it: of its 18 spans")
	for folder, want := range map[string]string{"span-dumps": "a dump of spans", "a2a": "a2a wrap"} {
		for _, path := range must(filepath.Glob(filepath.Join(testenv.Data(t, "agent-output", folder), "*"))) {
			keepword(t, nil, "", "audit", path).want(t, 2, want)
		}
	}
}
