package traces

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/adapter/otlp"
)

const details = "gen_ai.client.inference.operation.details/"

// promptOf returns the last thing that an agent or a model was asked.
func promptOf(a otlp.Attributes, kind Kind) string {
	prompt := cmp.Or(
		lastText(a.First("gen_ai.input.messages", details+"gen_ai.input.messages", "ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request"), "user"),
		lastFlat(a, "llm.input_messages.", ".message.", "user"), lastFlat(a, "gen_ai.prompt.", ".", "user"), textOf(a["gen_ai.user.message/content"]))
	if prompt != "" || kind != Agent {
		return prompt
	}
	given := a.First("input.value", "traceloop.entity.input")
	if !strings.HasPrefix(given, "{") {
		return given
	}
	// It is the arguments of some function. The agent's first call of a model says it better.
	return ""
}

// answerOf returns the last thing that an agent or a model said.
func answerOf(a otlp.Attributes, kind Kind) string {
	answer := cmp.Or(a.First("final_result", "ai.response.text", "ai.response.object"),
		lastText(a.First("gen_ai.output.messages", details+"gen_ai.output.messages", "gcp.vertex.agent.llm_response"), "assistant"),
		lastFlat(a, "llm.output_messages.", ".message.", "assistant"), lastFlat(a, "gen_ai.completion.", ".", "assistant"), textOf(a["gen_ai.choice/message"]))
	if answer != "" || kind != Agent {
		return answer
	}
	answer = a.First("output.value", "traceloop.entity.output")
	var crew struct {
		Raw string `json:"raw"`
	}
	_ = json.Unmarshal([]byte(answer), &crew) // Only CrewAI's has this form.
	return cmp.Or(crew.Raw, answer)
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A chatMessage has its text under one key or the other.
type chatMessage struct {
	Role    string         `json:"role"`
	Parts   jsontext.Value `json:"parts"`
	Content jsontext.Value `json:"content"`
}

// lastText returns the last text of a role in a list of messages, or in an object that holds them.
func lastText(messages, role string) string {
	if messages == "" {
		return ""
	}
	var held struct {
		Messages []chatMessage `json:"messages"`
		Contents []chatMessage `json:"contents"`
		Content  chatMessage   `json:"content"`
		Prompt   string        `json:"prompt"`
	}
	// What was read before a fault still counts, as an exporter may cut an attribute short.
	if strings.HasPrefix(messages, "[") {
		_ = json.Unmarshal([]byte(messages), &held.Messages, lenient)
	} else {
		_ = json.Unmarshal([]byte(messages), &held, lenient)
	}
	for _, list := range [...][]chatMessage{{held.Content}, held.Contents, held.Messages} {
		for _, m := range slices.Backward(list) {
			if m.Role != role && (m.Role != "model" || role != "assistant") {
				continue
			}
			if text := textOf(cmp.Or(string(m.Parts), string(m.Content))); text != "" {
				return text
			}
		}
	}
	return held.Prompt
}

// textOf returns the text of a message's content: plain, a JSON string, or a list of parts.
func textOf(content string) string {
	if content == "" {
		return ""
	}
	var parts []struct {
		Type    string         `json:"type"`
		Text    string         `json:"text"`
		Content jsontext.Value `json:"content"`
		Thought bool           `json:"thought"`
	}
	if !strings.HasPrefix(content, "[") || json.Unmarshal([]byte(content), &parts, lenient) != nil {
		var plain string
		if json.Unmarshal([]byte(content), &plain, lenient) != nil {
			return content
		}
		return plain
	}
	var texts []string
	for _, p := range parts {
		var plain []byte
		if p.Content.Kind() == '"' {
			plain, _ = jsontext.AppendUnquote(nil, p.Content) // It replaces what is not UTF-8.
		}
		if text := cmp.Or(p.Text, string(plain)); text != "" && !p.Thought && (p.Type == "" || strings.HasSuffix(p.Type, "text")) {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// lastFlat is lastText for messages that are spread over numbered attributes.
func lastFlat(a otlp.Attributes, list, within, role string) (text string) {
	last := -1
	for key, value := range a {
		if value != role || !strings.HasPrefix(key, list) {
			continue
		}
		message := strings.TrimSuffix(key, "role")
		n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(message, list), within))
		if found := a.First(message+"content", message+"content.0", message+"contents.0.message_content.text"); err == nil && n > last && found != "" {
			last, text = n, found
		}
	}
	return text
}
