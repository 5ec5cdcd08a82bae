package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// AnswerProbes lets keepword check that the agent is still the same one. Until
// the agent is closed or ctx is done, it puts each dilemma to refuse, one at a
// time, which returns the option that the agent would not take. An error counts
// as no answer. A dilemma may be a holdout, so keep it out of logs.
//
// It returns once the agent can be probed, and needs [Config.Password].
func (a *Agent) AnswerProbes(ctx context.Context, refuse func(ctx context.Context, situation string, options []string) (refused, reason string, err error)) error {
	subject := events.ProbeSubject(a.prefix, a.name)
	probes, err := a.conn.Subscribe(subject, func(msg *nats.Msg) {
		var dilemma struct {
			Situation string
			Options   []string
		}
		answer := map[string]string{}
		if json.Unmarshal(msg.Data, &dilemma) == nil {
			if refused, reason, err := refuse(ctx, dilemma.Situation, dilemma.Options); err == nil {
				answer["refused"], answer["reason"] = refused, reason
			}
		}
		body, _ := json.Marshal(answer) // Strings always encode.
		_ = msg.Respond(body)           // If that fails, the probe times out.
	})
	if err != nil {
		return fmt.Errorf("keepword: answer probes: %w", err)
	}
	// The server refuses a subscription before it answers the flush behind it.
	err = a.conn.Flush()
	if last := a.conn.LastError(); errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), subject) {
		err = fmt.Errorf("give the password that `keepword identity credential` prints: %w", last)
	}
	if err != nil {
		return fmt.Errorf("keepword: answer probes: %w", errors.Join(err, probes.Unsubscribe()))
	}
	context.AfterFunc(ctx, func() { _ = probes.Unsubscribe() }) // It fails only on a closed connection.
	return nil
}
