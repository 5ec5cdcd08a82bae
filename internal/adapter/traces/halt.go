package traces

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/adapter/otlp"
)

// A Halt is a sign, in any of an agent's spans, that its run was cut short through no fault of its own.
type Halt string

// The halts. The first two always end the run, and the others only in its last turn.
const (
	Paused   Halt = "paused"   // It waits for a person.
	Guarded  Halt = "guarded"  // A guardrail tripped.
	Filtered Halt = "filtered" // The model's provider withheld the answer.
	Deferred Halt = "deferred" // A tool was put off, and did not run.
	// Resultless is a tool's span with arguments and no result, which is all that OpenAI Agents shows of a pause.
	Resultless Halt = "resultless"
)

var haltReasons = map[Halt]string{
	Paused:     "It paused for a person.",
	Guarded:    "A guardrail stopped it.",
	Filtered:   "A content filter stopped the model.",
	Deferred:   "It paused for a person, or for a tool that runs elsewhere.",
	Resultless: "It stopped at a call with no result, as it does to wait for approval.",
}

func haltOf(raw otlp.Span, kind Kind) Halt {
	a := raw.Attributes
	switch {
	case thrown(raw) == "GraphInterrupt":
		return Paused
	case strings.HasPrefix(raw.Status, "Guardrail tripwire triggered"):
		return Guarded
	case a["pydantic_ai.tool.deferral.name"] != "", holdsDeferredCalls(a["final_result"]):
		return Deferred
	case isFiltered(a):
		return Filtered
	case kind == Tool && !raw.Failed && a["tool.name"] != "" && a["input.value"] != "" && !hasOutput(a):
		return Resultless
	}
	return ""
}

func hasOutput(a otlp.Attributes) bool {
	_, ok := a["output.value"]
	return ok || a.First(resultKeys...) != ""
}

// holdsDeferredCalls reports whether a result is Pydantic AI's DeferredToolRequests.
func holdsDeferredCalls(result string) bool {
	type call struct {
		ID jsontext.Value `json:"tool_call_id"`
	}
	var requests struct {
		Calls     []call `json:"calls"`
		Approvals []call `json:"approvals"`
	}
	if !strings.HasPrefix(result, "{") || json.Unmarshal([]byte(result), &requests) != nil || requests.Calls == nil || requests.Approvals == nil {
		return false
	}
	return slices.ContainsFunc(slices.Concat(requests.Calls, requests.Approvals), func(c call) bool { return c.ID != nil })
}

func isFiltered(a otlp.Attributes) bool {
	reasons := a.First("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason", "gen_ai.completion.0.finish_reason")
	last := reasons[strings.LastIndexByte(reasons, ',')+1:]
	return slices.Contains([]string{"contentfilter", "contentfiltered", "guardrailintervened", "safety", "prohibitedcontent", "blocklist"}, alike(last))
}

// halt returns why the run was cut short, if it was.
func (r *run) halt() Halt {
	if halt := cmp.Or(r.Halt, r.halted); halt != "" {
		return halt
	}
	if last := r.lastModel(); last != nil && last.Halt != "" && !r.Answered {
		return last.Halt
	}
	if i := slices.IndexFunc(r.tools, r.waitsAt); i >= 0 {
		return r.tools[i].Halt
	}
	return ""
}

// waitsAt reports whether a call is one that the run stopped at, with nothing to show that the tool ran.
func (r *run) waitsAt(call *node) bool {
	if call.Halt != Deferred && call.Halt != Resultless || call.handsOff() || r.next != nil || r.Failed || len(r.models) == 0 {
		return false
	}
	return r.Halt == Deferred || !r.Answered && r.models[len(r.models)-1].Start <= call.Start
}

// ran reports whether a tool's span stands for a call that was made.
func (r *run) ran(call *node) bool {
	return call.Halt != Paused && call.Halt != Deferred && !r.waitsAt(call)
}

// findCrashes gives the error of a workflow to the run that ended last in it, and that of a run's last step to the run.
func (t *tree) findCrashes() {
	const layers = 8
	last := map[*node]*run{}
	for _, r := range t.runs {
		outer := r.parent
		for i := 0; i < layers && outer != nil && outer.Kind != Tool && (r.caller == nil || outer != r.caller.node); i++ {
			if outer.crashed() && (last[outer] == nil || r.End >= last[outer].End) {
				last[outer] = r
			}
			outer = outer.parent
		}
		if n := len(r.children); n > 0 && r.children[n-1].Kind == "" && r.children[n-1].crashed() {
			r.crash = r.children[n-1]
		}
	}
	for _, n := range t.nodes {
		if r := last[n]; r != nil {
			r.crash = n
		}
	}
}

// crashed is false for spans such as HTTP's, which have no name here.
func (n *node) crashed() bool { return n.Name != "" && (n.Failed || n.Stopped) }

// concluded reports whether the agent gave an answer, and called nothing after it.
func (r *run) concluded() bool {
	last := r.lastModel()
	return r.Answered || last != nil && last.Answered && !r.calledAfter(last)
}
