package mirror

import (
	"fmt"
	"math"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// An agentDocuments is one agent's complete documents, sorted byRank. So its first
// summary is the current one. Segments may overlap.
type agentDocuments struct {
	segments, summaries []format.Document
}

func (h agentDocuments) with(d format.Document) agentDocuments {
	if d.Kind == format.KindSegment {
		h.segments = append(h.segments, d)
	} else {
		h.summaries = append(h.summaries, d)
	}
	return h
}

func (h agentDocuments) outranks(name format.Name) bool {
	rivals := h.segments
	if name.Kind == format.KindSummary {
		rivals = h.summaries
	}
	for i := range rivals {
		if rivals[i].Outranks(name) {
			return true
		}
	}
	return false
}

// A storedPrefix is the run of segments that starts at index 0 and has no gap.
type storedPrefix struct {
	head format.Head
	// tail is the index at which the run's last segment starts.
	tail int
	// resumes is the index at which segments resume after the gap, if any.
	resumes int
}

func (h agentDocuments) storedPrefix() storedPrefix {
	r := storedPrefix{head: format.HeadOf(nil), resumes: math.MaxInt}
	for _, d := range h.segments {
		if d.First > r.head.Entries {
			r.resumes = d.First
			break
		}
		if d.End > r.head.Entries {
			r.head, r.tail = d.Head, d.First
		}
	}
	return r
}

// chain joins the segments into a verified chain. With an error, it returns the
// prefix that is beyond doubt.
func (h agentDocuments) chain(agent string) ([]refusal.Record, error) {
	var chain []refusal.Record
	for _, d := range h.segments {
		if d.First > len(chain) {
			return chain, fmt.Errorf("the segment with entries %d to %d of %q is %w", len(chain)+1, d.First, agent, ErrMissing)
		}
		if fork := forkAt(agent, chain, d.Base); fork != nil {
			return chain[:fork.Index], fork
		}
		records, err := d.Records()
		if err != nil {
			return chain, err
		}
		if fork := findFork(agent, d.First, records, chain[d.First:]); fork != nil {
			return chain[:fork.Index], fork
		}
		chain = append(chain, records[min(len(records), len(chain)-d.First):]...)
	}
	return chain, nil
}

// forkAt checks a head that is no longer than the chain.
func forkAt(agent string, chain []refusal.Record, stored format.Head) *ForkError {
	other := format.HeadOf(chain[:stored.Entries])
	if stored.Entries == 0 || other == stored {
		return nil
	}
	return &ForkError{agent, stored.Entries - 1, stored.Hash, other.Hash}
}

// checkAnchor checks that a chain passes through a head that source vouches for.
func checkAnchor(agent string, chain []refusal.Record, anchor format.Head, source string) error {
	if anchor.Entries > len(chain) {
		return fmt.Errorf("the ledger of %q: %w: %s vouches for %d entries, and %d are stored",
			agent, ErrCutOff, source, anchor.Entries, len(chain))
	}
	if fork := forkAt(agent, chain, anchor); fork != nil {
		return fmt.Errorf("%s is of another chain: %w", source, fork)
	}
	return nil
}
