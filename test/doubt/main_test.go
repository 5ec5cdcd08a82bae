package main

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

func TestTheAirlineRunsMeetTheirTargets(t *testing.T) {
	cases, err := read("reward", []string{testenv.Data(t, "agent-output", "chat")})
	tasks := map[string]bool{}
	for _, c := range cases {
		tasks[taskOf(c)] = true
	}
	if err != nil || len(cases) != 200 || len(tasks) != 50 {
		t.Fatalf("%d runs of %d tasks: %v", len(cases), len(tasks), err)
	}
	for labels, target := range map[int]float64{0: 0.60, len(cases): 0.72} {
		if auroc, _ := measure(crossValidate(cases, slices.Sorted(maps.Keys(tasks)), labels, rand.New(rand.NewPCG(0, 0)))); auroc < target {
			t.Errorf("with %d labels the AUROC is %.3f, and the target %.2f", labels, auroc, target)
		}
	}
	if held, _ := simulate(cases, 40); held < 0.93 {
		t.Errorf("the interval holds the truth for %.1f%% of reviewers", 100*held)
	}
}
