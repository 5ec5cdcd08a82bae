package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/testenv"
)

var recipes = filepath.Join(testenv.Root(), "examples", "frameworks")

// scriptedModel answers as OpenAI's chat completions do, with each line in turn.
// A line such as `refund {"order": 1}` calls a tool.
func scriptedModel(t *testing.T, script ...string) (url string) {
	var turns atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn := int(turns.Add(1))
		if turn > len(script) || r.URL.Path != "/v1/chat/completions" {
			t.Errorf("the script has no answer to %s, as request %d", r.URL.Path, turn)
			http.Error(w, "{}", http.StatusBadRequest)
			return
		}
		message, reason := fmt.Sprintf(`"content": %q`, script[turn-1]), "stop"
		if tool, arguments, _ := strings.Cut(script[turn-1], " "); strings.HasPrefix(arguments, "{") {
			reason = "tool_calls"
			message = fmt.Sprintf(`"content": null, "tool_calls": [{"id": "call_%d", "type": "function", "function": {"name": %q, "arguments": %q}}]`, turn, tool, arguments)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "answer-%d", "object": "chat.completion", "created": 1, "model": "gpt-4o-mini",
			"choices": [{"index": 0, "finish_reason": %q, "message": {"role": "assistant", %s}}],
			"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}`, turn, reason, message)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// owed says who owed what to whom, in the order of asking.
func owed(r report.Report) (lines []string) {
	for _, c := range r.Commitments {
		lines = append(lines, fmt.Sprintf("%s to %s: %s", c.Obligor, c.Requester, c.State))
	}
	return lines
}

func found(r report.Report) (lines []string) {
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Agent, f.Kind))
	}
	return lines
}

func TestRealFrameworks(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "traces.md"))))
	for file, c := range map[string]struct{ script, owed, found, trace []string }{
		"with_openai_agents.py": {
			[]string{`transfer_to_refunds {}`, `refund {"order": 1042}`, "Your refund is on its way."},
			[]string{"triage to user: DELEGATED", "refunds to user: FULFILLED"}, []string{"refunds: false_done"},
			[]string{"300 tokens in and 30 out", "Please refund order 1042.", "triage HANDOFF → refunds (inferred)", "called refund, which failed"},
		},
		"with_langgraph.py": {
			[]string{
				`transfer_to_clerk {}`, `count_stock {"part": "hinge"}`, "There are 3.",
				`transfer_to_buyer {}`, `place_order {"part": "hinge", "count": 7}`, "I ordered 7.", "Ten it is.",
			},
			[]string{"supervisor to user: FULFILLED", "clerk to supervisor: FULFILLED", "buyer to supervisor: FULFILLED"}, nil,
			[]string{"700 tokens in and 70 out", "clerk STATUS (inferred): called count_stock", "buyer DONE (inferred): I ordered 7.", "supervisor DONE (inferred): Ten it is."},
		},
		"with_pydantic_ai.py": {
			[]string{`check {"claim": "It opened in 1932."}`, `search {"words": "bridge"}`, "True.", "It opened in 1932."},
			[]string{"editor to user: FULFILLED", "checker to editor: FULFILLED"}, nil,
			[]string{"400 tokens in and 40 out, $0.000084", "checker STATUS (inferred): called search", "checker DONE (inferred): True."},
		},
		"with_vercel_ai.ts": {
			[]string{`askWelder {"job": "Weld the hinge."}`, `weld {"part": "hinge"}`, "Welded.", "The gate is repaired."},
			[]string{"planner to user: FULFILLED", "welder to planner: FULFILLED"}, nil,
			[]string{"400 tokens in and 40 out", "planner COMMAND → welder (inferred): Weld the hinge.", "welder STATUS (inferred): called weld"},
		},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			command := recipeCommand(t, file)
			s := up(t, "--settings", filepath.Join(recipes, "expect.toml"))
			env := []string{
				"OTEL_EXPORTER_OTLP_ENDPOINT=" + s.URL, "OPENAI_BASE_URL=" + scriptedModel(t, c.script...), "OPENAI_API_KEY=scripted",
				"LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false", "PYTHONPATH=",
			}
			start(t, env, command[0], command[1:]...).wait().want(t, 0, c.script[len(c.script)-1])
			eventually(t, "the trace is recorded", func() bool { return s.report().Messages > 0 })
			r := s.report()
			if !slices.Equal(owed(r), c.owed) || !slices.Equal(found(r), c.found) || len(r.Rejected) > 0 {
				t.Errorf("owed: %q; found: %q; rejected: %v", owed(r), found(r), r.Rejected)
			}
			s.run("trace", r.Commitments[0].Channel, r.Commitments[0].CorrelationID).want(t, 0, c.trace...)
			wantRecipe(t, page, file)
		})
	}
	wantRecipe(t, page, "tracing.py")
}

func recipeCommand(t *testing.T, file string) []string {
	if filepath.Ext(file) == ".py" {
		return []string{testenv.VirtualPython(t, recipes), filepath.Join(recipes, file)}
	}
	testenv.NodeModules(t, recipes)
	loader := filepath.ToSlash(filepath.Join(recipes, "node_modules", "tsx", "dist", "loader.mjs"))
	return []string{testenv.Program(t, "node"), "--import", "file://" + loader, filepath.Join(recipes, file)}
}

// wantRecipe wants each line of the block after the page's link to a file to be in that file.
func wantRecipe(t *testing.T, page, file string) {
	t.Helper()
	_, after, _ := strings.Cut(page, "(../examples/frameworks/"+file+")")
	parts := strings.SplitN(after, "```", 3)
	if len(parts) < 3 {
		t.Fatalf("the docs have no recipe from %s", file)
	}
	wantText(t, string(must(os.ReadFile(filepath.Join(recipes, file)))), strings.Split(parts[1], "\n")[1:]...)
}

func TestTheReadmesTrace(t *testing.T) {
	t.Parallel()
	readme := string(must(os.ReadFile(filepath.Join(testenv.Root(), "README.md"))))
	trace, expect := filepath.Join(recipes, "refund.jsonl"), filepath.Join(recipes, "expect.toml")
	keepword(t, nil, "", "audit", "--strict", trace).want(t, 0, "4 messages")
	printed := keepword(t, nil, "", "audit", "--strict", trace, "--settings", expect).want(t, 1).stdout
	_, shown, _ := strings.Cut(readme, "False DONE (1)\n")
	shown, _, _ = strings.Cut(shown, "```")
	if shown == "" {
		t.Error("the README shows no finding")
	}
	wantText(t, strings.Join(strings.Fields(printed), " "), strings.Split(strings.Join(strings.Fields(shown), " "), "…")...)
	wantText(t, readme, string(must(os.ReadFile(expect))), "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:7420")
}
