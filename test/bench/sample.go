package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A sample is one figure from each run.
type sample []float64

// A side takes one measurement.
type side func() (float64, error)

// inTurn measures each side once, and does so again for every run, so that a
// machine which drifts is the same for all of them.
func (b *bench) inTurn(sides ...side) ([]sample, error) {
	samples := make([]sample, len(sides))
	for range b.runs {
		for i, measure := range sides {
			figure, err := measure()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], figure)
		}
	}
	return samples, nil
}

// quantile returns the least figure that a share of the sample does not exceed.
func (s sample) quantile(share float64) float64 {
	return slices.Sorted(slices.Values(s))[max(int(math.Ceil(share*float64(len(s))))-1, 0)]
}

func (s sample) median() float64 { return s.quantile(0.5) }

// over divides each run's figure by the other sample's from the same run.
func (s sample) over(other sample) sample {
	ratios := make(sample, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios
}

func (s sample) String() string {
	if len(s) == 1 {
		return figure(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", figure(s.median()), figure(slices.Min(s)), figure(slices.Max(s)))
}

// figure writes a number to three digits, which is more than any run repeats.
func figure(x float64) string {
	if x < 1000 {
		return fmt.Sprintf("%.3g", x)
	}
	unit := math.Pow(10, math.Floor(math.Log10(x))-2)
	return fmt.Sprintf("%.0f", math.Round(x/unit)*unit)
}

// A target is a bound on a sample's median, and perhaps a stricter one to aim for.
type target struct {
	sign      float64 // 1 if more is better, -1 if less is.
	must, aim float64
}

func atLeast(must, aim float64) target { return target{1, must, aim} }
func atMost(must, aim float64) target  { return target{-1, must, aim} }

// noAim is the aim of a target that has only a bound.
const noAim = 0

func (t target) judge(s sample) string {
	holds := func(bound float64) bool { return t.sign*(s.median()-bound) >= 0 }
	bound := "at least " + figure(t.must)
	if t.sign < 0 {
		bound = "at most " + figure(t.must)
	}
	switch {
	case !holds(t.must):
		return "MISSED: " + bound
	case t.aim == noAim:
		return "met: " + bound
	case holds(t.aim):
		return "met: " + bound + ", and the aim of " + figure(t.aim)
	}
	return "met: " + bound + ", but not the aim of " + figure(t.aim)
}

func (b *bench) row(label string, s sample) { fmt.Fprintf(b.out, "  %-58s %s\n", label, s) }

func (b *bench) judged(label string, s sample, t target) {
	if b.scale < 1 {
		b.row(label, s)
		return
	}
	fmt.Fprintf(b.out, "  %-58s %-26s %s\n", label, s, t.judge(s))
}

// pair prints two sides, and the first as a multiple of the second.
func (b *bench) pair(ours, theirs string, samples []sample, t target) {
	b.row(ours, samples[0])
	b.row(theirs, samples[1])
	b.judged("  ratio", samples[0].over(samples[1]), t)
}

// seconds returns how long work takes.
func seconds(work func() error) (float64, error) {
	began := time.Now()
	err := work()
	return time.Since(began).Seconds(), err
}

// rate returns how many a second work does, given that it does n.
func rate(n int, work func() error) (float64, error) {
	took, err := seconds(work)
	return float64(n) / took, err
}
