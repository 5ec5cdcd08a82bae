package views

import (
	"cmp"
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
)

const (
	// MaxLabels is how many of the newest reviewed DONEs doubt learns from, and how many checked ones.
	MaxLabels = 1000
	// maxPeers is how many of the newest DONEs are added to those that a filter selects, to compare them with.
	maxPeers = 1000
	// maxDonePages bounds the search for each kind, at 20,000 attestations a page.
	maxDonePages = 10
)

// Cases returns what doubt needs, less the runs: the newest DONEs that f selects and nobody
// has looked at, their peers, and labels. With a limit of 0 it returns every such DONE;
// otherwise cut says that there may be older ones.
func (r Reader) Cases(ctx context.Context, f listing.Filter, limit int) (cases []doubt.Case, cut bool, _ error) {
	if _, err := r.clock(ctx); err != nil {
		return nil, false, err
	}
	type search struct {
		listing.Filter
		basis events.Basis
		limit int
	}
	f = listing.Filter{Agent: f.Agent, Channel: f.Channel, Since: f.Since, Until: f.Until}
	searches := []search{{f, events.Claimed, limit}, {basis: events.Reviewed, limit: MaxLabels}, {basis: events.Checked, limit: MaxLabels}}
	if f != (listing.Filter{}) {
		searches = append(searches, search{basis: events.Claimed, limit: maxPeers})
	}
	seen := map[uint64]bool{}
	for i, s := range searches {
		s.State, s.Newest, s.Limit = string(s.basis), true, listing.MaxLimit
		found, more, err := r.newestDones(ctx, s.Filter, s.limit)
		if err != nil {
			return nil, false, err
		}
		cut = cut || i == 0 && more
		for _, d := range found {
			if !seen[d.Commitment] {
				cases, seen[d.Commitment] = append(cases, doubt.Case{Done: d, Asked: i == 0}), true
			}
		}
	}
	cases, err := r.withoutPeople(ctx, cases)
	return cases, cut, err
}

func (r Reader) newestDones(ctx context.Context, f listing.Filter, limit int) (found []doubt.Done, more bool, _ error) {
	for pages := 1; ; pages++ {
		page, err := dones.AskAlone(ctx, r, f)
		found, f.After = append(found, page.Rows...), page.Next
		switch {
		case limit > 0 && len(found) > limit:
			return found[:limit], true, err
		case err != nil || page.Next == "" || limit > 0 && pages == maxDonePages:
			return found, page.Next != "", err
		}
	}
}

func (r Reader) withoutPeople(ctx context.Context, cases []doubt.Case) ([]doubt.Case, error) {
	var agents []string
	for _, c := range cases {
		agents = append(agents, c.Agent)
	}
	slices.Sort(agents)
	agents = slices.Compact(agents)
	known, err := Names.AskAlone(ctx, r, agents)
	return slices.DeleteFunc(cases, func(c doubt.Case) bool {
		i, _ := slices.BinarySearch(agents, c.Agent)
		return err == nil && known[i].Person
	}), err
}

// Work is the messages behind a DONE.
type Work struct {
	Request events.Received `json:"request"`
	// Steps has its STATUS messages, the requests that were made for its sake, and the EVENTs under its id, in order.
	Steps []events.Received `json:"steps"`
	Reply events.Received   `json:"reply"`
	Cut   bool              `json:"cut,omitzero"` // Later steps are left out.
	// Reviewable says that a REVIEW under its correlation id would now be about it.
	Reviewable bool `json:"reviewable"`
}

// maxWorkBytes bounds the text of a Work's steps.
const maxWorkBytes = 4 << 20

// Work returns the messages behind a commitment's DONE. Its request has no sequence if there is no such DONE.
func (r Reader) Work(ctx context.Context, id uint64) (Work, error) {
	return r.work(ctx, commitment.WorkQuery{Commitment: id, Others: true})
}

// Run returns what doubt keeps of the work behind a commitment's DONE.
func (r Reader) Run(ctx context.Context, id uint64) (*doubt.Run, error) {
	w, err := r.work(ctx, commitment.WorkQuery{Commitment: id})
	if err != nil {
		return nil, err
	}
	return w.run(), nil
}

func (r Reader) work(ctx context.Context, q commitment.WorkQuery) (w Work, _ error) {
	seqs, err := work.AskAlone(ctx, r, q)
	if err != nil || seqs.Request == 0 {
		return w, err
	}
	request, err1 := r.Texts.Message(ctx, seqs.Request)
	reply, err2 := r.Texts.Message(ctx, seqs.Reply)
	w = Work{Request: request, Reply: reply, Reviewable: seqs.Reviewable, Cut: max(len(seqs.Statuses), len(seqs.Orders)) >= doubt.MaxSteps}
	bytes := 0
	for _, seq := range slices.Sorted(slices.Values(slices.Concat(seqs.Statuses, seqs.Orders, seqs.Others))) {
		m, err := r.Texts.Message(ctx, seq)
		if bytes += len(m.Data()); err != nil || bytes > maxWorkBytes {
			w.Cut = true
			return w, err
		}
		if _, other := slices.BinarySearch(seqs.Others, seq); !other || m.Word == events.WordEvent && m.CorrelationID == reply.CorrelationID {
			w.Steps = append(w.Steps, m)
		}
	}
	return w, cmp.Or(err1, err2)
}

func (w Work) run() *doubt.Run {
	var run doubt.Recorder
	run.Add(w.Request.Message)
	for _, m := range w.Steps {
		if m.Word == events.WordCommand || m.Word == events.WordQuery {
			run.AddOrder(m.Message)
		} else {
			run.Add(m.Message)
		}
	}
	run.Add(w.Reply.Message)
	return run.Run()
}
