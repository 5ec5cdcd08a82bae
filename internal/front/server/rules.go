package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *server) rules(ctx context.Context) (api.Rules, error) {
	rules, err := s.Bus.Rules(ctx)
	return api.Rules{InForce: rules, Newest: events.NewestRules}, err
}

func (s *server) upgrade(r *http.Request, request events.Upgrade) (answer api.Rules, _ error) {
	inForce, err := s.Bus.Rules(r.Context())
	switch {
	case err != nil:
	case request.Rules < events.Rules1:
		err = badField("rules", "is required, and is 1 or more")
	case request.Rules > events.NewestRules:
		err = api.NewProblem(http.StatusConflict, "the replica that answers here knows only rules up to %s; restart it from a newer keepword first", events.NewestRules)
	case request.Rules < inForce:
		err = api.NewProblem(http.StatusConflict, "rules %s are in force, and the version only goes up", inForce)
	case request.Rules > inForce:
		if err = s.checkReplicas(r.Context(), request.Rules); err == nil {
			err = s.Bus.Upgrade(r.Context(), request.Rules)
		}
	}
	if err != nil {
		return answer, err
	}
	return s.rules(r.Context())
}

// checkReplicas fails if a replica that is running could not follow those rules.
// One that is not heard stops by itself when it comes to the upgrade.
func (s *server) checkReplicas(ctx context.Context, rules events.Rules) error {
	beats, err := s.Bus.Heartbeats(ctx)
	var tooOld []string
	for _, beat := range beats {
		if beat.Rules < rules {
			tooOld = append(tooOld, fmt.Sprintf("the %s on %s", beat.Role, beat.Host))
		}
	}
	if len(tooOld) > 0 {
		return api.NewProblem(http.StatusConflict, "nothing was changed, since some replicas are too old for rules %s: %s; restart them from a newer keepword first",
			rules, strings.Join(slices.Compact(tooOld), ", "))
	}
	return err
}
