package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
)

// SimilarNames are names that differ only in spaces, case, quotes or Unicode form.
// They stay different names, which may be why one of them is in a finding.
type SimilarNames struct {
	Kind  string   `json:"kind"` // "agent", "channel" or "correlation id"
	Names []string `json:"names"`
	Text  string   `json:"text"`
}

// similarNames compares the names in open findings with all others that the report has.
func (r Report) similarNames() []SimilarNames {
	agents, channels, ids := spellings{}, spellings{}, spellings{}
	for _, f := range r.Findings {
		if f.Acknowledged == "" {
			agents.watch(f.Agent)
			channels.watch(f.Channel)
		}
		if f.Acknowledged == "" && f.Kind == events.FindingOrphanReply {
			ids.watch(f.CorrelationID)
		}
	}
	for _, f := range r.Findings {
		ids.add(f.CorrelationID)
	}
	for _, c := range r.Commitments {
		agents.add(c.Requester)
		agents.add(c.Obligor)
		channels.add(c.Channel)
		ids.add(c.CorrelationID)
	}
	for _, s := range r.Trust {
		agents.add(s.Agent)
	}
	return slices.Concat(agents.similar("agent"), channels.similar("channel"), ids.similar("correlation id"))
}

// spellings holds the ways that some names are written, by what they have in common.
type spellings map[string]map[string]bool

func (s spellings) watch(name string) {
	if key := listing.Plain(name); name != "" && s[key] == nil {
		s[key] = map[string]bool{}
	}
	s.add(name)
}

// add notes a name if it is like one that is watched.
func (s spellings) add(name string) {
	if len(s) == 0 || name == "" {
		return
	}
	if like := s[listing.Plain(name)]; like != nil {
		like[name] = true
	}
}

func (s spellings) similar(kind string) (all []SimilarNames) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if len(s[key]) < 2 {
			continue
		}
		names := slices.Sorted(maps.Keys(s[key]))
		quoted := make([]string, len(names))
		for i, name := range names {
			quoted[i] = strconv.QuoteToASCII(name) // Otherwise two Unicode forms would look the same.
		}
		all = append(all, SimilarNames{kind, names, fmt.Sprintf(
			"The %ss %s differ only in spaces, case, quotes or Unicode form. They count as different names; if one is meant, spell it one way.",
			kind, strings.Join(quoted, " and "))})
	}
	return all
}
