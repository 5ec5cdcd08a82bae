package transcript

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// Codex is the format of Codex's rollouts.
var Codex = observed.Format{
	Name: codex,
	Matches: func(s observed.Sample) bool {
		return s.Has("timestamp", "type", "payload") && codexKinds.Match(s.Start)
	},
	Subagent: func(s observed.Sample) string {
		var first struct {
			Payload codexPayload `json:"payload"`
		}
		start := jsontext.NewDecoder(bytes.NewReader(bytes.TrimLeft(s.Start, "[ \t\r\n")), lenient)
		if json.UnmarshalDecode(start, &first) != nil || !strings.Contains(string(first.Payload.Source), "subagent") {
			return ""
		}
		return string(first.Payload.ID)
	},
	Read: readCodex,
}

const codex = "codex"

var codexKinds = regexp.MustCompile(`"(?:session_meta|event_msg|response_item)"`)

// A codexPayload has the fields of every kind that is read.
type codexPayload struct {
	Type      string  `json:"type"`
	ID        loose   `json:"id"`
	TurnID    loose   `json:"turn_id"`
	CallID    loose   `json:"call_id"`
	Source    loose   `json:"source"`
	AgentRole loose   `json:"agent_role"`
	Model     loose   `json:"model"`
	Role      loose   `json:"role"`
	Message   loose   `json:"message"`
	Content   content `json:"content"`
	Answer    loose   `json:"last_agent_message"`
	Error     loose   `json:"error"`
	Reason    loose   `json:"reason"`
	Info      loose   `json:"info"`
	Item      loose   `json:"item"`

	Name      loose `json:"name"`
	Arguments loose `json:"arguments"`
	Input     loose `json:"input"`
	Action    loose `json:"action"`
	Output    plain `json:"output"`
	Result    loose `json:"result"`
	Status    loose `json:"status"`
	ExitCode  loose `json:"exit_code"`
	Success   loose `json:"success"`
	NewThread loose `json:"new_thread_id"`
}

// A rollout is one file, with the thread that it tells of.
type rollout struct {
	*thread
	files subagents
	turns map[loose]bool // Those of the session and its subagents so far.

	turn     loose // Of the turn that has started and has no request yet.
	copied   bool  // This turn is a parent's, which a forked subagent's file repeats.
	prompts  int
	reported events.Usage
}

func readCodex(files observed.Reading) error {
	r := newReading(files)
	r.readSessions(func(f observed.File, files subagents) {
		session := rollout{thread: r.newThread("", "", codex), files: files, turns: map[loose]bool{}}
		if f.Subagent != "" {
			session.task.Requester, session.task.Agent = codex, "subagent"
		}
		session.read(f)
		session.end(false)
	})
	return r.finish("Codex")
}

func (r *rollout) read(f observed.File) {
	r.each(f, func(line record) error {
		var head struct {
			Time    stamp        `json:"timestamp"`
			Type    string       `json:"type"`
			Payload codexPayload `json:"payload"`
		}
		if err := json.Unmarshal(line.Text, &head, lenient); err != nil {
			return err
		}
		p := head.Payload
		if head.Type == "session_meta" && r.task.Channel == "" {
			r.task.Channel, r.task.Agent = string(p.ID), cmp.Or(string(p.AgentRole), r.task.Agent)
		}
		r.task.Channel = cmp.Or(r.task.Channel, stem(f.Path))
		if p.Type == "task_started" {
			r.copied = r.depth > 0 && p.TurnID != "" && r.turns[p.TurnID]
			r.turns[p.TurnID] = true
		}
		r.tick(head.Time)
		switch kind := cmp.Or(p.Type, head.Type); {
		case r.copied:
			r.pass("copy of a parent's turn")
		case head.Type == "session_meta":
		case head.Type == "turn_context":
			r.task.Version = cmp.Or(string(p.Model), r.task.Version)
		case head.Type == "event_msg" && r.event(p), head.Type == "response_item" && r.item(p):
		default:
			r.pass(kind)
		}
		return nil
	})
}

// event reports whether it knew the kind.
func (r *rollout) event(p codexPayload) bool {
	switch p.Type {
	case "task_started":
		r.turn = p.TurnID
	case "user_message":
		r.prompt(string(p.Message))
	case "agent_message":
		r.answer(string(p.Message))
	case "task_complete":
		r.complete(p)
	case "turn_aborted":
		r.stop(events.WordCancel, string(p.Reason))
	case "error":
		r.stop(events.WordFailure, string(p.Message))
	case "token_count":
		r.count(p.Info)
	case "exec_command_end", "patch_apply_end", "mcp_tool_call_end":
		r.mark(p.CallID, p)
	case "collab_agent_spawn_end":
		r.spawn(r.waiting(string(p.CallID)), string(p.NewThread))
	case "item_completed":
		return r.completed(p.Item)
	default:
		return false
	}
	return true
}

// completed reads what newer files have in place of several events.
func (r *rollout) completed(text loose) bool {
	var item codexPayload
	if json.Unmarshal([]byte(text), &item, lenient) != nil {
		return false
	}
	switch item.Type {
	case "UserMessage":
		r.prompt(item.Content.text())
	case "AgentMessage":
		r.answer(item.Content.text())
	case "CommandExecution", "McpToolCall", "FileChange":
		r.mark(item.ID, item)
	default:
		return false
	}
	return true
}

// item reports whether it knew the kind.
func (r *rollout) item(p codexPayload) bool {
	id := string(cmp.Or(p.CallID, p.ID))
	switch p.Type {
	case "message":
		if p.Role != "assistant" { // A prompt is an event too, and only that tells it from added context.
			return false
		}
		r.answer(p.Content.text())
	case "function_call", "custom_tool_call", "local_shell_call", "tool_search_call":
		r.begin()
		r.call(id, cmp.Or(string(p.Name), strings.TrimSuffix(p.Type, "_call")), string(cmp.Or(p.Arguments, p.Input, p.Action)))
	case "web_search_call", "image_generation_call":
		r.begin()
		r.call(id, strings.TrimSuffix(p.Type, "_call"), string(p.Action))
		r.result(id, "", p.Status == "failed")
	case "function_call_output", "custom_tool_call_output", "tool_search_output":
		r.output(id, string(p.Output))
	default:
		return false
	}
	return true
}

func (r *rollout) prompt(text string) {
	r.prompts++
	switch {
	case r.depth > 0 && r.prompts == 1: // It repeats the order.
	case r.turn == "" && r.open && r.ending == "" && len(r.turns) > 0:
		r.remark(text) // The user steers a turn that is under way.
	default:
		r.ask(string(r.turn), text)
	}
	r.turn = ""
}

// begin opens a request for a turn that no prompt started.
func (r *rollout) begin() {
	if r.turn != "" && r.depth == 0 && (!r.open || r.ending != "" && len(r.children) == 0) {
		r.ask(string(r.turn), "")
	}
	r.turn = ""
}

// answer takes what the agent says, which comes both as an item and as an event. Where
// turns are marked, only a turn's end makes it the last word.
func (r *rollout) answer(text string) {
	r.begin()
	if text != r.said && text != "" {
		r.say(text)
	}
	if len(r.turns) > 0 {
		r.ending = ""
	}
}

func (r *rollout) complete(p codexPayload) {
	switch {
	case p.Error != "":
		r.stop(events.WordFailure, string(p.Error))
	case r.open && r.ending == "":
		r.conclude(events.WordDone, cmp.Or(string(p.Answer), r.said))
	}
}

func (r *rollout) count(info loose) {
	var counts struct {
		Total usage `json:"total_token_usage"`
		Last  usage `json:"last_token_usage"`
	}
	// The event comes again whenever a rate limit changes.
	if json.Unmarshal([]byte(info), &counts, lenient) == nil && counts.Total.total() != r.reported {
		r.reported, r.usage = counts.Total.total(), r.usage.Plus(counts.Last.total())
	}
}

// mark notes that a call has failed, which its output need not say.
func (r *rollout) mark(id loose, p codexPayload) {
	var result struct {
		Ok  loose
		Err loose
	}
	_ = json.Unmarshal([]byte(p.Result), &result, lenient) // Only MCP's have one.
	if c := r.waiting(string(id)); c != nil {
		c.Failed = p.Status == "failed" || p.Status == "declined" || p.Success == "false" || cmp.Or(p.ExitCode, "0") != "0" ||
			result.Err != "" || observed.LooksFailed(string(cmp.Or(result.Ok, p.Result)))
	}
}

func (r *rollout) output(id, text string) {
	failed := observed.LooksFailed(text)
	if c := r.waiting(id); c != nil && c.Name == "spawn_agent" {
		var spawned struct {
			ID string `json:"agent_id"`
		}
		failed = json.Unmarshal([]byte(text), &spawned, lenient) != nil && c.child == nil // Its error is plain text.
		r.spawn(c, spawned.ID)
	}
	r.result(id, text, failed)
}

// spawn makes a subtask of a subagent's file. Without the file, its ending would not be known.
func (r *rollout) spawn(c *call, thread string) {
	if c == nil || c.child != nil || thread == "" {
		return
	}
	var order struct {
		Message string `json:"message"`
		Prompt  string `json:"prompt"`
		Type    string `json:"agent_type"`
	}
	_ = json.Unmarshal([]byte(c.Arguments), &order, lenient) // A long one was cut, and then stands whole.
	f, ok := r.files[thread]
	if !ok {
		r.Note("the subagent %.64q of %.64q has a file of its own; give that too, to see its work", thread, r.task.Channel)
		return
	}
	if c.child = r.delegate(c.at, thread, cmp.Or(order.Type, "subagent"), cmp.Or(order.Message, order.Prompt, c.Arguments)); c.child != nil {
		delete(r.files, thread)
		child := rollout{thread: c.child, files: r.files, turns: r.turns}
		child.read(f)
		child.end(false)
	}
}
