// Package traces finds agents' work in OpenTelemetry spans, and tells it as messages.
//
// A [Digester] keeps the little of a span that matters, whichever convention it follows.
// [Tell] takes the digests of one trace, in any order.
package traces

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp"
)

// A Kind is what a span stands for. One with none only joins others.
type Kind string

// The kinds.
const (
	Agent   Kind = "agent"
	Tool    Kind = "tool"
	Handoff Kind = "handoff"
	Model   Kind = "model"
)

// A Span is the digest of one. Its texts are cut and masked already. It is stored
// as JSON while its trace waits, so a key may be added but not changed.
type Span struct {
	ID     string `json:"id"`
	Parent string `json:"parent,omitzero"`
	Start  int64  `json:"start,omitzero"`
	End    int64  `json:"end,omitzero"`
	Served bool   `json:"served,omitzero"` // Another process called it.
	Kind   Kind   `json:"kind,omitzero"`

	Name    string `json:"name,omitzero"`    // The agent's, the tool's or the graph's.
	Unnamed bool   `json:"unnamed,omitzero"` // Name is only the best that there is.
	Owner   string `json:"owner,omitzero"`   // The agent that a tool's or model's span says it works for.
	Step    string `json:"step,omitzero"`    // A digest of which step of a LangGraph it is in.
	// Transfer says that a tool has the name of one that hands off. To is to whom, if it says.
	Transfer bool   `json:"transfer,omitzero"`
	To       string `json:"to,omitzero"`

	Channel string       `json:"channel,omitzero"`
	Version string       `json:"version,omitzero"`
	Usage   events.Usage `json:"usage,omitzero"`

	Input    string `json:"input,omitzero"`
	Output   string `json:"output,omitzero"`
	Answered bool   `json:"answered,omitzero"` // It had an output, kept or not.
	Failed   bool   `json:"failed,omitzero"`
	Stopped  bool   `json:"stopped,omitzero"` // Its caller stopped it.
	Halt     Halt   `json:"halt,omitzero"`
	Error    string `json:"error,omitzero"`

	Told bool `json:"told,omitzero"` // It is in the record, and its texts are gone.
}

// redacted is what OpenInference writes for a text that it was told to hide.
const redacted = "__REDACTED__"

// A Digester digests spans that will be kept together, or not at all. It is for one goroutine.
type Digester struct {
	Options observed.Options
	prompts firstPrompts
}

// Digest returns what is kept of a span.
func (d *Digester) Digest(raw otlp.Span) Span {
	o, a, kind := d.Options, raw.Attributes, kindOf(raw)
	halt := haltOf(raw, kind) // A result that is hidden is still one.
	for key, value := range a {
		if value == redacted {
			delete(a, key)
		}
	}
	s := Span{ID: raw.ID, Parent: raw.Parent, Start: max(raw.Start, 0), End: max(raw.Start, raw.End, 0), Served: raw.Served, Kind: kind, Halt: halt}
	s.Channel = cmp.Or(a["keepword.channel"], raw.Resource["keepword.channel"],
		a.First("gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId", "traceloop.association.properties.session_id"))
	s.Owner = a.First("gen_ai.agent.name", "ai.telemetry.functionId")
	s.readGraph(raw)
	s.readOutcome(raw)
	switch s.Kind {
	case Agent:
		s.Name, s.Unnamed = agentName(raw)
		s.Owner = ""
		fallthrough
	case Model:
		s.Version = a.First("gen_ai.agent.version", "gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
		answer := answerOf(a, s.Kind)
		s.Input, s.Output, s.Answered, s.Usage = o.Text(d.prompts.of(raw, &s)), o.Answer(answer), answer != "", usageOf(a)
	case Tool:
		s.readTool(raw, o)
	case Handoff:
		s.Name, s.To = "handoff", cmp.Or(a["gen_ai.handoff.to_agent"], strings.TrimPrefix(raw.Name, "handoff to "))
	}
	s.Error = o.Text(s.Error)
	for _, name := range []*string{&s.Name, &s.Owner, &s.To, &s.Channel, &s.Version} {
		if *name != "" {
			*name = observed.Name(*name)
		}
	}
	return s
}

func kindOf(raw otlp.Span) Kind {
	a := raw.Attributes
	inference, traceloop, operation := strings.ToUpper(a["openinference.span.kind"]), a["traceloop.span.kind"], a["gen_ai.operation.name"]
	vercel, _, _ := strings.Cut(cmp.Or(a["ai.operationId"], raw.Name), " ")
	switch {
	case a["gen_ai.handoff.to_agent"] != "", inference == "TOOL" && a["tool.name"] == "" && strings.HasPrefix(raw.Name, "handoff to "):
		return Handoff
	case strings.HasPrefix(raw.Name, "execute_tool (merged"):
		return ""
	case inference == "TOOL", traceloop == "tool", operation == "execute_tool", vercel == "ai.toolCall", a["mcp.method.name"] == "tools/call",
		raw.Name == "running tool" && a["gen_ai.tool.name"] != "":
		return Tool
	case inference == "AGENT", traceloop == "agent", operation == "invoke_agent", strings.HasPrefix(raw.Name, "agent_run ["), raw.Name == "agent run",
		vercel == "ai.generateText", vercel == "ai.streamText", vercel == "ai.generateObject", vercel == "ai.streamObject":
		return Agent
	case inference == "LLM", operation == "chat", operation == "generate_content", operation == "text_completion",
		operation == "" && a.First("gen_ai.request.model", "llm.request.type") != "":
		return Model
	}
	return ""
}

func agentName(raw otlp.Span) (name string, unnamed bool) {
	a := raw.Attributes
	if name = a.First("gen_ai.agent.name", "agent.name", "graph.node.id", "agent_name", "ai.telemetry.functionId", "traceloop.entity.name"); name != "" {
		return name, false
	}
	if name, ok := strings.CutPrefix(raw.Name, "agent_run ["); ok {
		return strings.TrimSuffix(name, "]"), false
	}
	// Vercel puts the model where the conventions have the agent.
	if name, ok := strings.CutPrefix(raw.Name, "invoke_agent "); ok && name != a["gen_ai.request.model"] {
		return name, false
	}
	service := raw.Resource["service.name"]
	switch {
	case a["openinference.span.kind"] != "":
		name = raw.Name
	case !strings.HasPrefix(service, "unknown_service"):
		name = service
	}
	return cmp.Or(name, a["gen_ai.agent.id"], "agent"), true
}

// readGraph notes where in a LangGraph a span is. Its instrumenters call any span with
// "agent" in its name one, and miss those that are, so only the whole trace can tell.
func (s *Span) readGraph(raw otlp.Span) {
	const prefix = "traceloop.association.properties."
	a := raw.Attributes
	metadata := struct {
		Step  string `json:"langgraph_checkpoint_ns"`
		Node  string `json:"langgraph_node"`
		Agent string `json:"lc_agent_name"`
		To    string `json:"__handoff_destination"`
	}{Step: a[prefix+"langgraph_checkpoint_ns"], Node: a[prefix+"langgraph_node"]}
	if text := a["metadata"]; text != "" {
		_ = json.Unmarshal([]byte(text), &metadata) // It is anyone's to fill.
	}
	if metadata.Step != "" {
		s.Step, s.Owner = observed.Digest(metadata.Step)[:8], cmp.Or(s.Owner, metadata.Agent)
		if s.Kind == Agent {
			s.Kind = ""
		}
	}
	if s.Kind == Tool {
		s.To = metadata.To
	}
	if s.Kind == "" && a.First("openinference.span.kind", "traceloop.span.kind") != "" {
		s.Name = cmp.Or(a["traceloop.entity.name"], raw.Name)
		if s.Name == "LangGraph" { // That is what a graph with no name is called.
			s.Name = cmp.Or(metadata.Node, s.Name)
		}
	}
}

func (s *Span) readOutcome(raw otlp.Span) {
	a := raw.Attributes
	s.Failed = raw.Failed || a["error.type"] != "" || a["gen_ai.tool.status"] == "error"
	switch thrown(raw) {
	case "ParentCommand": // LangGraph hands off by throwing.
		s.Failed = false
	case "CancelledError", "KeyboardInterrupt", "AbortError":
		s.Stopped = true
	}
	if s.Failed && (s.Kind != "" || s.Name != "") {
		s.Error = cmp.Or(raw.Status, a.First("exception/exception.message", "error.type"))
	}
}

// thrown returns the bare name of what a span threw.
func thrown(raw otlp.Span) string {
	name, _, _ := strings.Cut(cmp.Or(raw.Attributes.First("exception/exception.type", "error.type"), raw.Status), "(")
	return name[strings.LastIndexByte(name, '.')+1:]
}

func usageOf(a otlp.Attributes) events.Usage {
	number := func(keys ...string) float64 {
		if n, err := strconv.ParseFloat(cmp.Or(a.First(keys...), "0"), 64); err == nil && n > 0 && n < 1e9 {
			return n
		}
		return 0
	}
	return events.Usage{
		InputTokens:  int64(number("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.inputTokens", "ai.usage.promptTokens")),
		OutputTokens: int64(number("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens")),
		Cost:         number("gen_ai.usage.cost", "llm.cost.total", "operation.cost"),
	}
}
