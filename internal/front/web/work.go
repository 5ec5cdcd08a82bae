package web

import (
	"cmp"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/views"
)

const anyState = "all"

var workStates = []option{
	{commitment.Live, "still owed"}, {commitment.Stalled, "stalled"}, {commitment.Resumed, "stalled, then resumed"},
	{commitment.Closed, "closed"}, {anyState, "any"},
	{"open", "OPEN"}, {"acknowledged", "ACKNOWLEDGED"}, {"fulfilled", "FULFILLED"}, {"failed", "FAILED"}, {"declined", "DECLINED"},
	{"delegated", "DELEGATED"}, {"cancelled", "CANCELLED"}, {"expired", "EXPIRED"},
}

// A workRow is a commitment with how it stands.
type workRow struct {
	events.Commitment
	Standing standing
}

type workPage struct {
	List   list[workRow]
	None   string // What it means to have no row.
	Others anchor // The work that is not of this state.
}

func (v visit) work() view {
	chosen := cmp.Or(strings.ToLower(v.query.Get("state")), commitment.Live)
	v.query.Set("state", chosen)
	state := field{Name: "state", Label: "State", Options: workStates}
	if unknown, ok := v.unknownChoice(state); ok {
		return unknown
	}
	f := v.filter()
	f.Pool, f.Seek = v.query.Get("pool"), true
	page, about := workPage{None: "No task matches."}, "The newest first"
	switch chosen {
	case commitment.Live, commitment.Stalled, commitment.Resumed:
		f.State, about = chosen, "What is still owed, the oldest first"
		page.Others = anchor{v.with("state", commitment.Closed, "after", ""), "Closed tasks"}
	case commitment.Closed:
		f.State, f.Newest, about = chosen, true, "What has closed, the newest first"
	case anyState:
		f.Newest = true
	default:
		f.State, f.Newest = strings.ToUpper(chosen), true
	}
	if chosen == commitment.Live && v.window.String() == "" {
		page.None = "Nothing is owed."
	}
	if v.query.Has("after") {
		page.None = "There is no more after the pages before this one."
	}
	found := listOf(v, "after", views.Ingest, v.Commitments, f)
	if unknown, ok := v.unknownIn(f, len(found.Rows) == 0); ok {
		return unknown
	}
	rows := v.workRows(found.Rows)
	page.List = list[workRow]{rows.Value, found.Next, cmp.Or(found.Missing, rows.Missing)}
	if f.Agent != "" {
		about += ", by or to " + f.Agent
	}
	fields := append([]field{state, {Name: "pool", Label: "Pool"}}, v.nameFields()...)
	return view{template: "work", title: "Work", about: about, section: "/work", form: v.form(fields...), data: page}
}

func (v visit) workRows(commitments []events.Commitment) (rows part[[]workRow]) {
	if len(commitments) == 0 {
		return rows
	}
	tasks := ask(v, views.Ingest, v.Outlines, commitments)
	for _, task := range tasks.Value {
		rows.Value = append(rows.Value, workRow{task.Commitment, v.standingOf(task)})
	}
	rows.Missing = tasks.Missing
	return rows
}
