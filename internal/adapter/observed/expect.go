package observed

import (
	"cmp"
	"slices"

	"github.com/keepword/keepword/events"
)

// An Expectation is what the settings ask of observed work, which brings no expect of
// its own. One of Agent and Channel is a pattern, in which * is any text.
type Expectation struct {
	Agent string
	// Channel covers only the requests that are no subtasks: a helper does not owe
	// the whole job.
	Channel string

	Called             []string
	Contains, Artefact string
}

// Covers reports whether e is about that agent or that channel.
func (e Expectation) Covers(agent, channel string) bool {
	return e.Agent != "" && events.Matches(e.Agent, agent) || e.Channel != "" && events.Matches(e.Channel, channel)
}

// Expect joins the expectations that cover t. Of two texts or artefacts, the first counts.
func (t *Task) Expect() (expect events.Expect) {
	var called []string
	for _, e := range t.Options.Expect {
		if e.Covers(cmp.Or(t.Finisher, t.Agent), t.Channel) && (e.Channel == "" || t.Parent == "") {
			called = append(called, e.Called...)
			expect.Contains, expect.Artefact = cmp.Or(expect.Contains, e.Contains), cmp.Or(expect.Artefact, e.Artefact)
		}
	}
	if t.Textless {
		expect.Contains = ""
	}
	slices.Sort(called)
	expect.Called = events.Tools(slices.Compact(called)...)
	return expect
}
