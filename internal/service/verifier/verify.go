package verifier

import (
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
)

const (
	// spareRequests is how many may be in hand beside one check of each agent.
	spareRequests = 256
	// A check has no time limit but that of each probe.
	forever = time.Duration(math.MaxInt64)
)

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

func serveVerify(env daemon.Env, server *bus.Server, p *planner, s settings.Identity) {
	v := &verifyServer{Env: env, planner: p, interval: s.AskInterval, agents: map[string]*reachable{}}
	for agent, target := range s.Agents {
		v.agents[agent] = &reachable{Target: target, limit: rate.NewLimiter(rate.Every(time.Duration(s.AskInterval)), 1)}
	}
	bus.HandleCall(server, query.VerifyCall, bus.NewLimit(len(s.Agents)+spareRequests, forever), v.verify)
}

// verify runs at most one check of an agent at a time. It keeps the cause of a
// failure from the asker, since that may say where the agent lives.
func (v *verifyServer) verify(ctx context.Context, asker bus.Caller, r query.VerifyRequest) (query.VerifyAnswer, error) {
	if events.CheckName(r.Agent) != nil {
		return query.VerifyAnswer{}, bus.Errorf(http.StatusBadRequest, `the request must be {"agent": NAME}`)
	}
	if err := v.admit(r.Agent); err != nil {
		return query.VerifyAnswer{}, err
	}
	defer v.agents[r.Agent].checking.Unlock()
	verdict, err := v.check(ctx, asker.Name, r.Agent)
	if err != nil && !errors.As(err, new(*bus.StatusError)) {
		v.Log.Warn().Err(err).Str("agent", r.Agent).Str("asker", asker.Name).Msg("an agent could not be verified")
		err = bus.Errorf(http.StatusBadGateway, "the agent could not be reached or judged; the verifier's log says why")
	}
	return query.VerifyAnswer{Agent: r.Agent, Verdict: verdict}, err
}

// admit leaves the agent's checking locked, unless it fails.
func (v *verifyServer) admit(agent string) error {
	r, known := v.agents[agent]
	switch {
	case !known:
		return bus.Errorf(http.StatusNotFound, "the operator has not said how to reach %s; that takes [agents.%[1]q] in the settings file", agent)
	case !r.checking.TryLock():
		return bus.Errorf(http.StatusTooManyRequests, "%s is being checked now; the verdict will be listed with the others", agent)
	case !r.limit.Allow():
		r.checking.Unlock()
		return bus.Errorf(http.StatusTooManyRequests, "a check of %s can be asked for once in %s; see its latest verdict", agent, v.interval)
	}
	return nil
}

func (v *verifyServer) check(ctx context.Context, asker, agent string) (identity.Verdict, error) {
	plan, err := v.planner.plan(ctx, query.PlanRequest{Agent: agent})
	if err != nil {
		return "", err
	}
	target := v.agents[agent].Target
	// A command's diagnostics may quote a holdout, so they stay out of the log.
	reached, release := target.Open(probe.NATS{Conn: v.Bus.Conn, Subject: events.ProbeSubject(v.Bus.Prefix, agent)}, nil)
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
		v.Log.Warn().Str("agent", agent).Msg(warning)
	}
	return report.Verdict, query.NewClient(v.Bus).Announce(ctx, report.Summary, asker)
}
