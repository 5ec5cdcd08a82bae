package traces

import (
	"cmp"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

func (r *run) isIdle() bool { return len(r.models)+len(r.tools) == 0 }

func (r *run) prompt() string {
	prompt := r.Input
	for _, m := range r.models {
		prompt = cmp.Or(prompt, m.Input)
	}
	return prompt
}

// answer returns the span that has the agent's last words, or nil.
func (r *run) answer() *node {
	if r.Answered {
		return r.node
	}
	for _, m := range slices.Backward(r.models) {
		if m.Answered {
			return m
		}
	}
	return nil
}

// failure returns the span that says why the agent failed, or nil. Errors do not always
// rise, so one whose last call of a model failed, and that says nothing itself, did too.
func (r *run) failure() *node {
	if r.Failed {
		return r.node
	}
	if last := r.lastModel(); last != nil && last.Failed && !r.Answered && !r.calledAfter(last) {
		return last
	}
	return nil
}

// lastModel returns the call of a model that ended last, or nil.
func (r *run) lastModel() (last *node) {
	for _, m := range r.models {
		if last == nil || m.End > last.End {
			last = m
		}
	}
	return last
}

func (r *run) calledAfter(model *node) bool {
	return slices.ContainsFunc(r.tools, func(n *node) bool { return n.Start >= model.End })
}

func (r *run) version() string {
	version := r.Version
	for _, m := range r.models {
		version = cmp.Or(version, m.Version)
	}
	return version
}

// usage counts each call of a model once, though several layers may have a span for it.
func (r *run) usage() (sum events.Usage) {
	for _, m := range r.models {
		if outer := m.within(); outer == nil || outer.Kind != Model || outer.Usage == (events.Usage{}) {
			sum = sum.Plus(m.Usage)
		}
	}
	if len(r.subtasks) > 0 {
		return sum // The agent's own figure may hold theirs.
	}
	return cmp.Or(sum, r.Usage)
}

// within returns the call of the same run that n is closely inside, or nil.
func (n *node) within() *node {
	const layers = 8
	for outer, i := n.parent, 0; outer != nil && outer.run == n.run && i < layers; outer, i = outer.parent, i+1 {
		if outer.Kind != "" {
			return outer
		}
	}
	return nil
}

type call struct {
	span *node
	observed.Call
}

// calls returns a run's calls of tools. The framework, an MCP client and its server may
// each have a span for one, and it failed if the last span inside it did.
func (r *run) calls() (calls []call) {
	outermost, place := func(n *node) *node {
		for range 8 {
			if outer := n.within(); outer != nil && outer.Kind == Tool && outer.Name == n.Name {
				n = outer
			}
		}
		return n
	}, map[*node]int{}
	for _, n := range r.tools {
		if outermost(n) == n && r.ran(n) {
			place[n] = len(calls)
			calls = append(calls, call{n, observed.Call{Key: n.ID, Name: n.Name, Arguments: n.Input, Result: cmp.Or(n.Output, n.Error), Failed: n.Failed}})
		}
	}
	for _, n := range r.tools {
		if i, ok := place[outermost(n)]; ok && calls[i].span != n {
			calls[i].Failed = calls[i].span.Failed || n.Failed
		}
	}
	return calls
}

func (r *run) markTold() {
	for _, n := range slices.Concat([]*node{r.node}, r.parts, r.models, r.tools) {
		n.Told = true
	}
}
