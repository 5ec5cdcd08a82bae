package traces

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// A node is a span in its place.
type node struct {
	Span
	parent   *node // Nil for a root, and if the parent is absent.
	children []*node
	top      *node // Its furthest ancestor here, or itself.
	run      *run  // The one that it is, or is a part of.
	adrift   bool  // An ancestor is absent that may be in the same process.
}

// A run is one agent's time at work.
type run struct {
	*node
	caller  *run    // The agent that it ran under.
	models  []*node // Its own calls, in order of starting.
	tools   []*node // Hand-offs too.
	inGraph bool
	open    bool    // Its own span never came.
	busy    bool    // It has a call that is surely its own.
	maybe   []*node // Calls that went well, which a lost span may join to it.
	halted  Halt    // What one of its steps says.
	crash   *node   // The workflow around it, or its last step, if that failed.

	// What joins it to other runs.
	next     *run  // The one that it handed off to.
	handoff  *node // The span by which it did.
	received bool  // It goes on with another's request.
	subtasks []*run
	parts    []*node // The later spans of a supervisor.
}

// A tree is the spans of one trace, in order of starting.
type tree struct {
	nodes    []*node
	tops     []*node // Those with no parent here.
	runs     []*run
	stray    []*node // The calls that are no agent's.
	complete bool    // Every parent is here.
}

func newTree(spans []Span) *tree {
	t := &tree{complete: true}
	byID := make(map[string]*node, len(spans))
	for _, s := range spans {
		if n := byID[s.ID]; n == nil {
			byID[s.ID] = &node{Span: s}
			t.nodes = append(t.nodes, byID[s.ID])
		} else if s.Told {
			n.Span = s
		}
	}
	slices.SortFunc(t.nodes, byStart)
	for _, n := range t.nodes {
		if n.parent = byID[n.Parent]; n.parent != nil {
			n.parent.children = append(n.parent.children, n)
		}
	}
	t.findTops()
	return t
}

func byStart(a, b *node) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID))
}

// findTops also breaks any ring of spans that are each other's parents.
func (t *tree) findTops() {
	visitor := make(map[*node]*node, len(t.nodes))
	for _, from := range t.nodes {
		n := from
		for n != nil && visitor[n] == nil {
			visitor[n], n = from, n.parent
		}
		if n != nil && visitor[n] == from {
			n.parent.children = slices.DeleteFunc(n.parent.children, func(child *node) bool { return child == n })
			n.parent = nil
		}
	}
	for _, n := range t.nodes {
		if n.parent == nil {
			t.tops, t.complete = append(t.tops, n), t.complete && n.Parent == ""
		}
	}
}

// descend visits n and all below it, parents first.
func descend(n *node, visit func(*node)) {
	for queue := []*node{n}; len(queue) > 0; queue = append(queue[1:], queue[0].children...) {
		visit(queue[0])
	}
}

// findRuns decides which spans are agents, and whose each call is. If the trace is
// over, calls that name an agent whose span never came are an open run of its.
func (t *tree) findRuns(over bool) {
	graphs := t.findGraphs()
	for _, top := range t.tops {
		descend(top, func(n *node) {
			n.top, n.adrift = top, n.Parent != "" && !n.Served
			if n.parent != nil {
				n.run, n.adrift = n.parent.run, n.parent.adrift
			}
			if n.Kind == Agent || graphs[n] {
				n.run = &run{node: n, caller: n.run, inGraph: graphs[n]}
				t.runs = append(t.runs, n.run)
			}
			if n.run != nil && n.Kind != "" && n.Kind != Agent {
				n.run.busy = true
			}
			if n.run != nil && (n.Halt == Paused || n.Halt == Guarded) {
				n.run.halted = n.Halt
			}
		})
	}
	t.sortRuns()
	var unfinished []*run
	open := map[string]*run{}
	for _, n := range t.nodes {
		if n.Kind == "" || n.Kind == Agent {
			continue
		}
		if !t.complete && !t.adopt(n, over) && over && n.Owner != "" && !n.Told {
			if open[n.Owner] == nil {
				open[n.Owner] = &run{node: &node{Span: Span{ID: n.ID, Start: n.Start, Name: n.Owner, Channel: n.Channel}}, open: true}
				unfinished = append(unfinished, open[n.Owner])
			}
			n.run = open[n.Owner]
		}
		switch {
		case n.run == nil:
			t.stray = append(t.stray, n)
		case n.Kind == Model:
			n.run.models = append(n.run.models, n)
		default:
			n.run.tools = append(n.run.tools, n)
		}
	}
	t.runs = append(t.runs, unfinished...)
	t.sortRuns()
	t.dropShells()
	t.findCrashes()
}

func (t *tree) sortRuns() {
	slices.SortFunc(t.runs, func(a, b *run) int { return byStart(a.node, b.node) })
}

// findGraphs returns the spans of those LangGraph graphs whose own steps call a model or a tool.
func (t *tree) findGraphs() map[*node]bool {
	graphs, graphOf := map[*node]bool{}, map[*node]*node{}
	for _, top := range t.tops {
		descend(top, func(n *node) {
			if n.Step == "" || n.parent == nil {
				return
			}
			graph := n.parent
			if graph.Step == n.Step {
				graph = graphOf[graph]
			}
			graphOf[n] = graph
			if n.Kind != "" && graph != nil && graph.Kind == "" && graph.Name != "" {
				graphs[graph] = true
			}
		})
	}
	return graphs
}

// dropShells drops the runs that only stand around another: a workflow with no name,
// or a client's or gateway's view of the same agent.
func (t *tree) dropShells() {
	shells := map[*run]bool{}
	for _, r := range t.runs {
		same := func(outer *run) bool { return outer != r && outer.isIdle() && alike(outer.Name) == alike(r.Name) }
		switch outer := r.caller; {
		case outer != nil && (outer.Unnamed && outer.isIdle() || same(outer)):
			shells[outer] = true
			r.Told = r.Told || outer.Told && same(outer)
		case outer == nil && !t.complete && !r.isIdle():
			if outers := t.around(r.node, same); len(outers) > 0 {
				shells[outers[0]] = true
				r.Told = r.Told || outers[0].Told
			}
		}
	}
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return shells[r] })
	for _, r := range t.runs {
		caller := r.caller
		for shells[caller] {
			caller = caller.caller
		}
		// Shortening the way keeps a deep nest of shells from being walked again.
		for shell := r; shell.caller != caller; {
			shell.caller, shell = caller, shell.caller
		}
	}
}

// alike returns the same for a name and for its spelling in a tool's or a service's name.
func alike(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
