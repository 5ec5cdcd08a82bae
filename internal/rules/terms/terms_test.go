package terms_test

import (
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

func TestTheVersionOnlyGoesUpAndOnlyInItsPartition(t *testing.T) {
	tx := state.New(nil)
	for _, step := range []struct{ upgrade, want events.Rules }{{0, 1}, {3, 3}, {2, 3}, {-1, 3}, {4, 4}} {
		terms.Apply(tx, 5, events.Upgrade{Rules: step.upgrade})
		if got, other := terms.Rules(tx, 5), terms.Rules(tx, 6); got != step.want || other != events.Rules1 {
			t.Errorf("after an upgrade to %d the rules are %d, want %d; in another partition they are %d", step.upgrade, got, step.want, other)
		}
	}
}

func TestSettingsHoldOnlyInTheirPartition(t *testing.T) {
	tx := state.New(nil)
	for _, stall := range []events.Duration{events.Duration(time.Hour), events.Duration(time.Second)} {
		terms.Apply(tx, 5, events.Settings{Stall: stall})
		terms.Apply(tx, 5, events.Tick{})
		if got, other := terms.Settings(tx, 5).Stall, terms.Settings(tx, 6).Stall; got != stall || other != events.Duration(10*time.Minute) {
			t.Errorf("the stall time is %s, want %s; in another partition it is %s", got, stall, other)
		}
	}
}
