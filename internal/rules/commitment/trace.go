package commitment

import (
	"cmp"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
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
	Holder     string       `json:"holder,omitzero"`   // The obligor or pool afterwards.
	Inferred   bool         `json:"inferred,omitzero"` // An adapter chose the word.

	Claim bool `json:"claim,omitzero"` // The STATUS only takes or renews a worker's claim.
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
	Checks       []events.CheckResult `json:"checks,omitempty"` // Those of its DONE.
	Usage        events.Usage         `json:"usage,omitzero"`   // That of its steps and subtasks.
}

// A request's first and last steps are read from its commitments. Only those in
// between, and reviews, have rows.
var (
	steps    = state.Named[Step]("step")                     // By request and sequence.
	children = state.NewSeries[struct{}]("child", state.Num) // The requests made for the sake of each.
)

// A saying is what a commitment does not tell of a step.
type saying struct {
	Time     time.Time
	Word     events.Word
	Agent    string
	Inferred bool
}

// noteStep files the step of a transition, or returns it as its commitment's ending.
func noteStep(tx *state.Tx, f events.Fact, t *events.Transition) saying {
	said := saying{timeOf(f, t), t.Word, t.Agent, t.Inferred}
	if !t.State.Live() {
		return said
	}
	if f.Cause.Seq != t.Request {
		step := stepOf(&t.Commitment, f.Cause.Seq, said)
		_, step.Claim = parseBid(t.Stamp.MessageID)
		addStep(tx, t.Request, step)
	}
	return saying{}
}

// timeOf returns when a transition happened, which for an expiry is its due time.
func timeOf(f events.Fact, t *events.Transition) time.Time {
	if t.State == events.StateExpired {
		return t.Due
	}
	return f.Time
}

func stepOf(c *events.Commitment, seq uint64, s saying) Step {
	return Step{Seq: seq, Time: s.Time, Word: s.Word, Agent: s.Agent, Inferred: s.Inferred, Commitment: c.ID, State: c.State, Holder: cmp.Or(c.Obligor, c.Pool)}
}

func addStep(tx *state.Tx, request uint64, s Step) {
	steps.Put(tx, state.Key(state.Num(request), state.Num(s.Seq)), s)
}

func newestSteps(request uint64) state.Range {
	return state.Range{Prefix: state.Key(state.Num(request), ""), Reverse: true}
}

// Latest returns the commitment that a request has come to, through its hand-offs.
func Latest(tx *state.Tx, request uint64) events.Commitment { return latest(tx, request).shown(tx) }

// LatestOf is [Latest] for each of some requests.
func LatestOf(tx *state.Tx, requests []uint64) (all []events.Commitment) {
	for _, request := range requests {
		all = append(all, Latest(tx, request))
	}
	return all
}

func latest(tx *state.Tx, request uint64) record {
	if first, _ := commitments.Get(tx, request); first.State != events.StateDelegated {
		return first
	}
	step, _ := steps.First(tx, newestSteps(request))
	r, _ := commitments.Get(tx, cmp.Or(step.Commitment, request))
	return r
}

// Statuses returns the sequences of a request's next STATUS messages that are no claims.
func Statuses(tx *state.Tx, request, after uint64) (seqs []uint64) {
	for _, step := range steps.Scan(tx, state.Range{Prefix: state.Key(state.Num(request), ""), After: state.Num(after)}) {
		if step.Word == events.WordStatus && !step.Claim {
			if seqs = append(seqs, step.Seq); len(seqs) == listing.DefaultLimit {
				break
			}
		}
	}
	return seqs
}

// Trace returns the latest requests made under a correlation id, oldest first.
func Trace(tx *state.Tx, ref events.Ref) []Task {
	var tasks []Task
	budget := maxTasks
	for _, c := range Requests(tx, ref) {
		tasks = append(tasks, taskOf(tx, c.ID, &budget))
	}
	slices.Reverse(tasks)
	return tasks
}

// stepsOf returns a request's first step and its newest, given what it has come to.
func stepsOf(tx *state.Tx, last record) (all []Step, cut bool) {
	if !last.State.Live() {
		all = append(all, stepOf(&last.Commitment, last.Closed, last.Ending))
	}
	for _, step := range steps.Scan(tx, newestSteps(last.Request)) {
		if cut = len(all) == maxSteps; cut {
			break
		}
		all = append(all, step)
	}
	all = append(all, firstStep(tx, last.Request))
	slices.SortFunc(all, func(a, b Step) int { return cmp.Compare(a.Seq, b.Seq) })
	return all, cut
}

func firstStep(tx *state.Tx, request uint64) Step {
	first, _ := commitments.Get(tx, request)
	first.State = events.StateOpen
	if first.Unclaimed {
		first.Obligor = ""
	}
	return stepOf(&first.Commitment, first.ID, saying{first.Opened, first.Kind, first.Requester, first.Opening.Inferred})
}

// A StepsQuery asks for a page of all that has happened to a request, after it was made.
type StepsQuery struct {
	listing.Filter
	Request uint64 `json:"request"`
}

// StepCursor returns the cursor for the steps after a sequence.
func StepCursor(seq uint64) string { return state.Num(seq) }

// Steps answers q, the oldest first.
func Steps(tx *state.Tx, q StepsQuery) listing.Page[Step] {
	page := listing.Take(steps.Scan(tx, state.Range{Prefix: state.Key(state.Num(q.Request), ""), After: q.After}), q.Filter, func(s Step) bool { return !s.Claim })
	if last := latest(tx, q.Request); page.Next == "" && last.Closed != 0 {
		page.Rows = append(page.Rows, stepOf(&last.Commitment, last.Closed, last.Ending))
		slices.SortFunc(page.Rows, func(a, b Step) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return page
}

func taskOf(tx *state.Tx, request uint64, budget *int) Task {
	*budget--
	last := latest(tx, request)
	task := Task{Commitment: last.shown(tx)}
	task.Steps, task.Cut = stepsOf(tx, last)
	for child := range children.Scan(tx, request, 0, false) {
		if *budget <= 0 {
			task.Cut = true
			break
		}
		task.Subtasks = append(task.Subtasks, taskOf(tx, child, budget))
	}
	return task
}

// maxOutlined bounds the subtasks in one answer of [Outlines].
const maxOutlined = 1000

// Outlines returns some commitments as tasks. Of their steps they have only the first,
// which says whom each was sent to, and only a fulfilled one has its subtasks.
func Outlines(tx *state.Tx, ids []uint64) (tasks []Task) {
	budget := maxOutlined
	for _, id := range ids {
		r, _ := commitments.Get(tx, id)
		tasks = append(tasks, outlineOf(tx, r, &budget))
	}
	return tasks
}

func outlineOf(tx *state.Tx, r record, budget *int) Task {
	task := Task{Commitment: r.shown(tx), Steps: []Step{firstStep(tx, r.Request)}}
	if r.State != events.StateFulfilled {
		return task
	}
	for child := range children.Scan(tx, r.Request, 0, false) {
		if *budget == 0 {
			task.Cut = true
			break
		}
		*budget--
		task.Subtasks = append(task.Subtasks, outlineOf(tx, latest(tx, child), budget))
	}
	return task
}
