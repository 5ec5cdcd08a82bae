package server

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// A filterForm says which parameters a list takes, beside after and limit. A
// misspelt filter is refused, since it would otherwise select everything.
type filterForm struct {
	names  []string
	states []string
	kinds  []string
	// unpaged says that it takes no after, since its order changes from one request to the next.
	unpaged bool
}

var (
	rowParameters = []string{"agent", "channel", "correlation_id", "since", "until", "order"}

	noFilter         filterForm
	windowFilter     = filterForm{names: []string{"since", "until"}}
	activityFilter   = filterForm{names: []string{"since", "until", "order"}}
	doubtFilter      = filterForm{names: []string{"agent", "channel", "since", "until"}, unpaged: true}
	rejectionFilter  = filterForm{names: []string{"agent", "channel", "since", "until", "order"}}
	commitmentFilter = filterForm{
		names: rowParameters,
		kinds: texts(events.WordCommand, events.WordQuery),
		states: texts(commitment.Live, events.StateOpen, events.StateAcknowledged, events.StateFulfilled, events.StateFailed,
			events.StateDeclined, events.StateDelegated, events.StateCancelled, events.StateExpired),
	}
	findingFilter = filterForm{
		names: append(slices.Clip(rowParameters), "details"), kinds: texts(events.FindingKinds()...), states: []string{views.Unacknowledged, views.Acknowledged},
	}
	attestationFilter = filterForm{
		names: rowParameters, kinds: slices.Concat(judge.Kinds, texts(events.Sound, events.Flagged, events.Endorsed, events.Challenged)),
	}
)

func texts[S ~string](values ...S) (out []string) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}

func (form filterForm) parameters() []string {
	names := slices.Clone(form.names)
	if form.states != nil {
		names = append(names, "state")
	}
	if form.kinds != nil {
		names = append(names, "kind")
	}
	if !form.unpaged {
		names = append(names, "after")
	}
	return append(names, "limit")
}

func (form filterForm) parse(values url.Values) (f listing.Filter, _ error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(form.parameters(), name) {
			return f, badField(name, "is not a parameter of this list; it takes %s", strings.Join(form.parameters(), ", "))
		}
		if value := values.Get(name); value != "" {
			if err := form.set(&f, name, value); err != nil {
				return f, badField(name, "%v", err)
			}
		}
	}
	if f.CorrelationID != "" && f.Channel == "" {
		return f, badField("correlation_id", "needs a channel")
	}
	return f, nil
}

func (form filterForm) set(f *listing.Filter, name, value string) (err error) {
	switch name {
	case "agent":
		f.Agent, err = value, events.CheckName(value)
	case "channel":
		f.Channel, err = value, events.CheckName(value)
	case "correlation_id":
		f.CorrelationID, err = value, events.CheckName(value)
	case "after":
		f.After, err = value, events.CheckName(value)
	case "state":
		f.State, err = oneOf(value, form.states)
	case "kind":
		f.Kind, err = oneOf(value, form.kinds)
	case "since":
		f.Since, err = events.ParseTime(value)
	case "until":
		f.Until, err = events.ParseTime(value)
	case "order":
		value, err = oneOf(value, []string{"oldest", "newest"})
		f.Newest = value == "newest"
	case "details":
		value, err = oneOf(value, []string{"true", "false"})
		f.Details = value == "true"
	case "limit":
		if f.Limit, err = strconv.Atoi(value); err != nil || f.Limit < 1 || f.Limit > listing.MaxLimit {
			err = fmt.Errorf("must be from 1 to %d", listing.MaxLimit)
		}
	}
	return err
}

func oneOf(value string, choices []string) (string, error) {
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, value) }); i >= 0 {
		return choices[i], nil
	}
	return "", fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
}
