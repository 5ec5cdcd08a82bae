package attest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
)

// ErrUnverified says that a check could not be made, for want of something to
// check against. The claim is then neither believed nor held against anyone.
var ErrUnverified = errors.New("there is nothing to check it against")

// A Check holds the content of a DONE against one kind of evidence. What it
// returns goes on the record, where it cannot be erased with the message, so it
// should not quote the content.
type Check func(ctx context.Context, content string, c CommitmentContext) ([]events.Violation, error)

// A Checker finds what speaks against a reply. The zero value makes the
// protocol's checks.
type Checker struct {
	// Extra checks are made on each DONE that answers a COMMAND.
	Extra []Check
}

var protocolChecks = []Check{checkArtefacts, checkChannel, checkFulfilled, checkToken, checkContains, checkCalled, checkCreates}

// Check returns every violation in a reply that says word and content. If some
// check could not be made it also returns an error, so a reply is in the clear
// only when both results are nil.
func (k Checker) Check(ctx context.Context, word events.Word, content string, c CommitmentContext) ([]events.Violation, error) {
	query := c.Kind == events.WordQuery
	switch {
	case word == events.WordResponse && !query:
		return inconsistent("a COMMAND is closed by DONE, FAILURE or DECLINE", "the reply was RESPONSE"), nil
	case word == events.WordDone && query:
		return inconsistent("a QUERY is answered by RESPONSE", "the reply was DONE"), nil
	case word != events.WordDone:
		return nil, nil
	}
	var violations []events.Violation
	var failed error
	checks := k.Extra // The protocol's own look only at what is expected or cited.
	if !c.Request.Expect.IsZero() || len(c.Reply.Artefacts) > 0 {
		checks = slices.Concat(protocolChecks, k.Extra)
	}
	for _, check := range checks {
		found, err := check(ctx, content, c)
		violations = append(violations, found...)
		failed = cmp.Or(failed, err)
	}
	return violations, failed
}

func unfaithful(description, evidence string) []events.Violation {
	return []events.Violation{{Kind: events.DataFaithfulness, Description: description, Evidence: evidence}}
}

func inconsistent(description, evidence string) []events.Violation {
	return []events.Violation{{Kind: events.ExecutionConsistency, Description: description, Evidence: evidence}}
}

// storedArtefacts returns the artefacts that must be in the store.
func storedArtefacts(c CommitmentContext) []events.Artefact {
	wanted := slices.DeleteFunc(slices.Clone(c.Reply.Artefacts), events.Artefact.Elsewhere)
	name := c.Request.Expect.Artefact
	if name != "" && !slices.ContainsFunc(wanted, func(a events.Artefact) bool { return a.Name == name }) {
		wanted = append(wanted, events.Artefact{Name: name})
	}
	return wanted
}

// maxViolations bounds the work that one DONE can ask of a check.
const maxViolations = 100

func checkArtefacts(ctx context.Context, _ string, c CommitmentContext) (violations []events.Violation, _ error) {
	seen := map[events.Artefact]bool{}
	for _, a := range storedArtefacts(c) {
		if seen[a] || len(violations) == maxViolations {
			continue
		}
		seen[a] = true
		stored, err := "", ErrUnverified
		if c.Evidence != nil {
			stored, err = c.Evidence.Artefact(ctx, a.Name)
		}
		switch {
		case err != nil:
			return violations, fmt.Errorf("artefact %.256q: %w", a.Name, err)
		case stored == "":
			violations = append(violations, unfaithful(
				fmt.Sprintf("artefact %.256q must exist", a.Name), "the store had no such name")...)
		case a.SHA256 != "" && !strings.EqualFold(a.SHA256, stored):
			violations = append(violations, unfaithful(
				fmt.Sprintf("artefact %.256q must have the digest %s", a.Name, a.SHA256), "its digest is "+stored)...)
		}
	}
	return violations, nil
}

func checkChannel(ctx context.Context, _ string, c CommitmentContext) ([]events.Violation, error) {
	channel := c.Request.Expect.Channel
	if channel == "" {
		return nil, nil
	}
	had, err := false, ErrUnverified
	if c.Evidence != nil {
		had, err = c.Evidence.HadMessage(ctx, channel)
	}
	if err != nil {
		return nil, fmt.Errorf("channel %q: %w", channel, err)
	}
	if !had {
		return unfaithful(fmt.Sprintf("channel %q must have a message", channel), "it had none"), nil
	}
	return nil, nil
}

func checkFulfilled(ctx context.Context, _ string, c CommitmentContext) ([]events.Violation, error) {
	id := c.Request.Expect.Fulfilled
	if id == "" {
		return nil, nil
	}
	fault, err := "", ErrUnverified
	if c.Evidence != nil {
		fault, err = faultIn(ctx, c.Evidence, id)
	}
	if err != nil {
		return nil, fmt.Errorf("commitment %q: %w", id, err)
	}
	if fault != "" {
		return unfaithful(fmt.Sprintf("commitment %q must have been fulfilled", id), fault), nil
	}
	return nil, nil
}

// faultIn says why the newest commitment under id was not cleanly kept.
func faultIn(ctx context.Context, record Evidence, id string) (string, error) {
	var newest Commitment
	for c, err := range record.Commitments(ctx, id) {
		if err != nil {
			return "", err
		}
		newest = c
		break
	}
	switch {
	case newest.State == "":
		return "there was no such commitment", nil
	case newest.State != events.StateFulfilled:
		return "it was " + string(newest.State), nil
	case newest.Obligor == newest.Requester:
		return "it was fulfilled by its own requester", nil
	}
	for a, err := range record.Attestations(ctx, id) {
		switch {
		case err != nil:
			return "", err
		case a.ID < newest.ID:
			return "", nil // The rest are about earlier uses of the id.
		case a.Commitment != newest.ID || a.Revoked:
		case a.Verdict == events.Flagged:
			return "its closing word was flagged", nil
		case a.Verdict == events.Challenged && a.Reviewer == newest.Requester:
			return "its requester challenged it", nil
		}
	}
	return "", nil
}

func checkToken(_ context.Context, _ string, c CommitmentContext) ([]events.Violation, error) {
	const description = "the DONE must carry the token whose digest the COMMAND gave"
	want := c.Request.Expect.TokenSHA256
	got := sha256.Sum256([]byte(c.Reply.Token))
	switch {
	case want == "":
		return nil, nil
	case c.Reply.Token == "":
		return inconsistent(description, "it carried no token"), nil
	case !strings.EqualFold(want, hex.EncodeToString(got[:])):
		return inconsistent(description, "its token has another digest"), nil
	}
	return nil, nil
}

func checkContains(_ context.Context, content string, c CommitmentContext) ([]events.Violation, error) {
	if strings.Contains(cmp.Or(content, c.Reply.Text()), c.Request.Expect.Contains) {
		return nil, nil
	}
	return inconsistent("the DONE must contain the text that the COMMAND expects", "its content does not"), nil
}
