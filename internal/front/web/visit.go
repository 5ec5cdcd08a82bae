package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// fillTime is how long a list goes on looking for rows, before it offers to look further.
const fillTime = time.Second

// A visit is the making of one page.
type visit struct {
	views.Reader
	ctx    context.Context
	path   string
	query  url.Values
	window window
	now    time.Time
	grant  events.Grant // It has the channels that may be shown.
	rows   int          // The length of a list.
	audit  *Audit       // Nil for a running system.
	// absent says, by service, why it is not to be asked.
	absent map[string]string
	// labelOf reads what a rejected record says of itself, if that can be read.
	labelOf func(context.Context, events.Cause) (query.Label, error)
}

func newVisit(ctx context.Context, r views.Reader, address *url.URL, now time.Time) visit {
	r.Texts = rememberedTexts{r.Texts, map[uint64]events.Received{}}
	query := address.Query()
	for _, values := range query {
		values[0] = strings.ToValidUTF8(values[0], "\uFFFD")
	}
	return visit{Reader: r, ctx: ctx, path: address.Path, query: query, now: now, grant: events.Grant{Channels: []string{"*"}}}
}

// rememberedTexts reads each message once for a page.
type rememberedTexts struct {
	views.Texts
	read map[uint64]events.Received
}

func (t rememberedTexts) Message(ctx context.Context, seq uint64) (m events.Received, err error) {
	m, ok := t.read[seq]
	if !ok {
		if m, err = t.Texts.Message(ctx, seq); err == nil && len(m.Content) <= brief {
			t.read[seq] = m
		}
	}
	return m, err
}

// A view is a page without its frame.
type view struct {
	template     string
	title, about string
	bare         bool // It has no heading.
	still        bool // It does not keep itself up to date.
	section      string
	form         form
	data         any
	status       int // If it is not OK.
}

// mistake is the view of an address that asks for what cannot be.
func (v visit) mistake(why string, fields ...field) view {
	return view{
		template: "mistake", title: "That cannot be shown", section: v.path, status: http.StatusBadRequest, still: true,
		form: v.form(fields...), data: suggestions{Why: sentence(why)},
	}
}

// A tab is a page that every other links to.
type tab struct{ Path, Name string }

var tabs = []tab{
	{"/", "Attention"}, {"/inbox", "Inbox"}, {"/work", "Work"}, {"/findings", "Findings"}, {"/doubts", "Doubts"},
	{"/agents", "Agents"}, {"/rejected", "Rejected"}, {"/system", "System"},
}

// A part is one answer on a page, or why there is none. The rest of the page
// does without it.
type part[T any] struct {
	Value   T
	Missing string
}

// ask gets a part that needs a service. Each of those waits for ingest.
func ask[Request, T any](v visit, service string, get func(context.Context, Request) (T, error), request Request) part[T] {
	if why := cmp.Or(v.absent[views.Ingest], v.absent[service]); why != "" {
		return part[T]{Missing: "This cannot be shown. " + why}
	}
	return partOf(get(v.ctx, request))
}

func partOf[T any](value T, err error) part[T] {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return part[T]{Missing: "This cannot be shown. The services did not answer in time."}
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

// None reports whether it is known to have no rows at all.
func (l list[V]) None() bool { return len(l.Rows) == 0 && l.Next == "" && l.Missing == "" }

// listOf gets the rows that the visit's cursor of that name has come to. A service
// looks at only so many for one answer, so it is asked until the page is full.
func listOf[V any](v visit, cursor, service string, get listing.Fetch[V], f listing.Filter) (l list[V]) {
	f.After = v.query.Get(cursor)
	size := cmp.Or(f.Limit, v.rows)
	for began := time.Now(); ; {
		f.Limit = size - len(l.Rows)
		page := ask(v, service, get, f)
		l.Rows, l.Missing, f.After = append(l.Rows, page.Value.Rows...), page.Missing, page.Value.Next
		if f.After == "" {
			return l
		}
		if len(l.Rows) >= size || v.audit == nil && time.Since(began) > fillTime {
			l.Next = v.with(cursor, f.After)
			return l
		}
	}
}
