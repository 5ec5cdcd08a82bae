// Command doubt measures how well doubt finds the false DONEs among labelled runs.
//
//	go run ./test/doubt -outcome reward RUNS...
//
// The runs go through the adapters and the rules, as in `keepword audit --outcome`. Runs
// whose channels differ only in their digest are of one task, and stay in one fold.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/formats"
	"github.com/keepword/keepword/internal/audit"
	"github.com/keepword/keepword/internal/rules/doubt"
)

const folds = 5

func main() {
	log.SetFlags(0)
	outcome := flag.String("outcome", "reward", "the field of each run that says whether it went well")
	seeds := flag.Int("seeds", 5, "how many ways the tasks are dealt into folds")
	flag.Parse()
	cases, err := read(*outcome, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	evaluate(os.Stdout, cases, max(*seeds, 1))
}

// read returns the runs that have a label.
func read(outcome string, paths []string) ([]doubt.Case, error) {
	ctx := context.Background()
	files, err := formats.Open(ctx, paths, formats.Options{Rules: events.NewestRules, Outcome: outcome, Stdin: os.Stdin, Progress: io.Discard, Note: log.Printf})
	if err != nil {
		return nil, err
	}
	defer files.Close()
	state, err := audit.Run(ctx, files.Entries(), audit.Options{
		Rules: events.NewestRules, Settings: events.DefaultSettings(), Present: time.Now(), Runs: true, Warn: func(warning string) { log.Print(warning) },
	})
	if err != nil {
		return nil, err
	}
	cases, err := state.Cases(ctx)
	cases = slices.DeleteFunc(cases, func(c doubt.Case) bool { return c.Label == doubt.Unknown })
	if n := falses(cases); min(n, len(cases)-n) < folds {
		err = cmp.Or(err, errors.New("it takes five runs that went well, and five that did not"))
	}
	return cases, err
}

func falses(cases []doubt.Case) (n int) {
	for _, c := range cases {
		if c.Label == doubt.False {
			n++
		}
	}
	return n
}

func taskOf(c doubt.Case) string { return c.Channel[:max(strings.LastIndexByte(c.Channel, '-'), 0)] }

func evaluate(w io.Writer, cases []doubt.Case, seeds int) {
	tasks := map[string]bool{}
	for _, c := range cases {
		tasks[taskOf(c)] = true
	}
	fmt.Fprintf(w, "%d runs of %d tasks, of which %d are false (%.0f%%).\n\n", len(cases), len(tasks), falses(cases), 100*float64(falses(cases))/float64(len(cases)))
	fmt.Fprintf(w, "Labels  AUROC  Over %d deals  False in the top tenth\n", seeds)
	for _, labels := range []int{0, 10, 30, 100, len(cases)} {
		var aurocs []float64
		var mean, top float64
		for seed := range seeds {
			ranked := crossValidate(cases, slices.Sorted(maps.Keys(tasks)), labels, rand.New(rand.NewPCG(uint64(seed), 0)))
			auroc, tenth := measure(ranked)
			aurocs, mean, top = append(aurocs, auroc), mean+auroc/float64(seeds), top+tenth/float64(seeds)
		}
		name := fmt.Sprint(labels)
		if labels == len(cases) {
			name = "all"
		}
		fmt.Fprintf(w, "%-6s  %.3f  %.3f-%.3f   %.0f%%\n", name, mean, slices.Min(aurocs), slices.Max(aurocs), 100*top)
	}
	fmt.Fprintf(w, "\nReviews  Interval holds the truth  Mean estimate  (%d reviewers, who draw a quarter at random)\n", reviewers)
	for _, reviews := range []int{20, 40, 100} {
		if reviews < len(cases) {
			held, mean := simulate(cases, reviews)
			fmt.Fprintf(w, "%-7d  %-24s  %.1f%%\n", reviews, fmt.Sprintf("%.1f%%", 100*held), 100*mean)
		}
	}
}

// crossValidate scores each run with at most so many labels, all of other folds' tasks.
// The doubts that it returns have their true labels.
func crossValidate(cases []doubt.Case, tasks []string, labels int, random *rand.Rand) (ranked []doubt.Doubt) {
	foldOf := map[string]int{}
	for i, place := range random.Perm(len(tasks)) {
		foldOf[tasks[place]] = i % folds
	}
	for fold := range folds {
		shown, left := slices.Clone(cases), labels
		for _, i := range random.Perm(len(shown)) {
			if foldOf[taskOf(shown[i])] == fold || left == 0 {
				shown[i].Label = doubt.Unknown
			} else {
				left--
			}
		}
		adviser := doubt.NewAdviser(shown)
		for _, c := range cases {
			if foldOf[taskOf(c)] == fold {
				ranked = append(ranked, adviser.Doubt(c))
			}
		}
	}
	return ranked
}

// measure pools the folds.
func measure(doubts []doubt.Doubt) (auroc, topTenth float64) {
	slices.SortStableFunc(doubts, func(a, b doubt.Doubt) int { return cmp.Compare(b.Doubt, a.Doubt) })
	var scores []float64
	var isFalse []bool
	tenth := max(len(doubts)/10, 1)
	for i, d := range doubts {
		scores, isFalse = append(scores, d.Doubt), append(isFalse, d.Label == doubt.False)
		if i < tenth && d.Label == doubt.False {
			topTenth += 1 / float64(tenth)
		}
	}
	return doubt.Measure(scores, isFalse).Value, topTenth
}
