package commitment

import (
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// The most that one trace shows.
const (
	maxUses  = 10  // of its correlation id
	maxTasks = 200 // in all
	maxSteps = 200 // of each task, beside the first
)

// A Step is one thing that happened to a request.
type Step struct {
	Seq        uint64       `json:"seq"`
	Time       time.Time    `json:"time"`
	Word       events.Word  `json:"word,omitzero"` // Empty for expiry and the operator's cancellation.
	Agent      string       `json:"agent,omitzero"`
	Commitment uint64       `json:"commitment"`
	State      events.State `json:"state"`
	Holder     string       `json:"holder,omitzero"` // The obligor or pool afterwards.

	// Content is the start of the message's text. It is read from the stream
	// for whoever asks, and never kept here.
	Content string `json:"content,omitzero"`
}

// A Task is one request through all its hand-offs, with the requests made for
// its sake.
type Task struct {
	// Commitment is the one that it has come to.
	Commitment events.Commitment `json:"commitment"`
	Steps      []Step            `json:"steps"`
	Subtasks   []Task            `json:"subtasks"`
	Cut        bool              `json:"cut,omitzero"` // Some steps or subtasks are left out.

	// Other stages know these.
	Findings     []events.Finding     `json:"findings"`
	Attestations []events.Attestation `json:"attestations"`
}

func addStep(tx *state.Tx, f events.Fact, c events.Commitment, word events.Word, agent string) {
	if c.State == events.StateDelegated {
		return // The commitment that the HANDOFF opens tells it better.
	}
	step := Step{Seq: f.Cause.Seq, Time: f.Time, Word: word, Agent: agent, Commitment: c.ID, State: c.State, Holder: c.Obligor}
	if c.Obligor == "" {
		step.Holder = c.Pool
	}
	if c.State == events.StateExpired {
		step.Time = c.Due
	}
	steps.Put(tx, state.Key(state.Num(c.Request), state.Num(step.Seq)), step)
}

// Trace returns the latest requests made under a correlation id, oldest first.
func Trace(tx *state.Tx, ref events.Ref) []Task {
	var tasks []Task
	budget := maxTasks
	for _, c := range Requests(tx, ref) {
		tasks = append(tasks, taskOf(tx, state.Num(c.ID), &budget))
	}
	slices.Reverse(tasks)
	return tasks
}

func taskOf(tx *state.Tx, request string, budget *int) (task Task) {
	*budget--
	own := state.Range{Prefix: state.Key(request, "")}
	for _, step := range steps.Scan(tx, state.Range{Prefix: own.Prefix, Reverse: true}) {
		if task.Cut = len(task.Steps) == maxSteps; task.Cut {
			first, _ := steps.First(tx, own)
			task.Steps = append(task.Steps, first)
			break
		}
		task.Steps = append(task.Steps, step)
	}
	if len(task.Steps) > 0 {
		task.Commitment, _ = Get(tx, task.Steps[0].Commitment)
	}
	slices.Reverse(task.Steps)
	for child := range children.Scan(tx, own) {
		if *budget <= 0 {
			task.Cut = true
			break
		}
		task.Subtasks = append(task.Subtasks, taskOf(tx, child, budget))
	}
	return task
}
