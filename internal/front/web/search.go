package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/search"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	searchRows     = 50
	maxSearchBytes = 1000
)

type results struct {
	Asked     bool
	Names     []name
	Tasks     list[result]
	Unindexed uint64
}

// A name is an agent's, a pool's or a channel's.
type name struct {
	Kind string
	anchor
}

// A result is a task, with the part of a message that matched.
type result struct {
	workRow
	Message events.Received
	Snippet string
}

func (v liveVisit) search() view {
	text, box := strings.TrimSpace(v.query.Get("q")), field{Name: "q", Label: "Find", Hint: "words, an id or a name"}
	if len(text) > maxSearchBytes || len(search.Words(text)) > search.MaxWords {
		return v.mistake(fmt.Sprintf("a search has at most %d words and %d bytes", search.MaxWords, maxSearchBytes), box)
	}
	r := results{Asked: text != ""}
	if r.Asked {
		q := search.Query{Text: text, Channels: v.grant.Channels, Since: v.window.since, Until: v.window.until, Before: numberIn(v.query, "before"), Limit: searchRows}
		hits := ask(v.visit, views.Ingest, v.client.Search, q)
		if q.Before == 0 {
			r.Names, hits.Value.Rows = v.namesLike(text), v.exactFirst(text, hits.Value.Rows)
		}
		r.Tasks, r.Unindexed = v.resultsOf(text, hits), hits.Value.Unindexed
	}
	return view{
		template: "search", title: "Search", form: v.form(box), data: r,
		about: "Whole words of requests and answers, the start of an id, or a name",
	}
}

func (v liveVisit) namesLike(text string) (names []name) {
	if v.role == member {
		return nil
	}
	d := v.directory().Value
	add := func(kind string, among []string, address func(string) string) {
		near := listing.Near(text, among)
		for _, other := range near[:min(len(near), maxNear)] {
			names = append(names, name{kind, anchor{address(other), other}})
		}
	}
	add("Agent", d.Agents, report.AgentPath)
	add("Pool", d.Pools, func(pool string) string { return v.window.To("/work", "pool", pool, "state", anyState) })
	add("Channel", d.Channels, func(channel string) string { return v.window.To("/work", "channel", channel, "state", anyState) })
	return names
}

// exactFirst leads with the tasks whose whole id is the text, which newer hits would bury.
func (v liveVisit) exactFirst(text string, hits []query.Hit) (all []query.Hit) {
	if events.CheckName(text) != nil {
		return hits
	}
	for _, c := range ask(v.visit, views.Ingest, views.Find.Of(v.Reader), text).Value.Commitments {
		if len(all) < searchRows && v.grant.Allows(c.Channel) && v.window.filter().During(report.Asked(c)) {
			m, _ := v.Texts.Message(v.ctx, c.Request) // The task is listed even without its text.
			all = append(all, query.Hit{Message: m, Commitment: c})
			hits = slices.DeleteFunc(hits, func(h query.Hit) bool { return h.Commitment.Request == c.Request })
		}
	}
	return append(all, hits...)
}

func (v liveVisit) resultsOf(text string, hits part[query.Hits]) list[result] {
	var commitments []events.Commitment
	for _, hit := range hits.Value.Rows {
		commitments = append(commitments, hit.Commitment)
	}
	rows := v.workRows(commitments)
	l := list[result]{Missing: cmp.Or(hits.Missing, rows.Missing)}
	for i, row := range rows.Value {
		m := hits.Value.Rows[i].Message
		l.Rows = append(l.Rows, result{row, m, snippet(m.Message, text)})
	}
	if before := hits.Value.Before; before != 0 {
		l.Next = v.with("before", strconv.FormatUint(before, 10))
	}
	return l
}

// snippet returns a message's words around the first that is wanted, from its content if that has one.
func snippet(m events.Message, wanted string) string {
	const lead, length = 8, 240
	words := search.Words(wanted)
	isWanted := func(field string) bool {
		return slices.ContainsFunc(search.Words(field), func(word string) bool { return slices.Contains(words, word) })
	}
	fields := strings.Fields(m.Content)
	at := slices.IndexFunc(fields, isWanted)
	if all := strings.Fields(search.Text(m)); at < 0 && (len(fields) == 0 || slices.ContainsFunc(all, isWanted)) {
		fields = all[len(fields):]
		at = slices.IndexFunc(fields, isWanted)
	}
	if at > lead {
		fields = append([]string{"…"}, fields[at-lead:]...)
	}
	return views.Shorten(strings.Join(fields, " "), length)
}
