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

// unwrapResult returns a tool's result, out of LangChain's message, and whether it says that the call failed.
func unwrapResult(a otlp.Attributes) (result string, failed bool) {
	result, failed = outOfMessage(a.First(resultKeys...))
	return result, failed || observed.LooksFailed(unquoted(result))
}

func outOfMessage(result string) (_ string, failed bool) {
	if !strings.Contains(result, `"tool"`) && !strings.Contains(result, `\u`) {
		return result, false // Its type cannot be that, so it need not be parsed.
	}
	var message struct {
		Type string `json:"type"`
		Data struct {
			Content jsontext.Value `json:"content"`
			Status  string         `json:"status"`
		} `json:"data"`
	}
	if json.Unmarshal([]byte(result), &message) == nil && message.Type == "tool" && message.Data.Content != nil {
		return string(message.Data.Content), message.Data.Status == "error"
	}
	return result, false
}

// keepValue returns what is kept of a tool's arguments or result, as JSON or plain text.
func keepValue(o observed.Options, text string) string {
	return unquoted(string(o.Value(text)))
}

// unquoted returns the text of a JSON string, and anything else as it is.
func unquoted(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	if plain, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(plain)
	}
	return value
}
