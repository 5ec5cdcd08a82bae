package transcript

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// Chat is the format of lists of OpenAI's or Anthropic's messages.
var Chat = observed.Format{
	Name: "chat",
	Matches: func(s observed.Sample) bool {
		return s.Has("role", "content") || s.Has("trajectory_format") || s.Has("info.exit_status") ||
			slices.ContainsFunc(listKeys, func(key string) bool { return s.Has(key + ".role") })
	},
	Read: readChats,
}

// listKeys are where a run has its messages, as in [run].
var listKeys = []string{"messages", "traj", "history", "trajectory", "conversation"}

// A run is one conversation, with what its file says of it.
type run struct {
	Messages     jsontext.Value `json:"messages"`
	Traj         jsontext.Value `json:"traj"`
	History      jsontext.Value `json:"history"`
	Trajectory   jsontext.Value `json:"trajectory"`
	Conversation jsontext.Value `json:"conversation"`

	InstanceID loose `json:"instance_id"`
	TaskID     loose `json:"task_id"`
	RunID      loose `json:"run_id"`
	ID         loose `json:"id"`
	Agent      loose `json:"agent"`
	Model      loose `json:"model"`
	Format     loose `json:"trajectory_format"`

	// These say that it is no run, but one message of a list.
	Role loose `json:"role"`
	Type loose `json:"type"`
}

// list returns the first of the run's lists that has messages.
func (r run) list() (messages []chatMessage, err error) {
	for _, value := range []jsontext.Value{r.Messages, r.Traj, r.History, r.Trajectory, r.Conversation} {
		if value.Kind() != '[' {
			continue
		}
		messages = nil
		if err = json.Unmarshal(value, &messages, lenient); err == nil && slices.ContainsFunc(messages, func(m chatMessage) bool { return m.Role != "" }) {
			return messages, nil
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("has no list of messages with roles under %s", strings.Join(listKeys, ", ")))
}

type chatMessage struct {
	Role       string     `json:"role"`
	Name       loose      `json:"name"`
	Content    content    `json:"content"`
	Refusal    loose      `json:"refusal"`
	ToolCalls  []toolCall `json:"tool_calls"`
	Function   *function  `json:"function_call"`
	ToolCallID loose      `json:"tool_call_id"`
	IsError    bool       `json:"is_error"`
	Status     loose      `json:"status"`

	// The Responses API has calls and their results as items of their own.
	Type      string `json:"type"`
	CallID    loose  `json:"call_id"`
	Arguments loose  `json:"arguments"`
	Output    plain  `json:"output"`

	completion
	Extra struct {
		Response completion `json:"response"`
	} `json:"extra"`
}

// A completion is what a provider says of one of its answers.
type completion struct {
	Model loose `json:"model"`
	Usage usage `json:"usage"`
}

type toolCall struct {
	ID       loose    `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Name      loose `json:"name"`
	Arguments loose `json:"arguments"`
}

// chats reads runs, and counts what became of their labels.
type chats struct {
	*reading
	labels labels
}

func readChats(files observed.Reading) error {
	c := chats{reading: newReading(files), labels: labels{field: files.Outcome}}
	for _, f := range c.Files {
		c.noteIfSilent(f, func() { c.readFile(f) })
	}
	return cmp.Or(c.finish("chat"), c.labels.finish(c.Note))
}

// readFile takes each record as a run, or as one message of the run that its array or the file is.
func (c *chats) readFile(f observed.File) {
	var bare []chatMessage
	runs, array, size := 0, 0, 0
	tell := func(r run, messages []chatMessage, text []byte) {
		runs++
		c.tell(r, runs, messages, text)
	}
	endBare := func() {
		if len(bare) > 0 && size <= maxRecord {
			tell(run{}, bare, nil)
		}
		bare, size = nil, 0
	}
	c.each(f, func(line record) error {
		var r run
		if jsontext.Value(line.Text).Kind() == '[' {
			r.Messages = line.Text
		} else if err := json.Unmarshal(line.Text, &r, lenient); err != nil {
			return err
		}
		messages, err := r.list()
		if line.array != array || err == nil {
			endBare()
		}
		array = line.array
		switch {
		case err == nil:
			tell(r, messages, line.Text)
			return nil
		case r.Role+r.Type == "":
			return err
		case size > maxRecord:
			return nil
		}
		if size += len(line.Text); size > maxRecord {
			return errors.New("takes its run over the limit, which " + errTooLarge.Error())
		}
		var m chatMessage
		if err = json.Unmarshal(line.Text, &m, lenient); err == nil {
			bare = append(bare, m)
		}
		return err
	})
	endBare()
}

// tell makes the messages of the nth run of a file.
func (c *chats) tell(r run, nth int, messages []chatMessage, text []byte) {
	// The channel follows from what was said, so that neither a file's name nor a label changes it.
	digest := sha256.New()
	fmt.Fprint(digest, nth)
	for _, m := range messages {
		fmt.Fprint(digest, m.Role, m.Content, m.ToolCalls, m.Arguments)
	}
	name := cmp.Or(r.InstanceID, r.TaskID, r.RunID, r.ID, loose(fmt.Sprint("run-", nth)))
	agent := cmp.Or(r.Agent, "assistant")
	if i := slices.IndexFunc(messages, func(m chatMessage) bool { return m.Role == "assistant" }); i >= 0 {
		agent = cmp.Or(messages[i].Name, agent)
	}
	t := talk{thread: c.newThread(fmt.Sprintf("%.100s-%x", name, digest.Sum(nil)[:4]), "", string(agent))}
	t.task.Version = string(r.Model)
	t.fenced = r.Format != "" || slices.ContainsFunc(messages, func(m chatMessage) bool {
		return m.Role == "user" && strings.HasPrefix(m.Content.text(), "<returncode>")
	})
	for _, m := range messages {
		t.take(m)
	}
	label := c.labels.in(text)
	t.finish(label != nil)
	if verdict, why := c.labels.of(label, t.ending == events.WordDone && !t.open); verdict != "" {
		t.emit(t.task.Review(t.now, verdict, why))
	}
}

// A talk is the thread of a run, which is one request however often the user speaks.
type talk struct {
	*thread
	fenced   bool     // Its commands are blocks of code, and their results are user messages.
	last     string   // The agent's latest text, with the result of a call that came with it and ends a run.
	answered bool     // The agent has taken a turn.
	atWork   bool     // That turn has calls, and none of them ends a run.
	after    []string // What the user has said since.
	receiver string   // Whom the agent has just handed over to.
}

var (
	fencedCommand = regexp.MustCompile("(?s)```(?:bash|sh|\\w+_bash_command)?[ \t]*\r?\n(.*?)\r?\n```")
	lastTool      = regexp.MustCompile(`(?i)^(?:(?:transfer|handoff)_to_.+|submit|finish|done|terminate|final_(?:answer|result|output)|attempt_completion|(?:task_)?complete)$`)
	handOver      = regexp.MustCompile(`^(?:transfer|handoff)_to_(.+)`)
)

func (t *talk) take(m chatMessage) {
	text := m.Content.text()
	m.Role = strings.ToLower(strings.TrimSpace(m.Role))
	switch {
	case m.Type == "function_call":
		t.assistant(chatMessage{ToolCalls: []toolCall{{m.CallID, function{m.Name, m.Arguments}}}})
	case m.Type == "function_call_output":
		t.finishCall(string(m.CallID), string(m.Output), observed.LooksFailed(string(m.Output)))
	case m.Role == "assistant" || m.Role == "ai" || m.Role == "model":
		t.assistant(m)
	case m.Role == "tool" || m.Role == "function":
		t.finishCall(string(m.ToolCallID), text, m.IsError || m.Status == "error" || observed.LooksFailed(text))
	case m.Role == "user" || m.Role == "human":
		t.user(m)
	case m.Role != "system" && m.Role != "developer":
		t.pass(cmp.Or(m.Role, m.Type))
	}
}

func (t *talk) user(m chatMessage) {
	text, hasResult := m.Content.text(), false
	for _, b := range m.Content {
		if b.isResult() {
			hasResult = true
			t.finishCall(string(b.ToolUseID), string(b.Content), b.isError() || b.IsError == nil && observed.LooksFailed(string(b.Content)))
		}
	}
	switch {
	case !t.open:
		t.ask("run", text)
	case t.fenced && len(t.calls) > 0 && !hasResult:
		t.finishCall(t.calls[0].id, text, observed.LooksFailed(text))
	case text != "":
		t.after = append(t.after, text)
	}
}

func (t *talk) assistant(m chatMessage) {
	if !t.open {
		t.ask("run", "")
	}
	t.hearUser()
	if t.receiver != "" {
		t.report(t.task.Handoff(t.now, t.step(), cmp.Or(string(m.Name), t.receiver), t.task.Version))
	}
	t.task.Version = cmp.Or(string(m.Model), string(m.Extra.Response.Model), t.task.Version)
	t.usage = t.usage.Plus(m.Usage.total()).Plus(m.Extra.Response.Usage.total())
	text := cmp.Or(m.Content.text(), string(m.Refusal))
	t.last, t.answered, t.receiver = text, true, ""

	if t.fenced && len(m.ToolCalls) == 0 {
		if command := fencedCommand.FindStringSubmatch(text); command != nil {
			text = strings.TrimSpace(strings.Replace(text, command[0], "", 1))
			m.ToolCalls = []toolCall{{Function: function{"bash", loose(command[1])}}}
		}
	}
	if m.Function != nil {
		m.ToolCalls = append(m.ToolCalls, toolCall{Function: *m.Function})
	}
	if text != "" {
		t.say(text)
	}
	for _, c := range m.ToolCalls {
		t.call(string(c.ID), string(c.Function.Name), string(c.Function.Arguments))
	}
	for _, b := range m.Content {
		if b.isCall() {
			t.call(string(b.ID), string(b.Name), string(b.Input))
		} else if b.isResult() {
			t.result(string(b.ToolUseID), string(b.Content), b.isError())
		}
	}
	t.atWork = len(t.calls) > 0
}

func (t *talk) finishCall(id, result string, failed bool) {
	if id == "" && len(t.calls) > 0 {
		id = t.calls[0].id
	}
	if c := t.waiting(id); c != nil {
		if to := handOver.FindStringSubmatch(c.Name); to != nil && !failed && to[1] != t.task.Agent {
			t.receiver = to[1]
		}
		// What is submitted from a shell comes back bare, with no exit status.
		if !failed && (lastTool.MatchString(c.Name) || t.fenced && !strings.HasPrefix(result, "<returncode>")) {
			t.last, t.atWork = strings.TrimSpace(t.last+"\n"+result[:min(len(result), 2*observed.MaxText)]), false
		}
	}
	t.result(id, result, failed)
}

func (t *talk) hearUser() {
	for _, text := range t.after {
		t.remark(text)
	}
	t.after = nil
}

// finish takes the agent's last turn for its DONE, unless it was still at work. A label shows that the run is over even so.
func (t *talk) finish(labelled bool) {
	if len(t.calls) == 1 && lastTool.MatchString(t.calls[0].Name) { // Such a call needs no result.
		t.finishCall(t.calls[0].id, t.calls[0].Arguments, false)
	}
	if t.answered && len(t.calls) == 0 && (!t.atWork || labelled) {
		t.conclude(events.WordDone, t.last)
	}
	t.end(false)
	for _, text := range t.after {
		t.emit(t.task.Remark(t.now, t.step(), text))
	}
}
