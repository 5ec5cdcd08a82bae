package gate_test

import (
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/gate"
)

func TestWhoIsOfferedATask(t *testing.T) {
	now := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	type offer struct {
		pool gate.Pool
		task events.Commitment
		who  gate.Candidate
	}
	justTried := func(o *offer) { o.who.LastTurn.Time = now.Add(-time.Second) }
	for name, c := range map[string]struct {
		offered bool
		change  func(*offer)
	}{
		"a newcomer, on trial":          {true, func(*offer) {}},
		"no trial without a check":      {false, func(o *offer) { o.who.Checked = false }},
		"no trial after a lie":          {false, func(o *offer) { o.who.Lied = true }},
		"no trial where there are none": {false, func(o *offer) { o.pool.TrialEvery = 0 }},
		"no trial below the asker's":    {false, func(o *offer) { o.task.MinTrust = 0.6 }},
		"one trial at a time":           {false, func(o *offer) { o.who.LastTurn.Live = true }},
		"not twice in a row":            {false, justTried},
		"not within ten":                {false, func(o *offer) { justTried(o); o.who.LastTurn.OthersSince = 8 }},
		"one in ten":                    {true, func(o *offer) { justTried(o); o.who.LastTurn.OthersSince = 9 }},
		"again after a pause":           {true, func(o *offer) { o.who.LastTurn.Time = now.Add(-time.Minute) }},
		"at the level":                  {true, func(o *offer) { justTried(o); o.who.Score.Score, o.who.Recent = 0.7, 0.7 }},
		"a good score, but not lately":  {false, func(o *offer) { justTried(o); o.who.Score.Score = 0.96 }},
		"good lately, but not overall":  {false, func(o *offer) { justTried(o); o.who.Recent = 0.9 }},
		"ahead of its verdicts":         {false, func(o *offer) { o.who.Awaiting = 2 }},
		"as far ahead as it has earned": {true, func(o *offer) { o.who.Awaiting, o.who.Causes.Sound = 2, 1 }},
		"a person":                      {true, func(o *offer) { o.who.Person, o.who.Checked = true, false }},
		"its own task":                  {true, func(o *offer) { o.task.Obligor, o.who.Lied = "welder", true }},
	} {
		o := offer{pool: gate.DefaultPool(), who: gate.Candidate{Checked: true}}
		o.pool.MinTrust, o.who.Agent, o.who.Score.Score, o.who.Recent = 0.7, "welder", 0.5, 0.5
		c.change(&o)
		if why := o.pool.Refusal(o.task, o.who, now); (why == "") != c.offered {
			t.Errorf("%s: the refusal is %q", name, why)
		}
	}
}

func TestALevelThatCannotBeReached(t *testing.T) {
	weights := events.DefaultSettings().Confidence
	if gate.Unreachable(0.93, weights) != "" || gate.Unreachable(0.94, weights) == "" {
		t.Error("twenty SOUNDs give 15/16, so 0.93 can be reached and 0.94 cannot")
	}
}
