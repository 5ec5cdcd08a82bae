package traces

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/adapter/otlp"
)

const details = "gen_ai.client.inference.operation.details/"

// firstPrompts has when the earliest call of a model that had a prompt began, among some
// siblings. They are one agent's, which needs no other prompt, and each later one repeats the whole
// conversation. If their parent is lost and they go to different agents, only the first has a prompt.
type firstPrompts map[siblings]int64

type siblings struct{ trace, parent, owner string }

// maxFirstPrompts bounds what is remembered of a long file.
const maxFirstPrompts = 10_000

// of is [promptOf], but returns none for a call of a model that follows one with a prompt.
func (f *firstPrompts) of(raw otlp.Span, s *Span) string {
	if s.Kind != Model || s.Parent == "" {
		return promptOf(raw.Attributes, s.Kind)
	}
	among := siblings{raw.Trace, s.Parent, s.Owner}
	if first, ok := (*f)[among]; ok && first < s.Start {
		return ""
	}
	if *f == nil || len(*f) == maxFirstPrompts {
		*f = firstPrompts{}
	}
	prompt := promptOf(raw.Attributes, s.Kind)
	if prompt != "" {
		(*f)[among] = s.Start
	}
	return prompt
}

// promptOf returns the last thing that an agent or a model was asked.
func promptOf(a otlp.Attributes, kind Kind) string {
	prompt := lastText(a.First("gen_ai.input.messages", details+"gen_ai.input.messages", "ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request"), "user")
	if prompt == "" {
		prompt = cmp.Or(lastFlat(a, "llm.input_messages.", ".message.", "user"), lastFlat(a, "gen_ai.prompt.", ".", "user"), textOf(a["gen_ai.user.message/content"]))
	}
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
		lastText(a.First("gen_ai.output.messages", details+"gen_ai.output.messages", "gcp.vertex.agent.llm_response"), "assistant"))
	if answer == "" {
		answer = cmp.Or(lastFlat(a, "llm.output_messages.", ".message.", "assistant"), lastFlat(a, "gen_ai.completion.", ".", "assistant"), textOf(a["gen_ai.choice/message"]))
	}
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

// A chatMessage has its text under one key or the other, as JSON.
type chatMessage struct{ role, parts, content string }

func (m *chatMessage) read(w *walker) bool {
	return w.members(func(name string) bool {
		switch name {
		case "role":
			return w.text(&m.role)
		case "parts":
			return w.raw(&m.parts)
		case "content":
			return w.raw(&m.content)
		}
		return w.skip()
	})
}

func readMessages(w *walker, list *[]chatMessage) bool {
	*list = nil
	return w.elements(func() bool {
		*list = append(*list, chatMessage{})
		return (*list)[len(*list)-1].read(w)
	})
}

// lastText returns the last text of a role in a list of messages, or in an object that holds them.
func lastText(text, role string) (prompt string) {
	if text == "" {
		return ""
	}
	var content chatMessage
	var contents, messages []chatMessage
	// What was read before a fault still counts, as an exporter may cut an attribute short.
	walk(text, func(w *walker) bool {
		if text[0] == '[' {
			return readMessages(w, &messages)
		}
		return w.members(func(name string) bool {
			switch name {
			case "messages":
				return readMessages(w, &messages)
			case "contents":
				return readMessages(w, &contents)
			case "content":
				return content.read(w)
			case "prompt":
				return w.text(&prompt)
			}
			return w.skip()
		})
	})
	for _, list := range [...][]chatMessage{{content}, contents, messages} {
		for _, m := range slices.Backward(list) {
			if m.role != role && (m.role != "model" || role != "assistant") {
				continue
			}
			if text := textOf(cmp.Or(m.parts, m.content)); text != "" {
				return strings.Clone(text) // The rest of the conversation can be freed.
			}
		}
	}
	return strings.Clone(prompt)
}

// textOf returns the text of a message's content: plain, a JSON string, or a list of parts.
func textOf(content string) string {
	if content == "" {
		return ""
	}
	var texts []string
	ok := walk(content, func(w *walker) bool {
		if content[0] != '[' {
			texts = append(texts, "")
			return w.text(&texts[0])
		}
		return w.elements(func() bool {
			text, ok := readPart(w)
			if text != "" {
				texts = append(texts, text)
			}
			return ok
		})
	})
	if !ok {
		return content
	}
	return strings.Join(texts, "\n")
}

// readPart returns no text for a thought, or a part of another type.
func readPart(w *walker) (text string, ok bool) {
	var kind, content string
	var thought bool
	ok = w.members(func(name string) bool {
		switch name {
		case "type":
			return w.text(&kind)
		case "text":
			return w.text(&text)
		case "content":
			return w.raw(&content)
		case "thought":
			return w.flag(&thought)
		}
		return w.skip()
	})
	if thought || kind != "" && !strings.HasSuffix(kind, "text") {
		return "", ok
	}
	return cmp.Or(text, stringIn(content)), ok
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
