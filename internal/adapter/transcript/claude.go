package transcript

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// ClaudeCode is the format of Claude Code's sessions.
var ClaudeCode = observed.Format{
	Name: claudeCode,
	Matches: func(s observed.Sample) bool {
		return s.Has("type", "message.role") || s.Has("type", "sessionId") || s.Has("type", "leafUuid") || s.Has("agentType") && isMetaFile(s.Path)
	},
	Beside: subagentFiles,
	Subagent: func(s observed.Sample) string {
		id, ok := strings.CutPrefix(stem(s.Path), "agent-")
		if !ok || !s.Has("isSidechain", "agentId") {
			return ""
		}
		return id
	},
	Read: readClaudeCode,
}

const claudeCode = "claude-code"

func stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}

func isMetaFile(path string) bool { return strings.HasSuffix(path, ".meta.json") }

func subagentFiles(session string) (paths []string) {
	folder := filepath.Join(filepath.Dir(session), stem(session), "subagents")
	entries, _ := os.ReadDir(folder) // Most sessions have none.
	for _, e := range entries {
		if e.Type().IsRegular() {
			paths = append(paths, filepath.Join(folder, e.Name()))
		}
	}
	return paths
}

type claudeRecord struct {
	UUID        string `json:"uuid"`
	ParentUUID  string `json:"parentUuid"`
	Session     string `json:"sessionId,case:ignore"`
	Time        stamp  `json:"timestamp"`
	IsSidechain bool   `json:"isSidechain"`
	ParentCall  string `json:"parent_tool_use_id"` // In the SDK's stream, in place of a sidechain.
	IsMeta      bool   `json:"isMeta"`
	IsSummary   bool   `json:"isCompactSummary"`
	IsAPIError  bool   `json:"isApiErrorMessage"`
	IsAborted   bool   `json:"isAbortedMidStream"`
	ToolResult  loose  `json:"toolUseResult,case:ignore"`
	Message     struct {
		ID         string         `json:"id"`
		Model      string         `json:"model"`
		Content    content        `json:"content"`
		StopReason jsontext.Value `json:"stop_reason"`
		Usage      usage          `json:"usage"`
	} `json:"message"`
}

// A claudeMeta is what the file beside a subagent's says of it.
type claudeMeta struct {
	AgentType string `json:"agentType"`
	ToolUseID string `json:"toolUseId"`
}

// A claudeSession is one file with those of its subagents.
type claudeSession struct {
	*reading
	file  observed.File
	files subagents
	metas map[string]claudeMeta

	main       *thread
	sidechains map[string]*thread // By the uuid of each one's latest record.
	background map[string]*thread // By agent id.
	command    *claudeRecord      // A slash command, which is a request only if the model then acts.
	counted    map[*thread]claudeCount
}

// A claudeCount is the usage of a thread's latest message, which each of its lines repeats.
type claudeCount struct {
	id    string
	usage events.Usage
}

func readClaudeCode(files observed.Reading) error {
	r, metas := newReading(files), map[string]claudeMeta{}
	r.Files = slices.DeleteFunc(slices.Clone(r.Files), func(f observed.File) bool {
		if isMetaFile(f.Path) {
			r.each(f, func(line record) error {
				var meta claudeMeta
				err := json.Unmarshal(line.Text, &meta, lenient)
				metas[strings.TrimPrefix(stem(f.Path), "agent-")] = meta
				return err
			})
		}
		return isMetaFile(f.Path)
	})
	r.readSessions(func(f observed.File, files subagents) {
		s := claudeSession{
			reading: r, file: f, files: files, metas: metas, main: r.newThread("", "", claudeCode),
			sidechains: map[string]*thread{}, background: map[string]*thread{}, counted: map[*thread]claudeCount{},
		}
		if f.Subagent != "" {
			s.main = r.newThread("", claudeCode, cmp.Or(metas[f.Subagent].AgentType, "subagent"))
		}
		s.read(f, s.main)
		s.main.end(false)
	})
	return r.finish("Claude Code")
}

// read gives a file's records to t, or to the subagents that t has within that file.
func (s *claudeSession) read(f observed.File, t *thread) {
	first := true
	s.each(f, func(line record) error {
		var head struct {
			Type       string `json:"type"`
			Subtype    loose  `json:"subtype"`
			UUID       loose  `json:"uuid"`
			ParentUUID loose  `json:"parentUuid"`
			Attachment struct {
				Prompt plain `json:"prompt"`
			} `json:"attachment"`
		}
		if err := json.Unmarshal(line.Text, &head, lenient); err != nil {
			return err
		}
		if head.Type != "user" && head.Type != "assistant" {
			if head.Subtype == "turn_duration" || head.Subtype == "stop_hook_summary" {
				t.unsure = false
			}
			s.follow(string(head.ParentUUID), string(head.UUID))
			if !s.notified(string(head.Attachment.Prompt)) {
				s.pass(head.Type)
			}
			return nil
		}
		var r claudeRecord
		if err := json.Unmarshal(line.Text, &r, lenient); err != nil {
			return err
		}
		t.task.Channel = cmp.Or(t.task.Channel, r.Session, stem(f.Path))
		speaker, opens := t, first && t.depth > 0
		if first = false; f.Subagent == "" {
			speaker, opens = s.speaker(r)
		}
		speaker.tick(r.Time)
		switch {
		case head.Type == "assistant":
			s.assistant(speaker, r)
		case !opens: // A subagent's first record repeats its prompt.
			s.user(speaker, r)
		}
		return nil
	})
	s.adopt(t)
}

// follow moves a sidechain on to its next record, and returns its thread or nil.
func (s *claudeSession) follow(parent, uuid string) *thread {
	t := s.sidechains[parent]
	if t != nil {
		delete(s.sidechains, parent)
		s.sidechains[uuid] = t
	}
	return t
}

// speaker returns the thread of a record in a session's own file, and whether it opens a subtask.
func (s *claudeSession) speaker(r claudeRecord) (t *thread, opens bool) {
	if c := s.main.waiting(r.ParentCall); r.ParentCall != "" && c != nil {
		opens = c.child == nil && r.Message.Model == ""
		return cmp.Or(s.start(s.main, c, ""), s.main), opens
	}
	if !r.IsSidechain {
		return s.main, false
	}
	if t := s.follow(r.ParentUUID, r.UUID); t != nil {
		return t, false
	}
	// The results of calls that were made together all follow the same record.
	for _, child := range s.main.children {
		if slices.ContainsFunc(r.Message.Content, func(b block) bool { return b.isResult() && child.waiting(string(b.ToolUseID)) != nil }) {
			s.sidechains[r.UUID] = child
			return child, false
		}
	}
	text := s.Options.Text(r.Message.Content.text())
	for _, c := range s.main.calls {
		if order, ok := orderIn(c); ok && c.child == nil && s.Options.Text(order.Prompt) == text && s.start(s.main, c, "") != nil {
			s.sidechains[r.UUID] = c.child
			return c.child, true
		}
	}
	return s.main, false
}

func (s *claudeSession) assistant(t *thread, r claudeRecord) {
	m := r.Message
	switch {
	case r.IsAPIError:
		s.openCommand(t)
		t.stop(events.WordFailure, m.Content.text())
		return
	case m.Model == "<synthetic>":
		s.pass("synthetic message")
		return
	}
	s.openCommand(t)
	t.task.Version = cmp.Or(m.Model, t.task.Version)
	total, before := m.Usage.total(), s.counted[t]
	if m.ID != "" && m.ID == before.id {
		t.usage = t.usage.Plus(events.Usage{OutputTokens: max(total.OutputTokens-before.usage.OutputTokens, 0)})
	} else {
		t.usage = t.usage.Plus(total)
	}
	s.counted[t] = claudeCount{m.ID, total}

	if text := m.Content.text(); text != "" {
		t.say(text)
	}
	for _, b := range m.Content {
		if b.isCall() {
			arguments := string(b.Input)
			if b.Name == "Task" || b.Name == "Agent" {
				arguments = shortOrder(arguments)
			}
			t.call(string(b.ID), string(b.Name), arguments)
		} else if b.isResult() {
			t.result(string(b.ToolUseID), string(b.Content), b.isError())
		}
	}
	reason := strings.Trim(string(m.StopReason), `"`)
	t.unsure = reason == "null"
	switch {
	case reason == "refusal":
		t.stop(events.WordCancel, "the provider refused to go on")
	case r.IsAborted || reason == "tool_use" || reason == "max_tokens":
		t.ending = ""
	}
}

func (s *claudeSession) openCommand(t *thread) {
	if r := s.command; r != nil && t == s.main {
		text, now := r.Message.Content.text(), t.now
		s.command = nil
		t.tick(r.Time)
		t.ask(r.UUID, strings.TrimSpace(tagged(text, "command-name")+" "+tagged(text, "command-args")))
		t.now = now
	}
}

// ownText is what Claude Code itself writes in the user's name.
var ownText = regexp.MustCompile(`^\s*<(?:local-command-\w+|bash-(?:input|stdout|stderr)|user-memory-input)>`)

func (s *claudeSession) user(t *thread, r claudeRecord) {
	hasResult := false
	for _, b := range r.Message.Content {
		if b.isResult() {
			hasResult = true
			s.result(t, b, r.ToolResult)
		}
	}
	switch text := r.Message.Content.text(); {
	case strings.HasPrefix(text, "[Request interrupted by user"):
		t.stop(events.WordCancel, text)
	case hasResult || s.notified(text):
	case r.IsMeta || r.IsSummary:
		s.pass("context for the model")
	case ownText.MatchString(text):
		s.command = nil
		s.pass("local command")
	case strings.HasPrefix(text, "<command-"):
		s.command = &r
	default:
		s.command = nil
		t.ask(r.UUID, text)
	}
}

// tagged returns what stands between a pair of tags.
func tagged(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	within, _, _ := strings.Cut(rest, "</"+tag+">")
	return strings.TrimSpace(within)
}
