package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// maxNear bounds the names that are offered for one spelling. If there are no more in all, each is.
const maxNear = 25

// suggestions say what is wrong with an address, and lead to those that may be meant.
type suggestions struct {
	Why  string
	Near []anchor
}

// directory adds to the tracker's names those that only have a ledger.
func (v visit) directory() part[commitment.Directory] {
	d := ask(v, views.Ingest, views.Directory.Of(v.Reader), views.None{})
	heads := listOf(v, "", views.Verifier, v.Heads, listing.Filter{Limit: listing.MaxNames})
	for _, head := range heads.Rows {
		d.Value.Agents = append(d.Value.Agents, head.Agent)
	}
	slices.Sort(d.Value.Agents)
	d.Value.Agents, d.Value.Cut = slices.Compact(d.Value.Agents), d.Value.Cut || heads.Next != ""
	return d
}

// unknownIn returns a view that says so if f names what the record does not have, since
// an empty list would read as a clean one. It looks only if the list is empty.
func (v visit) unknownIn(f listing.Filter, empty bool) (view, bool) {
	knows := func(f listing.Filter) bool {
		known := ask(v, views.Ingest, views.Knows.Of(v.Reader), f)
		return known.Value || known.Missing != ""
	}
	if !empty || f.Agent+f.Pool+f.Channel == "" || knows(f) {
		return view{}, false
	}
	d := v.directory().Value
	switch {
	case !knows(listing.Filter{Agent: f.Agent}) && !slices.Contains(d.Agents, f.Agent):
		parameter := "agent"
		if v.query.Has("name") {
			parameter = "name"
		}
		return v.unknown("agent", parameter, slices.Concat(d.Agents, d.Pools)), true
	case !knows(listing.Filter{Pool: f.Pool}):
		return v.unknown("pool", "pool", d.Pools), true
	case !knows(listing.Filter{Channel: f.Channel}):
		return v.unknown("channel", "channel", d.Channels), true
	}
	return view{}, false
}

// unknown is the view of a parameter that is none of some names.
func (v visit) unknown(noun, parameter string, names []string) view {
	name := v.query.Get(parameter)
	s := suggestions{Why: fmt.Sprintf("There is no %s named “%s”.", noun, name)}
	if why := v.absent[views.Verifier]; why != "" && noun == "agent" {
		s.Why = fmt.Sprintf("No agent named “%s” has been in any channel. Whether one has a ledger is unknown. %s", name, why)
	}
	near := listing.Near(name, names)
	if near == nil && len(names) <= maxNear {
		near = names
	}
	for _, other := range near[:min(len(near), maxNear)] {
		s.Near = append(s.Near, anchor{v.with(parameter, other), other})
	}
	section := v.path
	if section == "/agent" {
		section = "/agents"
	}
	return view{template: "mistake", title: "No such " + noun, section: section, status: http.StatusNotFound, data: s}
}

// unknownChoice is [visit.unknown] for the first field whose value is none of its options.
func (v visit) unknownChoice(fields ...field) (view, bool) {
	for _, f := range fields {
		var values []string
		for _, o := range f.Options {
			values = append(values, o.Value)
		}
		if chosen := v.query.Get(f.Name); chosen != "" && !slices.Contains(values, chosen) {
			return v.unknown(f.Name, f.Name, slices.DeleteFunc(values, func(value string) bool { return value == "" })), true
		}
	}
	return view{}, false
}
