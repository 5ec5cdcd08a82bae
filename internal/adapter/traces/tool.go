package traces

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp"
)

var resultKeys = []string{
	"gen_ai.tool.call.result", "ai.toolCall.result", "gcp.vertex.agent.tool_response", "tool_response",
	"output.value", "traceloop.entity.output", "gen_ai.choice/message",
}

func (s *Span) readTool(raw otlp.Span, o observed.Options) {
	a := raw.Attributes
	s.Name = cmp.Or(a.First("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"), strings.TrimPrefix(raw.Name, "execute_tool "))
	arguments := a.First("gen_ai.tool.call.arguments", "ai.toolCall.args", "gcp.vertex.agent.tool_call_args", "tool_arguments",
		"input.value", "traceloop.entity.input", "gen_ai.tool.message/content")
	result, failed := unwrapResult(a)
	s.Input, s.Output, s.Failed = keepValue(o, arguments), keepValue(o, result), s.Failed || failed

	switch {
	case s.Name == "transfer_to_agent" || s.Name == "handoff_to_agent":
		var given struct {
			Agent string `json:"agent_name"`
		}
		_ = json.Unmarshal([]byte(arguments), &given, json.MatchCaseInsensitiveNames(true)) // Without it, it is whoever ran next.
		s.Transfer, s.To = true, given.Agent
	case s.To != "":
		s.Transfer = true
	default:
		for _, prefix := range []string{"transfer_to_", "transfer_back_to_", "handoff_to_"} {
			if to, ok := strings.CutPrefix(s.Name, prefix); ok {
				s.Transfer, s.To = true, to
			}
		}
	}
}

// unwrapResult returns a tool's result, and whether it says that the call failed in one
// of the ways that MCP, LangChain and Google's ADK have for that.
func unwrapResult(a otlp.Attributes) (result string, failed bool) {
	result = a.First(resultKeys...)
	var said struct {
		IsError bool   `json:"isError"`
		Status  string `json:"status"`
		Type    string `json:"type"`
		Data    struct {
			Content jsontext.Value `json:"content"`
			Status  string         `json:"status"`
		} `json:"data"`
	}
	if !strings.HasPrefix(result, "{") || json.Unmarshal([]byte(result), &said) != nil {
		return result, false
	}
	if said.Type == "tool" && said.Data.Content != nil {
		return string(said.Data.Content), said.Data.Status == "error"
	}
	isADK := a.First("gcp.vertex.agent.tool_response", "gcp.vertex.agent.event_id") != ""
	return result, said.IsError || isADK && said.Status == "error"
}

// keepValue returns what is kept of a tool's arguments or result, as JSON or plain text.
func keepValue(o observed.Options, text string) string {
	kept := o.Value(text)
	if plain, err := jsontext.AppendUnquote(nil, kept); err == nil {
		return string(plain)
	}
	return string(kept)
}
