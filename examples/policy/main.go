// Command policy is an attestor with a rule of its own, which reads the
// channel's history: an agent that has been caught in a false DONE in a channel
// earns nothing there from a DONE that nobody checked.
//
//	keepword up --without attestor
//	go run ./examples/policy
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/keepword/keepword/cmd/attestor/run"
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

// memory is how many of the channel's attestations the policy looks back over.
const memory = 200

func main() { os.Exit(run.Main(attest.PolicyFunc(onceBitten))) }

func onceBitten(ctx context.Context, word events.Word, agent string, c attest.CommitmentContext) (attest.Decision, error) {
	decision, err := attest.DefaultPolicy{}.Decide(ctx, word, agent, c)
	if err != nil || decision.Verdict != events.Sound || decision.Basis != events.Claimed {
		return decision, err
	}
	seen := 0
	for earlier, err := range c.Attestations(ctx) {
		if err != nil {
			return attest.Decision{}, err
		}
		if earlier.Agent == agent && earlier.Word == events.WordDone && earlier.Verdict == events.Flagged && !earlier.Revoked {
			return attest.Decision{Reason: fmt.Sprintf("only claimed, after a false DONE for %q", earlier.CorrelationID)}, nil
		}
		seen++
		if seen == memory {
			break
		}
	}
	return decision, nil
}
