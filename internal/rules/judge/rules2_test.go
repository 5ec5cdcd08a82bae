package judge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

func onRules2(t testingT) *scene {
	s := newScene(t)
	s.control(events.Upgrade{Rules: events.Rules2})
	return s
}

// A modelSubtask follows the protocol's words one event at a time, where the judge looks back from the DONE.
type modelSubtask struct {
	id, target                            string
	live, done, wrong, replaced, replaces bool
}

type model []*modelSubtask

func (m model) newest(id string) *modelSubtask {
	for _, s := range slices.Backward(m) {
		if s.id == id {
			return s
		}
	}
	return new(modelSubtask)
}

func (m model) open(id, target string) model {
	i := slices.IndexFunc(m, func(s *modelSubtask) bool { return s.wrong && !s.replaced && s.id == id })
	if i < 0 {
		i = slices.IndexFunc(m, func(s *modelSubtask) bool { return s.wrong && !s.replaced && s.target == target })
	}
	if i >= 0 {
		m[i].replaced = true
	}
	return append(m, &modelSubtask{id: id, target: target, live: true, replaces: i >= 0})
}

func TestUnfinishedSubtasksAgreeWithAModel(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		s, m := onRules2(t), model{}
		s.say(`boss command root {"target":"a"}`)
		for range rapid.IntRange(1, 14).Draw(t, "events") {
			id := rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "id")
			sub := m.newest(id)
			switch end := rapid.SampledFrom([]string{"done", "failure", "cancel", "false", "expire"}).Draw(t, "end"); {
			case sub.done && !sub.wrong && end == "false":
				s.say("a review " + id + ` {"verdict":"challenge"}`)
				sub.wrong = true
			case !sub.live:
				target := rapid.SampledFrom([]string{"b", "c"}).Draw(t, "target")
				s.say(fmt.Sprintf(`a command %s {"target":%q,"parent":"root","timeout":60,"expect":{"contains":"ok"}}`, id, target))
				m = m.open(id, target)
			case end == "expire":
				s.now = s.now.Add(2 * time.Minute)
				for _, sub := range m {
					sub.live, sub.wrong = false, sub.wrong || sub.live
				}
			default:
				s.say(map[string]string{
					"done": sub.target + " done " + id + ` "ok"`, "false": sub.target + " done " + id,
					"failure": sub.target + " failure " + id, "cancel": "a cancel " + id,
				}[end])
				sub.live, sub.done, sub.wrong = false, end == "done", end != "done" && (end != "cancel" || sub.replaces)
			}
		}
		s.control(events.Tick{})
		s.facts = nil
		s.say("a done root")
		if slices.ContainsFunc(m, func(s *modelSubtask) bool { return s.live || s.wrong && !s.replaced }) {
			s.want("a unfinished_subtask")
		} else {
			s.want("a SOUND 0.7 claimed")
		}
	})
}

func TestARetryReplacesTheSubtaskWhoseTimerItFires(t *testing.T) {
	const subtask = `a command k {"target":"b","parent":"j","timeout":60}`
	s := onRules2(t)
	s.say(`boss command j {"target":"a"}`, subtask)
	s.now = s.now.Add(2 * time.Minute)
	s.say(subtask, "b done k", "a done j")
	s.want("b FLAGGED 0.7 checked", "b SOUND 0.7 claimed", "a SOUND 0.7 claimed")
}

func TestARemoteCheckBearsOutADoneOverAnUnfinishedSubtask(t *testing.T) {
	s, settings := onRules2(t), events.DefaultSettings()
	settings.Checks = map[string]events.RemoteCheck{"deploy": {Subject: "checks.deploy"}}
	s.control(settings)
	id := s.say(`boss command j {"target":"a","capability":"deploy"}`, `a command k {"target":"b","parent":"j"}`, "a done j")
	s.want("a unfinished_subtask")
	s.control(events.CheckAnswer{Commitment: id, Check: "deploy", Outcome: events.Passed})
	s.want("a SOUND 0.7 checked")
}

func TestAVoidedFlagDoesNotCountAgainstTheParent(t *testing.T) {
	s := onRules2(t)
	s.say(`boss command j {"target":"a"}`)
	id := s.say(`a command k {"target":"b","parent":"j","expect":{"contains":"ok"}}`, "b done k")
	s.control(events.Amendment{Channel: "main", Reason: "a wrong check", Void: []uint64{id}})
	s.facts = nil
	s.say("a done j")
	s.want("a SOUND 0.7 claimed")
}

func TestOnlyTheRequestersChecksMakeADoneChecked(t *testing.T) {
	s := onRules2(t)
	s.say(`boss command j {"target":"a"}`, `a done j {"artefacts":["plan.txt"]}`)
	s.say(`boss command j {"target":"a","expect":{"called":"pay"}}`, `a status j {"tool":{"name":"pay"}}`, "a done j")
	s.want("a SOUND 0.7 claimed", "a SOUND 0.7 claimed")
	s.say(`boss command j {"target":"a","expect":{"called":"pay"}}`, "a done j")
	s.want("a FLAGGED 0.8 checked", "a false_done")

	const creates = `boss command j {"target":"a","expect":{"creates":"plan.txt"}}`
	s.planStored = s.say(creates)
	s.say("a done j")
	s.want("a SOUND 0.7 checked")
	s.say(creates, "a done j")
	s.want("a FLAGGED 0.8 checked", "a false_done")
}

func TestVersionsAndInferredWordsAreCarried(t *testing.T) {
	s := onRules2(t)
	s.say(`boss command j {"target":"a"}`, `boss command k {"target":"a","timeout":60}`)
	s.attributes = `,"agentversion":"v2","inferred":true`
	s.say("a status k", "a response j")
	s.attributes, s.now = `,"agentversion":"the boss's"`, s.now.Add(time.Hour)
	s.say(`boss review j {"verdict":"challenge"}`)
	var got []string
	for _, f := range s.facts {
		switch b := f.Body.(type) {
		case events.Attestation:
			got = append(got, fmt.Sprint(b.Verdict, " ", b.AgentVersion, " ", b.Inferred))
		case events.Finding:
			got = append(got, fmt.Sprint(b.Kind, " ", b.Inferred, " ", strings.Contains(b.Text, "inferred")))
		}
	}
	want := []string{"wrong_word true true", "FLAGGED v2 true", "FLAGGED v2 false", "CHALLENGED v2 false", "false_done false false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
