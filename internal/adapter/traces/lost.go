package traces

import (
	"cmp"
	"slices"

	"github.com/keepword/keepword/internal/adapter/observed"
)

// around returns the runs that fit and lasted all the time of a span whose link to them is lost, latest first.
func (t *tree) around(n *node, fits func(*run) bool) (runs []*run) {
	const tried = 64
	after, _ := slices.BinarySearchFunc(t.runs, n.Start+1, func(r *run, start int64) int { return cmp.Compare(r.Start, start) })
	for _, r := range slices.Backward(t.runs[max(0, after-tried):after]) {
		if r.End >= n.End && fits(r) {
			runs = append(runs, r)
		}
	}
	return runs
}

// adopt gives a call that a lost span cuts off to the only run that can have made it, and reports
// whether any can have. Others that it may have been made by or for get the benefit of the doubt.
func (t *tree) adopt(n *node, over bool) (found bool) {
	var others []*run
	if n.run != nil {
		others = t.around(n, func(r *run) bool { return n.top.Parent != "" && r.top.Parent != n.top.Parent })
	} else {
		owners := t.around(n, func(r *run) bool { return (over || !r.Told) && (n.Owner == "" || alike(n.Owner) == alike(r.Name)) })
		if len(owners) == 0 {
			return false
		}
		isRival := func(r *run) bool { // It is no shell around the latest.
			return r.busy || r.End < owners[0].End || !r.Unnamed && alike(r.Name) != alike(owners[0].Name)
		}
		if !slices.ContainsFunc(owners[1:], isRival) {
			n.run = owners[0]
			return true
		}
		others = owners
	}
	if n.Kind == Tool && !n.Failed {
		for _, r := range others {
			r.maybe = append(r.maybe, n)
		}
	}
	return true
}

// excuse stops expecting a tool that the request may have called unseen, and returns one such call of each.
func excuse(first *run, task *observed.Task) (calls []*node) {
	for r := first; r != nil; r = r.next {
		for _, call := range r.maybe {
			if !slices.Contains(task.Expect().Called.List(), call.Name) {
				continue
			}
			calls = append(calls, call)
			task.Options.Expect = slices.Clone(task.Options.Expect)
			for i, e := range task.Options.Expect {
				task.Options.Expect[i].Called = slices.DeleteFunc(slices.Clone(e.Called), func(name string) bool { return name == call.Name })
			}
		}
	}
	return calls
}
