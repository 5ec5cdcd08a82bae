package settings

import (
	"fmt"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/gate"
)

func (s *Settings) readPools(parsed any) error {
	s.Pools = map[string]gate.Pool{}
	return eachTable("pools", parsed, func(target, prefix string, t table) error {
		if kind, name, _ := strings.Cut(target, ":"); kind != "role" && kind != "capability" || name == "" {
			return fmt.Errorf(`pools.%s must name a target, as in [pools."role:%[1]s"] or [pools."capability:%[1]s"]`, target)
		}
		pool := gate.DefaultPool()
		err := readTable(prefix, t, map[string]setter{
			prefix + "min_trust": confidence{&pool.MinTrust}, prefix + "trial_every": whole{&pool.TrialEvery, 0},
			prefix + "trial_pause": span{(*events.Duration)(&pool.TrialPause), true},
		})
		s.Pools[target] = pool
		return err
	})
}
