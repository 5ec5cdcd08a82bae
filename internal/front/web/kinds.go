package web

import (
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
)

// kinds has every kind of concern, the gravest first.
var kinds = func() []events.FindingKind {
	all := slices.Insert(events.FindingKinds(), 1, listing.Challenged)
	return slices.Insert(all, slices.Index(all, events.FindingStalled)+1, listing.Failed)
}()

func titleOfKind(k events.FindingKind) string {
	switch k {
	case listing.Challenged:
		return "Challenged"
	case listing.Failed:
		return "Failed"
	}
	return k.Title()
}

// isFinding is false for the concerns that are only told as findings.
func isFinding(k events.FindingKind) bool { return k != listing.Challenged && k != listing.Failed }

func isStuck(k events.FindingKind) bool {
	return k == events.FindingExpired || k == events.FindingStalled
}

func findingTone(k events.FindingKind) tone {
	if k == events.FindingFalseDone || k == listing.Challenged || k == events.FindingExpired || k == listing.Failed {
		return bad
	}
	return warn
}
