package attest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/keepword/keepword/events"
)

// This file has the checks of what was done between a request and its DONE.

func checkCalled(ctx context.Context, _ string, c CommitmentContext) (violations []events.Violation, _ error) {
	work, ok := c.Evidence.(WorkEvidence)
	for _, tool := range slices.Compact(slices.Sorted(slices.Values(c.Request.Expect.Called.List()))) {
		call, err := NotCalled, ErrUnverified
		if ok {
			call, err = work.LastCall(ctx, tool)
		}
		switch description := fmt.Sprintf("tool %.256q must have been called with success", tool); {
		case err != nil:
			return violations, fmt.Errorf("tool %.256q: %w", tool, err)
		case call == NotCalled:
			violations = append(violations, inconsistent(description, "no STATUS reported a call")...)
		case call == CallFailed:
			violations = append(violations, inconsistent(description, "its newest call failed")...)
		}
		if len(violations) == maxViolations {
			break
		}
	}
	return violations, nil
}

func checkCreates(ctx context.Context, _ string, c CommitmentContext) ([]events.Violation, error) {
	name := c.Request.Expect.Creates
	if name == "" {
		return nil, nil
	}
	fault, err := "", ErrUnverified
	if work, ok := c.Evidence.(WorkEvidence); ok {
		fault, err = faultInCreating(ctx, work, name)
	}
	if err != nil {
		return nil, fmt.Errorf("artefact %.256q: %w", name, err)
	}
	if fault != "" {
		return unfaithful(fmt.Sprintf("artefact %.256q must have been created", name), fault), nil
	}
	return nil, nil
}

// faultInCreating says why an artefact does not count as made for the request.
func faultInCreating(ctx context.Context, work WorkEvidence, name string) (string, error) {
	empty := sha256.Sum256(nil)
	switch digest, err := work.Artefact(ctx, name); {
	case err != nil:
		return "", err
	case digest == "":
		return "the store had no such name", nil
	case digest == hex.EncodeToString(empty[:]):
		return "it is empty", nil
	}
	if old, err := work.Predates(ctx, name); err != nil || !old {
		return "", err
	}
	return "it was stored before the request", nil
}
