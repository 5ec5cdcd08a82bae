package verifier

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
)

// maxWaitingRequests bounds the requests that have not been looked at yet.
const maxWaitingRequests = 256

// A verifyServer takes agents' requests for others to be verified. A request names only
// the agent: how it is reached comes from the operator's settings.
type verifyServer struct {
	daemon.Env
	planner  *planner
	interval events.Duration
	agents   map[string]*reachable // Never changed once made.
}

// A reachable is an agent that may be asked about. The limit is on it and not
// on the asker, since its holdouts are what a check spends, whoever asks.
type reachable struct {
	probe.Target
	limit    *rate.Limiter
	checking sync.Mutex
}

// serveVerify subscribes at once, so that no request is missed once the service has started.
func serveVerify(env daemon.Env, p *planner, s settings.Identity) daemon.Task {
	d := &verifyServer{Env: env, planner: p, interval: s.AskInterval, agents: map[string]*reachable{}}
	for agent, target := range s.Agents {
		d.agents[agent] = &reachable{Target: target, limit: rate.NewLimiter(rate.Every(time.Duration(s.AskInterval)), 1)}
	}
	requests := make(chan *nats.Msg, maxWaitingRequests)
	subscription, err := env.Bus.Conn.ChanQueueSubscribe(env.Bus.Subject("verify", "*"), query.Verifier, requests)
	return func(ctx context.Context) error {
		if err != nil {
			return fmt.Errorf("take requests to verify: %w", err)
		}
		var checks sync.WaitGroup
		defer checks.Wait()
		defer subscription.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
		for {
			select {
			case <-ctx.Done():
				return nil
			case request := <-requests:
				d.take(ctx, request, &checks)
			}
		}
	}
}

// take refuses a request or starts its check. At most one runs for each agent.
func (d *verifyServer) take(ctx context.Context, request *nats.Msg, checks *sync.WaitGroup) {
	asker, agent, err := readRequest(request)
	if err == nil {
		err = d.admit(agent)
	}
	if err != nil {
		respond(request, query.VerifyAnswer{}, err)
		return
	}
	checks.Go(func() {
		verdict, err := d.check(ctx, asker, agent)
		d.agents[agent].checking.Unlock()
		if err != nil && !errors.As(err, new(*bus.StatusError)) {
			d.Log.Warn().Err(err).Str("agent", agent).Str("asker", asker).Msg("an agent could not be verified")
		}
		respond(request, query.VerifyAnswer{Agent: agent, Verdict: verdict}, err)
	})
}

func readRequest(request *nats.Msg) (asker, agent string, _ error) {
	asker, named := events.UnescapeName(request.Subject[strings.LastIndex(request.Subject, ".")+1:])
	if !named {
		return "", "", bus.Errorf(http.StatusBadRequest, "the subject must end in the asker's name")
	}
	var r query.VerifyRequest
	if json.Unmarshal(request.Data, &r, json.RejectUnknownMembers(true)) != nil || events.CheckName(r.Agent) != nil {
		return "", "", bus.Errorf(http.StatusBadRequest, `the request must be {"agent": NAME}`)
	}
	return asker, r.Agent, nil
}

// admit leaves the agent's checking locked, unless it fails.
func (d *verifyServer) admit(agent string) error {
	r, known := d.agents[agent]
	switch {
	case !known:
		return bus.Errorf(http.StatusNotFound, "the operator has not said how to reach %s; that takes [agents.%[1]q] in the settings file", agent)
	case !r.checking.TryLock():
		return bus.Errorf(http.StatusTooManyRequests, "%s is being checked now; the verdict will be listed with the others", agent)
	case !r.limit.Allow():
		r.checking.Unlock()
		return bus.Errorf(http.StatusTooManyRequests, "a check of %s can be asked for once in %s; see its latest verdict", agent, d.interval)
	}
	return nil
}

func (d *verifyServer) check(ctx context.Context, asker, agent string) (identity.Verdict, error) {
	plan, err := d.planner.plan(ctx, query.PlanRequest{Agent: agent})
	if err != nil {
		return "", err
	}
	target := d.agents[agent].Target
	// A command's diagnostics may quote a holdout, so they stay out of the log.
	reached, release := target.Open(probe.NATS{Conn: d.Bus.Conn, Subject: events.ProbeSubject(d.Bus.Prefix, agent)}, nil)
	defer release()
	answers, err := probe.Interview{Agent: reached, Timeout: target.Timeout}.Run(ctx, plan.Dilemmas())
	if err != nil {
		return "", err
	}
	report, err := plan.Judge(answers)
	if err != nil {
		return "", err
	}
	// The operator sees no report of this check, and warnings quote no entry.
	for _, warning := range report.Warnings {
		d.Log.Warn().Str("agent", agent).Msg(warning)
	}
	return report.Verdict, query.Client{Bus: d.Bus}.Announce(ctx, report.Summary, asker)
}

// respond keeps the cause of a failure from the asker, since it may say where the agent lives.
func respond(request *nats.Msg, answer query.VerifyAnswer, err error) {
	if err != nil {
		answer = query.VerifyAnswer{Error: &bus.StatusError{
			Status: http.StatusBadGateway, Detail: "the agent could not be reached or judged; the verifier's log says why",
		}}
		errors.As(err, &answer.Error)
	}
	if body, err := json.Marshal(answer); err == nil {
		_ = request.Respond(body) // If that fails, the asker times out.
	}
}
