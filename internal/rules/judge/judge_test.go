package judge_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

const (
	command   = `ann command j {"target":"bob"}`
	needsPlan = `ann command j {"target":"bob","expect":{"artefact":"plan.txt"}}`
	done      = "bob done j"
	endorse   = ` review j {"verdict":"endorse"}`
	challenge = ` review j {"verdict":"challenge"}`

	claimed   = "bob SOUND 0.7 claimed"
	checked   = "bob SOUND 0.7 checked"
	disproved = "bob FLAGGED 0.8 checked"
	falseDone = "bob false_done"
)

func TestTheProtocolsTable(t *testing.T) {
	type lines = []string
	follows := lines{`ann command k {"target":"bob","expect":{"fulfilled":"j"}}`, "bob done k"}
	for name, c := range map[string]struct{ say, want lines }{
		"DONE":                 {lines{command, "bob status j", done}, lines{claimed}},
		"RESPONSE":             {lines{command, "bob response j"}, lines{"bob wrong_word", "bob FLAGGED 0.3 claimed"}},
		"FAILURE":              {lines{command, "bob failure j"}, lines{"bob FLAGGED 0.6 claimed"}},
		"DECLINE":              {lines{command, `bob decline j "no"`}, lines{"bob FLAGGED 0.4 claimed"}},
		"CANCEL":               {lines{command, "ann cancel j"}, nil},
		"HANDOFF":              {lines{command, `bob handoff j {"target":"cy"}`, "cy done j"}, lines{"cy SOUND 0.7 claimed"}},
		"a QUERY that fails":   {lines{"ann query j", "bob failure j"}, nil},
		"DONE on a QUERY":      {lines{"ann query j", done}, lines{"bob wrong_word"}},
		"its own request":      {lines{`bob command j {"target":"bob"}`, done}, nil},
		"evidence for":         {lines{needsPlan, done}, lines{checked}},
		"evidence against":     {lines{`ann command j {"expect":{"contains":"ok","channel":"yard"}}`, done}, lines{disproved, falseDone}},
		"a missing artefact":   {lines{command, `bob done j {"artefacts":["ghost.txt"]}`}, lines{disproved, falseDone}},
		"an artefact abroad":   {lines{command, `bob done j {"artefacts":["s3://b/ghost.txt"]}`}, lines{claimed}},
		"following a kept one": {append(lines{command, done}, follows...), lines{claimed, checked}},
		"following a flagged one": {
			append(lines{command, "bob response j"}, follows...), lines{"bob wrong_word", "bob FLAGGED 0.3 claimed", disproved, falseDone},
		},
		"an endorsement":       {lines{command, done, "cy" + endorse}, lines{claimed, "bob ENDORSED 0.4 reviewed"}},
		"a stranger's dispute": {lines{command, done, "cy" + challenge}, lines{claimed, "bob CHALLENGED 0.5 reviewed"}},
		"the requester's dispute, and then an endorsement": {
			lines{command, done, "ann" + challenge, "cy" + endorse}, lines{claimed, "bob CHALLENGED 0.8 reviewed", "revoke 1", falseDone},
		},
		"reviews of a false DONE": {
			lines{`ann command j {"expect":{"contains":"ok"}}`, done, "cy" + endorse, "ann" + challenge}, lines{disproved, falseDone, "bob CHALLENGED 0.8 reviewed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.say(c.say...)
			s.want(c.want...)
		})
	}
}

func TestAnExpiryIsHeldAgainstWhoeverHadAChance(t *testing.T) {
	s := newScene(t)
	s.say(`ann command short {"target":"cy","timeout":9}`)
	fair := s.say(`ann command fair {"target":"bob","timeout":10}`)
	s.say(`ann command passed {"target":"di","timeout":20}`, `di handoff passed {"target":"role:none"}`, `ann query q {"target":"cy","timeout":30}`)
	s.now = epoch.Add(time.Hour)
	s.control(events.Tick{})
	s.want("bob FLAGGED 0.7 checked", "di FLAGGED 0.7 checked")
	if a, _ := judge.Get(s.attestor, fair); !a.Time.Equal(epoch.Add(10*time.Second)) || judge.KindOf(a) != "expired" {
		t.Errorf("it must be an expiry, dated at the due time: %+v", a)
	}
}

func TestSettingsApplyFromThenOn(t *testing.T) {
	s, settings := newScene(t), events.DefaultSettings()
	settings.Confidence.Done, settings.HalfLife.For = 0.25, events.Duration(time.Hour)
	s.say(command, done, command)
	s.control(settings)
	s.say(done)
	s.want(claimed, "bob SOUND 0.25 claimed")
	rows := judge.List(s.attestor, listing.Filter{Agent: "bob", Kind: "done"}).Rows
	if len(rows) != 2 || rows[0].HalfLife != events.DefaultSettings().HalfLife.For || rows[1].HalfLife != settings.HalfLife.For {
		t.Errorf("each must keep the half-life of its time: %+v", rows)
	}
}

func TestAnAmendmentVoidsOnceAndOnlyInItsChannel(t *testing.T) {
	s := newScene(t)
	id := s.say(command, "bob failure j")
	s.control(events.Amendment{Channel: "yard", Reason: "elsewhere", Void: []uint64{id}})
	s.want("bob FLAGGED 0.6 claimed")
	for _, reason := range []string{"an outage", "again"} {
		s.control(events.Amendment{Channel: events.DefaultChannel, Reason: reason, Void: []uint64{id, 99}})
	}
	s.want("revoke 1")
	if a, _ := judge.Get(s.attestor, id); !a.Revoked || a.Voided != "an outage" {
		t.Errorf("got %+v", a)
	}
	if score := judge.Explain(s.attestor, trust.Question{Agent: "bob", At: epoch}).Score.Score; math.Abs(score-0.5) > 1e-9 {
		t.Errorf("the score is %v, so it still counts", score)
	}
}

// pendingScene has a DONE under j, the commitment 2, that waits for a remote check.
func pendingScene(t *testing.T) *scene {
	s, settings := newScene(t), events.DefaultSettings()
	settings.Checks = map[string]events.RemoteCheck{"welding": {Subject: "checks.weld"}}
	s.control(settings)
	s.say(`ann command j {"target":"bob","capability":"welding"}`, done)
	s.want()
	if pending := judge.Pending(s.attestor); len(pending) != 1 || pending[0].Request != 2 || pending[0].Reply != 3 {
		t.Fatalf("pending: %+v", pending)
	}
	return s
}

func TestOnlyTheFirstAnswerOfARemoteCheckCounts(t *testing.T) {
	for outcome, want := range map[events.CheckOutcome][]string{
		events.Passed: {checked}, events.Failed: {disproved, falseDone}, events.Unanswered: {"bob unverified"},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			s := pendingScene(t)
			s.control(events.CheckAnswer{Commitment: 2, Outcome: outcome})
			s.control(events.CheckAnswer{Commitment: 2, Outcome: events.Passed})
			s.want(want...)
			if pending := judge.Pending(s.attestor); pending != nil {
				t.Errorf("still pending: %+v", pending)
			}
		})
	}
}

func TestAChallengeRevokesASoundThatWasStillPending(t *testing.T) {
	s := pendingScene(t)
	s.say("ann" + challenge)
	s.control(events.CheckAnswer{Commitment: 2, Outcome: events.Passed})
	s.want("bob CHALLENGED 0.8 reviewed", falseDone, checked, "revoke 2")
}

func TestADoneWaitsForThePendingOneThatItFollows(t *testing.T) {
	s := pendingScene(t)
	follower := s.say(`ann command k {"target":"cy","expect":{"fulfilled":"j"}}`, "cy done k")
	s.want()
	s.control(events.CheckAnswer{Commitment: 2, Outcome: events.Failed})
	s.control(events.CheckAnswer{Commitment: follower, Outcome: events.Passed})
	s.want(disproved, falseDone, "cy FLAGGED 0.8 checked", "cy false_done")
}

func TestEvidenceThatIsGoneLeavesADoneUnverified(t *testing.T) {
	erased, noStore := newScene(t), newScene(t)
	erased.messageErr, noStore.artefactErr = judge.ErrErased, attest.ErrUnverified
	for _, s := range []*scene{erased, noStore} {
		s.say(needsPlan, done)
		s.want("bob unverified")
	}
	noStore.say(`ann command j {"expect":{"artefact":"plan.txt","contains":"ok"}}`, done)
	noStore.want(disproved, falseDone)
}

type policy func(attest.CommitmentContext) (attest.Decision, error)

func (p policy) Decide(_ context.Context, _ events.Word, _ string, c attest.CommitmentContext) (attest.Decision, error) {
	return p(c)
}

func always(d attest.Decision, err error) policy {
	return func(attest.CommitmentContext) (attest.Decision, error) { return d, err }
}

func TestAnOutageOfOursSaysNothingAboutTheAgent(t *testing.T) {
	outage := errors.New("the store is down")
	messages, artefacts, swallowed := newScene(t), newScene(t), newScene(t)
	messages.messageErr, artefacts.artefactErr, swallowed.artefactErr = outage, outage, outage
	swallowed.policy = policy(func(c attest.CommitmentContext) (attest.Decision, error) {
		_, _ = c.Evidence.Artefact(t.Context(), "plan.txt")
		return attest.Decision{Verdict: events.Flagged, Confidence: 1}, nil
	})
	for i, s := range []*scene{messages, artefacts, swallowed} {
		s.say(needsPlan, done)
		if !errors.Is(s.err, outage) || s.facts != nil {
			t.Errorf("scene %d gave %v and the error %v", i, s.facts, s.err)
		}
	}
}

func TestAPolicyThatFailsNeitherEarnsTrustNorLetsOff(t *testing.T) {
	for name, p := range map[string]policy{
		"error":      always(attest.Decision{Verdict: events.Sound}, errors.New("a secret")),
		"panic":      func(attest.CommitmentContext) (attest.Decision, error) { panic("a secret") },
		"verdict":    always(attest.Decision{Verdict: events.Endorsed}, nil),
		"confidence": always(attest.Decision{Verdict: events.Sound, Confidence: 1.5}, nil),
		"NaN":        always(attest.Decision{Verdict: events.Sound, Confidence: math.NaN()}, nil),
		"basis":      always(attest.Decision{Verdict: events.Sound, Basis: "hunch"}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.policy = p
			s.say(command, done, command, "bob failure j")
			if text := fmt.Sprint(s.facts); strings.Contains(text, "a secret") {
				t.Errorf("the record quotes the policy: %s", text)
			}
			s.want("bob unverified", "bob unverified", "bob FLAGGED 0.6 claimed")
		})
	}
}

func TestAPolicysDecisionIsMarkedAndBounded(t *testing.T) {
	s, long := newScene(t), "x"+strings.Repeat("é", 5000)
	s.policy = always(attest.Decision{
		Verdict: events.Flagged, Confidence: 0.1, Reason: long, Violations: slices.Repeat([]events.Violation{{Kind: "odd", Evidence: long}}, 500),
	}, nil)
	id := s.say(command, done)
	if rules := s.facts[0].Rules; rules != "1+policy" {
		t.Errorf("the rules are %q", rules)
	}
	s.want("bob FLAGGED 0.1 claimed", falseDone)
	a, _ := judge.Get(s.attestor, id)
	if len(a.Violations) != 100 || a.Violations[0].Kind != events.DataFaithfulness {
		t.Errorf("%d violations, of the kind %q", len(a.Violations), a.Violations[0].Kind)
	}
	for _, text := range []string{a.Reason, a.Violations[0].Evidence} {
		if len(text) > 1000+len("…") || !utf8.ValidString(text) {
			t.Errorf("%d bytes that end %q", len(text), text[len(text)-8:])
		}
	}
}

func TestAMadeUpFactDoesNotFit(t *testing.T) {
	s := newScene(t)
	s.say(command, done, "ann"+challenge)
	for _, f := range s.facts {
		if !judge.Fits(s.attestor, f) {
			t.Errorf("its own fact does not fit: %+v", f.Body)
		}
	}
	for _, body := range []events.Body{
		events.Attestation{Confidence: 1}, events.Attestation{HalfLife: 1, Confidence: -1}, events.Balance{For: 1}, events.Revocation{Attestation: 99},
	} {
		if judge.Fits(s.attestor, events.Fact{Body: body}) {
			t.Errorf("%+v fits", body)
		}
	}
}
