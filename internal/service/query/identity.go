package query

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/views"
)

// A PlanRequest asks for the probes of one check.
type PlanRequest struct {
	Agent  string          `json:"agent"`
	Method identity.Method `json:"method,omitzero"`
	Probes int             `json:"probes,omitzero"` // 0 for the method's usual number.
}

// A PredictRequest carries an [identity.Query], whose Private is never encoded.
type PredictRequest struct {
	Query   identity.Query `json:"query"`
	Private bool           `json:"private,omitzero"`
}

// What the verifier answers about identity.
var (
	HoldoutShare = bus.Query[views.None, float64]{Service: views.Verifier, Name: "holdout-share"}
	Plan         = bus.Query[PlanRequest, identity.Plan]{Service: views.Verifier, Name: "plan"}
	Predict      = bus.Query[PredictRequest, identity.Prediction]{Service: views.Verifier, Name: "predict"}
)

// Predict says which option an agent would refuse.
func (c Client) Predict(ctx context.Context, q identity.Query) (identity.Prediction, error) {
	return afterTracker(ctx, c, Predict, PredictRequest{q, q.Private})
}

// Plan returns the probes of a check, once their showings are stored. They are
// for the operator only.
func (c Client) Plan(ctx context.Context, r PlanRequest) (identity.Plan, error) {
	return afterTracker(ctx, c, Plan, r)
}

// Announce stores the verdict of a check. The asker is empty for the operator.
func (c Client) Announce(ctx context.Context, s identity.Summary, asker string) error {
	v := events.IdentityVerdict{
		Agent: s.Agent, Verdict: string(s.Verdict), Method: string(s.Method), Score: s.Score, Probes: s.Asked,
		AskedBy: asker, Time: time.Now().UTC(),
	}
	if s.Evidence != nil {
		v.Log10Odds, v.Strength = &s.Evidence.Log10Odds, s.Evidence.Strength
	}
	subject := c.Bus.Subject("refusals", "verdict", events.EscapeName(s.Agent))
	msg, err := bus.FactMsg(subject, events.Fact{ID: rand.Text(), Source: "keepword", Time: v.Time, Body: v})
	if err == nil {
		_, err = c.Bus.Publish(ctx, msg)
	}
	return err
}

// VerifyCall is the name of the call that asks for an agent to be verified.
const VerifyCall = "verify"

// A VerifyRequest is what an agent sends on its [events.VerifySubject].
type VerifyRequest struct {
	Agent string `json:"agent"`
}

// A VerifyAnswer is all that the asker is told.
type VerifyAnswer struct {
	Agent   string           `json:"agent,omitzero"`
	Verdict identity.Verdict `json:"verdict,omitzero"`
}

// Verify asks, as an agent would, for another to be checked, and waits for the
// verdict. The check goes on to its end even if ctx does not.
func (c Client) Verify(ctx context.Context, asker, agent string) (answer VerifyAnswer, _ error) {
	request, err := json.Marshal(VerifyRequest{agent})
	if err != nil {
		return answer, err
	}
	reply, err := c.Bus.Call(ctx, views.Verifier, VerifyCall, bus.Caller{Name: asker}, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = bus.Errorf(http.StatusGatewayTimeout, "%s is still being checked; the verdict will be listed with the others", agent)
	}
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	return answer, err
}
