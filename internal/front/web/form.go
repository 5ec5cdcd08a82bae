package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/internal/adapter/when"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/listing"
)

// A window is the span of time that a page is about. Either end may be zero.
type window struct {
	since, until time.Time
	typed        url.Values // So that "2h" stays two hours ago from page to page.
}

func windowOf(query url.Values, now time.Time) (window, error) {
	w := window{typed: url.Values{}}
	for name, end := range map[string]*time.Time{"since": &w.since, "until": &w.until} {
		if text := strings.TrimSpace(query.Get(name)); text != "" {
			t, ok := when.Parse(text, now.UTC(), true)
			if !ok {
				return window{}, fmt.Errorf("%.80q is not a time; write one such as 2h, yesterday or 2026-03-01 14:30, in UTC", text)
			}
			*end, w.typed[name] = t, []string{text}
		}
	}
	if !w.until.IsZero() && !w.since.Before(w.until) {
		return window{}, fmt.Errorf("the window %s ends before it begins", w)
	}
	return w, nil
}

// String is empty for all time.
func (w window) String() string { return report.Window(w.since, w.until) }

func (w window) filter() listing.Filter { return listing.Filter{Since: w.since, Until: w.until} }

// To returns the address of a page in the same window, with more parameters as names and values.
func (w window) To(path string, pairs ...string) string { return addressOf(path, w.typed, pairs...) }

// addressOf leaves out the parameters that are empty.
func addressOf(path string, base url.Values, pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, base)
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// with returns the visit's own address with some parameters changed.
func (v visit) with(pairs ...string) string { return addressOf(v.path, v.query, pairs...) }

// A form selects what a page shows.
type form struct {
	Fields []field
	Window string
}

// A field with no label is hidden, and one with options is a choice among them.
type field struct {
	Name, Label, Value, Hint string
	Options                  []option
}

type option struct{ Value, Label string }

// form returns one with some fields and the window's, filled in from the address.
func (v visit) form(fields ...field) form {
	fields = append(fields, field{Name: "since", Label: "From", Hint: "2h, today"}, field{Name: "until", Label: "Until", Hint: "now"})
	for i, f := range fields {
		fields[i].Value, fields[i].Hint = cmp.Or(f.Value, v.query.Get(f.Name)), cmp.Or(f.Hint, "any")
	}
	return form{fields, v.window.String()}
}

func (visit) nameFields() []field {
	return []field{{Name: "agent", Label: "Agent"}, {Name: "channel", Label: "Channel"}}
}

// hiddenFields keep all of the address but its window.
func (v visit) hiddenFields() (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(v.query)) {
		if name != "since" && name != "until" {
			fields = append(fields, field{Name: name})
		}
	}
	return fields
}

// filter returns what the window and [visit.nameFields] select.
func (v visit) filter() listing.Filter {
	f := v.window.filter()
	f.Agent, f.Channel = v.query.Get("agent"), v.query.Get("channel")
	return f
}
