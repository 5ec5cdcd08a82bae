package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

const reviewers = 1000

// simulate has reviewers who are never wrong go through the queue, as `keepword review` gives
// it with no labels, for one agent that did every run. It returns how often the interval that
// trust then shows holds the true rate, and the mean of the estimates.
func simulate(cases []doubt.Case, reviews int) (held, mean float64) {
	unknown := slices.Clone(cases)
	for i := range unknown {
		unknown[i].Label, unknown[i].Asked = doubt.Unknown, true
	}
	ranked := doubt.NewAdviser(unknown).Rank(unknown)
	isFalse := map[uint64]bool{}
	for _, c := range cases {
		isFalse[c.Commitment] = c.Label == doubt.False
	}
	truth := float64(falses(cases)) / float64(len(cases))

	random, now := rand.New(rand.NewPCG(1, uint64(reviews))), time.Now()
	for range reviewers {
		tx, queue := state.New(nil), slices.Clone(ranked)
		a := events.Attestation{Agent: "agent", Word: events.WordDone, Verdict: events.Sound, Basis: events.Claimed, Time: now, HalfLife: events.Duration(time.Hour)}
		for _, d := range queue {
			a.ID, a.Commitment = d.Commitment, d.Commitment
			trust.Add(tx, a)
		}
		for n := range reviews {
			i := 0
			a.Drawn = n%4 == 1
			if a.Drawn {
				i = random.IntN(len(queue))
			}
			a.ID, a.Commitment, a.Word, a.Basis, a.Verdict = 1<<40+uint64(n), queue[i].Commitment, events.WordReview, events.Reviewed, events.Endorsed
			if isFalse[a.Commitment] {
				a.Verdict = events.Challenged
			}
			trust.Add(tx, a)
			queue = slices.Delete(queue, i, i+1)
		}
		e := trust.RecordOf(tx, a.Agent, "", now).FalseRate
		mean += e.Rate / reviewers
		if e.Low <= truth && truth <= e.High {
			held += 1.0 / reviewers
		}
	}
	return held, mean
}
