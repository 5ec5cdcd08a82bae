package commitment

import (
	"fmt"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// unmet has the concern of the newest failure or expiry of each asking, until a later one is fulfilled.
var unmet = state.NewTable[string]("unmet", asking.key)

// An asking is what a request has in common with its retries. A question about a failure does not make it good.
type asking struct {
	events.Ref
	kind      events.Word
	requester string
}

func (a asking) key() string { return state.Key(listing.RefKey(a.Ref), string(a.kind), a.requester) }

func (r *record) asking() asking { return asking{r.Ref, r.Kind, r.Requester} }

// followConcerns raises and settles the concerns that a transition bears on.
func followConcerns(tx *state.Tx, before, c *record) {
	if before.Stalled {
		how := "Its holder has sent STATUS since."
		if !c.State.Live() {
			how = fmt.Sprintf("It has since ended %s.", c.State)
		}
		listing.Settle(tx, FindingID(events.FindingStalled, c.ID), how)
	}
	if c.Opening.Run != 0 && c.State != events.StateAcknowledged {
		followRetry(tx, c)
	}
	switch c.State {
	case events.StateExpired:
		unmet.Put(tx, c.asking(), FindingID(events.FindingExpired, c.ID))
	case events.StateFailed:
		id := FindingID(listing.Failed, c.ID)
		unmet.Put(tx, c.asking(), id)
		listing.Raise(tx, events.Finding{
			ID: id, Ref: c.Ref, Kind: listing.Failed, Agent: c.Obligor, Commitment: c.ID, Time: c.Ending.Time,
			Text: fmt.Sprintf("%s could not do %s's %s %q.", c.Obligor, c.Requester, c.Kind, c.CorrelationID) + InferredNote(c.Ending.Inferred),
		})
	}
}

// followRetry lets a later request stand for an earlier one that failed or expired, unless
// it is declined or cancelled. If it goes wrong too, its own concern stands for both.
func followRetry(tx *state.Tx, retry *record) {
	earlier, ok := unmet.Get(tx, retry.asking())
	if !ok {
		return
	}
	switch retry.State {
	case events.StateOpen:
		listing.Settle(tx, earlier, "It has been asked again.")
	case events.StateFulfilled:
		listing.Settle(tx, earlier, fmt.Sprintf("It was asked again, and that ended with %s.", retry.Ending.Word))
		unmet.Delete(tx, retry.asking())
	case events.StateDeclined, events.StateCancelled:
		listing.Reopen(tx, earlier)
	}
}
