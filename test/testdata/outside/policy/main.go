// This policy fails in whichever way the request's content names.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/keepword/keepword/cmd/attestor/run"
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

func main() { os.Exit(run.Main(attest.PolicyFunc(decide))) }

func decide(ctx context.Context, _ events.Word, _ string, c attest.CommitmentContext) (attest.Decision, error) {
	switch c.Request.Content {
	case "error":
		return attest.Decision{Verdict: events.Sound, Confidence: 1}, errors.New("out of order")
	case "panic":
		panic("out of order")
	case "nonsense":
		return attest.Decision{Verdict: events.Sound, Confidence: 7}, nil
	}
	earlier := 0.0
	for _, err := range c.Commitments(ctx) {
		earlier++
		if err != nil {
			return attest.Decision{}, err
		}
	}
	return attest.Decision{Verdict: events.Sound, Confidence: earlier / 10}, nil
}
