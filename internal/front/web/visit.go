package web

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// A visit is the making of one page.
type visit struct {
	views.Reader
	ctx     context.Context
	query   url.Values
	rows    int  // The length of a list.
	ofFiles bool // It is of an audit, and not of a running system.
	// absent says, by service, why it is not to be asked.
	absent map[string]string
}

// A view is a page without its frame.
type view struct {
	template string
	title    string
	section  string
	data     any
	notFound bool
}

// A tab is a page that every other links to.
type tab struct{ Path, Name string }

var tabs = []tab{
	{"/", "Attention"}, {"/work", "Work"}, {"/findings", "Findings"}, {"/agents", "Agents"}, {"/rejected", "Rejected"}, {"/system", "System"},
}

// pages are those that any [views.Reader] can fill, by path.
var pages = map[string]func(visit) view{
	"/": visit.overview, "/work": visit.work, "/findings": visit.findings, "/agents": visit.agents, "/rejected": visit.rejected,
	"/task": visit.task, "/agent": visit.agent,
}

// A part is one answer on a page, or why there is none. The rest of the page
// does without it.
type part[T any] struct {
	Value   T
	Missing string
}

// ask gets a part that needs a service. Each of those waits for ingest.
func ask[Request, T any](v visit, service string, get func(context.Context, Request) (T, error), request Request) part[T] {
	for _, needed := range []string{views.Ingest, service} {
		if why := v.absent[needed]; why != "" {
			return part[T]{Missing: why}
		}
	}
	return partOf(get(v.ctx, request))
}

func partOf[T any](value T, err error) part[T] {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return part[T]{Missing: "The services are still catching up."}
	case err != nil:
		return part[T]{Missing: "This could not be read: " + err.Error() + "."}
	}
	return part[T]{Value: value}
}

// A list is a page of rows, with the address of the next.
type list[V any] struct {
	Rows    []V
	Next    string
	Missing string
}

// listOf gets the rows that the visit's cursor of that name has come to.
func listOf[V any](v visit, cursor, service string, get func(context.Context, listing.Filter) (listing.Page[V], error), f listing.Filter) list[V] {
	f.After = v.query.Get(cursor)
	f.Limit = cmp.Or(f.Limit, v.rows)
	page := ask(v, service, get, f)
	l := list[V]{Rows: page.Value.Rows, Missing: page.Missing}
	if page.Value.Next != "" {
		next := url.Values{}
		maps.Copy(next, v.query)
		next.Set(cursor, page.Value.Next)
		l.Next = "?" + next.Encode()
	}
	return l
}
