package query

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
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
	Head         = bus.Query[string, ledger.Head]{Service: Verifier, Name: "head"}
	Rows         = bus.Query[ledger.View, listing.Page[ledger.Row]]{Service: Verifier, Name: "rows"}
	Verdicts     = Paged[events.IdentityVerdict]{Service: Verifier, Name: "verdicts"}
	HoldoutShare = bus.Query[None, float64]{Service: Verifier, Name: "holdout-share"}
	Plan         = bus.Query[PlanRequest, identity.Plan]{Service: Verifier, Name: "plan"}
	Predict      = bus.Query[PredictRequest, identity.Prediction]{Service: Verifier, Name: "predict"}
)

// Head returns where an agent's ledger ends, also if it has none.
func (c Client) Head(ctx context.Context, agent string) (ledger.Head, error) {
	return downstream(ctx, c, Head, agent)
}

// Rows returns a page of an agent's entries.
func (c Client) Rows(ctx context.Context, v ledger.View) (listing.Page[ledger.Row], error) {
	return downstream(ctx, c, Rows, v)
}

// Verdicts returns a page of the outcomes of identity checks.
func (c Client) Verdicts(ctx context.Context, f listing.Filter) (listing.Page[events.IdentityVerdict], error) {
	return Verdicts.Ask(ctx, c.Bus, f)
}

// Predict says which option an agent would refuse.
func (c Client) Predict(ctx context.Context, q identity.Query) (identity.Prediction, error) {
	return downstream(ctx, c, Predict, PredictRequest{q, q.Private})
}

// Plan returns the probes of a check, once their showings are stored. They are
// for the operator only.
func (c Client) Plan(ctx context.Context, r PlanRequest) (identity.Plan, error) {
	return downstream(ctx, c, Plan, r)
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

// A VerifyRequest is what an agent sends on its [events.VerifySubject].
type VerifyRequest struct {
	Agent string `json:"agent"`
}

// A VerifyAnswer is all that the asker is told: a verdict, or why there is none.
type VerifyAnswer struct {
	Agent   string           `json:"agent,omitzero"`
	Verdict identity.Verdict `json:"verdict,omitzero"`
	Error   *bus.StatusError `json:"error,omitzero"`
}

// Verify asks, as an agent would, for another to be checked, and waits for the
// verdict. The check goes on to its end even if ctx does not.
func (c Client) Verify(ctx context.Context, asker, agent string) (answer VerifyAnswer, _ error) {
	request, err := json.Marshal(VerifyRequest{agent})
	if err != nil {
		return answer, err
	}
	reply, err := c.Bus.Conn.RequestWithContext(ctx, events.VerifySubject(c.Bus.Prefix, asker), request)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return answer, fmt.Errorf("the %s service %w", Verifier, bus.ErrNotRunning)
	case errors.Is(err, context.DeadlineExceeded):
		return answer, bus.Errorf(http.StatusGatewayTimeout, "%s is still being checked; the verdict will be listed with the others", agent)
	case err == nil:
		err = json.Unmarshal(reply.Data, &answer)
	}
	if answer.Error != nil {
		err = answer.Error
	}
	return answer, err
}
