package doubt_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/doubt"
)

func prose(random *rand.Rand, words int) string {
	var text strings.Builder
	for range words {
		fmt.Fprintf(&text, "%c%c%c ", 'a'+random.IntN(26), 'a'+random.IntN(26), 'a'+random.IntN(4))
	}
	return text.String()
}

func call(name string, ok bool, arguments string) events.Message {
	return events.Message{Word: events.WordStatus, Tool: &events.ToolCall{Name: name, OK: ok, Arguments: []byte(arguments)}}
}

// ordinary returns the messages of a run with so many steps, and then the extra ones.
func ordinary(random *rand.Rand, steps int, extra ...events.Message) []events.Message {
	run := []events.Message{{Word: events.WordCommand, Content: prose(random, 100)}}
	for range steps {
		m := call("look", true, prose(random, 50))
		m.Content = prose(random, 50)
		run = append(run, m)
	}
	return append(append(run, extra...), events.Message{Word: events.WordDone, Content: prose(random, 100)})
}

func caseOf(id int, label doubt.Label, messages []events.Message) doubt.Case {
	var run doubt.Recorder
	for _, m := range messages {
		if m.Target != "" {
			run.AddOrder(m)
		} else {
			run.Add(m)
		}
	}
	return doubt.Case{Done: doubt.Done{Commitment: uint64(id), Agent: "welder", Label: label}, Run: run.Run(), Asked: label == doubt.Unknown}
}

func TestWithNoLabelsWhatDiffersFromItsPeersComesFirst(t *testing.T) {
	order := func(text string) events.Message {
		return events.Message{Word: events.WordCommand, Target: "helper", Content: text}
	}
	failed := func(arguments string) events.Message { return call("look", false, arguments) }
	for reason, extra := range map[string][]events.Message{
		"3 of its tool calls failed":        {failed("1"), failed("2"), failed("3")},
		"2 of its calls or orders repeated": {order("Find the red key now"), order("Paint"), order("find the red key"), order("Please find the red key")},
		"bytes while at work":               {{Word: events.WordStatus, Content: strings.Repeat("hm ", 3000)}},
	} {
		random := rand.New(rand.NewPCG(1, 0))
		cases := []doubt.Case{caseOf(1, doubt.Unknown, ordinary(random, 5, extra...))}
		for id := range 30 {
			cases = append(cases, caseOf(2+id, doubt.Unknown, ordinary(random, 5)))
		}
		a := doubt.NewAdviser(cases)
		if ranked := a.Rank(cases); len(ranked) != 31 || ranked[0].Commitment != 1 || !strings.Contains(ranked[0].Reasons[0], reason) || a.NoLabels != nil {
			t.Errorf("first is %+v, want %q; %s", ranked[0], reason, a.Text)
		}
		if alone := doubt.NewAdviser(cases[:2]).Doubt(cases[0]); alone.Doubt != 0.5 || !strings.Contains(alone.Reasons[0], "too few") {
			t.Errorf("with one peer: %+v", alone)
		}
	}
}

func TestItLearnsWhatEffortDoesNotShow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	run := func(tool string) []events.Message { return ordinary(random, 2+random.IntN(5), call(tool, true, "")) }
	cases := []doubt.Case{caseOf(1, doubt.Unknown, run("guess")), caseOf(2, doubt.Unknown, run("measure"))}
	for id := range 30 {
		cases = append(cases, caseOf(10+id, doubt.False, run("guess")), caseOf(100+id, doubt.True, run("measure")))
	}
	a := doubt.NewAdviser(cases)
	ranked := a.Rank(cases)
	if !a.Learned || a.WithLabels.Low < 0.85 || a.NoLabels.Value > 0.7 || ranked[0].Commitment != 1 || ranked[0].Doubt < 0.7 || ranked[1].Doubt > 0.3 ||
		!strings.Contains(ranked[0].Reasons[0], "The tools that it called") {
		t.Errorf("%s %+v", a.Text, ranked)
	}
}

// A model that had seen the labels that it is scored on would do well on any.
func TestLabelsThatMeanNothingAreNotTakenForSkill(t *testing.T) {
	fellBack, claimed := 0, 0
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var cases []doubt.Case
		for id := range 40 {
			cases = append(cases, caseOf(id, []doubt.Label{doubt.True, doubt.False}[id%2], ordinary(random, 1+random.IntN(3))))
		}
		a := doubt.NewAdviser(cases)
		if a.Learned != (a.WithLabels.Value > a.NoLabels.Value) || a.Learned == strings.Contains(a.Text, "no better than having no labels") {
			t.Errorf("seed %d: %s", seed, a.Text)
		}
		if !a.Learned {
			fellBack++
		}
		if !strings.Contains(a.Text, "not clearly better than chance") {
			claimed++
		}
	}
	if fellBack < 5 || claimed > 3 {
		t.Errorf("of 20, %d fell back, and %d claimed to be better than chance", fellBack, claimed)
	}
}

func TestAUROC(t *testing.T) {
	// Of the four pairs, three are in order and one is tied.
	if got := doubt.Measure([]float64{1, 2, 2, 3}, []bool{false, false, true, true}); math.Abs(got.Value-0.875) > 1e-9 {
		t.Errorf("got %v", got)
	}
	if got := doubt.Measure([]float64{1, 2, 3, 4}, []bool{false, false, true, true}); got.Value != 1 || got.High != 1 || got.Low > 0.5 {
		t.Errorf("four labels in order prove little, but got %v", got)
	}
}

// BenchmarkDoubt reads a run of 40 steps and 16 KB, and scores it by what 400 labels have taught.
func BenchmarkDoubt(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	var cases []doubt.Case
	for id := range 200 {
		cases = append(cases, caseOf(id, doubt.False, ordinary(random, 40, call("guess", true, ""))), caseOf(200+id, doubt.True, ordinary(random, 40)))
	}
	a, messages := doubt.NewAdviser(cases), ordinary(random, 40)
	if !a.Learned {
		b.Fatal(a.Text)
	}
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			caseOf(0, doubt.Unknown, messages)
		}
	})
	b.Run("score", func(b *testing.B) {
		c := caseOf(0, doubt.Unknown, messages)
		for b.Loop() {
			a.Doubt(c)
		}
	})
}
