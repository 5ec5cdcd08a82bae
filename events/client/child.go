package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/keepword/keepword/events"
)

// Subtask is [Agent.Command] for a part of the task in hand. The context must come
// from a [Handler]'s. To retry one that was not kept, ask the same target or give
// the same correlation id.
//
// A subtask that is still live is cancelled if the task ends in anything but DONE.
func Subtask(ctx context.Context, m events.Message) (events.Resolution, error) {
	j, err := jobOf(ctx)
	if err != nil {
		return events.Resolution{}, err
	}
	m.Word = events.WordCommand
	return j.child(ctx, m)
}

// Ask puts m as a QUERY to the requester of the task in hand, unless it has another
// target, and waits for the answer. The context must come from a [Handler]'s.
func Ask(ctx context.Context, m events.Message) (events.Resolution, error) {
	j, err := jobOf(ctx)
	if err != nil {
		return events.Resolution{}, err
	}
	m.Word, m.Target = events.WordQuery, cmp.Or(m.Target, j.task.Commitment.Requester)
	return j.child(ctx, m)
}

func (j *job) child(ctx context.Context, m events.Message) (events.Resolution, error) {
	m.Channel, m.Parent = j.task.Commitment.Channel, j.task.Commitment.CorrelationID
	m.TraceParent = cmp.Or(m.TraceParent, j.task.Request.TraceParent)
	err := j.speak(ctx, func() error {
		id, err := j.childID(m)
		if err != nil {
			return err
		}
		m.ID = cmp.Or(m.ID, id)
		m.CorrelationID = cmp.Or(m.CorrelationID, m.ID)
		j.children[outcomeOf(m)] = m.Word // It may be stored even if Send fails.
		return j.Send(ctx, m)
	})
	if err != nil {
		return events.Resolution{}, err
	}

	defer j.clock.pause()()
	r, err := j.follow(ctx, outcomeOf(m))
	if err == nil || errors.Is(err, ErrNotKept) {
		_ = j.inTurn(ctx, func() error { // If ctx ends first, withdraw finds that the child has ended.
			delete(j.children, outcomeOf(m))
			return nil
		})
	}
	return r, err
}

// childID follows from what is asked, so a handler that runs again after a crash
// finds its children and repeats none. The caller has the turn.
func (j *job) childID(m events.Message) (string, error) {
	e, err := m.Event()
	if err != nil {
		return "", fmt.Errorf("keepword: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %s", m.Word, m.CorrelationID, e.Data()))
	digest := hex.EncodeToString(sum[:4])
	j.asked[digest]++
	return fmt.Sprintf("%d-%s-%d", j.task.Commitment.ID, digest, j.asked[digest]), nil
}

// withdrawIfEnded cancels the children of a task that has ended. Those of one that
// another worker took over are left to it.
func (j *job) withdrawIfEnded() {
	_ = j.inTurn(j.lasting, func() error { // It fails only when serving has stopped.
		// A claim is refused a little before an expiry is recorded.
		if len(j.children) > 0 && errors.Is(j.checkOwed(j.lasting, 2*watchTime), errNotOwed) {
			j.withdraw(events.WordQuery)
			j.withdraw(events.WordCommand)
		}
		return nil
	})
}

// withdraw cancels the live children of a kind. The caller has the turn.
func (j *job) withdraw(kind events.Word) {
	for child, word := range j.children {
		if word != kind {
			continue
		}
		// An error says that it opened nothing, or that the agent can no longer speak.
		if r, err := j.outcome(j.lasting, child); err == nil && r.Commitment.State.Live() {
			_ = j.Send(j.lasting, events.Message{
				Word: events.WordCancel, Channel: child.Channel, CorrelationID: child.CorrelationID,
				TraceParent: j.task.Request.TraceParent, Content: "the task that it was for has ended",
			})
		}
	}
}
