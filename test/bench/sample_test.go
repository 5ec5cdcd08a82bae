package main

import "testing"

func TestARatioIsTakenWithinEachRun(t *testing.T) {
	// The medians alone would give 2.
	if got := (sample{10, 20, 90}).over(sample{10, 5, 30}).String(); got != "3 (1 to 4)" {
		t.Errorf("got %s", got)
	}
}

func TestAMissIsCalledOne(t *testing.T) {
	for _, c := range []struct {
		target target
		median float64
		want   string
	}{
		{atLeast(0.5, 0.8), 0.49, "MISSED: at least 0.5"},
		{atLeast(0.5, 0.8), 0.5, "met: at least 0.5, but not the aim of 0.8"},
		{atMost(3, 1.5), 3.1, "MISSED: at most 3"},
		{atMost(3, 1.5), 1, "met: at most 3, and the aim of 1.5"},
		{atMost(600, noAim), 599, "met: at most 600"},
	} {
		if got := c.target.judge(sample{0, c.median, 1e6}); got != c.want {
			t.Errorf("%v: got %q, want %q", c.median, got, c.want)
		}
	}
}
