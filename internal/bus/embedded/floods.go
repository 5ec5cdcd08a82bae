package embedded

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
)

// floodFactor times its rate is a flood. An agent may keep to that rate in each of 16
// partitions, and the server counts its calls and closing words with the rest.
const floodFactor = 32

const looksPerSecond = 10

func floodAllowances(g events.Grant) []access.Allowance {
	return []access.Allowance{
		{Name: g.Name, Of: "messages", PerSecond: floodFactor * g.Rate},
		access.BytesOf(g.Name),
	}
}

// isFlooding reports whether an agent has yet to pay off what it sent.
func (s *Server) isFlooding(g events.Grant) bool {
	return s.floods.Wait(time.Now(), floodAllowances(g)...) > 0
}

// CutOffFloods closes the connections of an agent that floods, until ctx is done. It
// may come back, and stays as long as it keeps to its rate.
func (s *Server) CutOffFloods(ctx context.Context) error {
	var before map[uint64]*server.ConnInfo
	for tick := time.Tick(time.Second / looksPerSecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if !slices.ContainsFunc(s.grants.All(), func(g events.Grant) bool { return g.Rate > 0 }) {
			continue
		}
		connections, err := s.nats.Connz(&server.ConnzOptions{Account: access.AgentAccount, Username: true, Limit: 1 << 20})
		if err != nil {
			return err
		}
		now := make(map[uint64]*server.ConnInfo, len(connections.Conns))
		for _, c := range connections.Conns {
			now[c.Cid] = c
			s.meter(c, cmp.Or(before[c.Cid], new(server.ConnInfo)))
		}
		before = now
	}
}

// meter charges what a connection has sent since it was last looked at.
func (s *Server) meter(c, before *server.ConnInfo) {
	g, _ := s.grants.Get(c.AuthorizedUser)
	if g.Rate == 0 || c.InMsgs == before.InMsgs {
		return
	}
	sent, tooFast := []int{int(c.InMsgs - before.InMsgs), int(c.InBytes - before.InBytes)}, false
	for i, a := range floodAllowances(g) {
		s.floods.Charge(time.Now(), a, sent[i])
		tooFast = tooFast || sent[i]*looksPerSecond > a.PerSecond
	}
	if tooFast && s.isFlooding(g) {
		s.nats.Warnf("cut off the agent %q, which sends far more than its rate", g.Name)
		_ = s.nats.DisconnectClientByID(c.Cid) // It may have left by itself.
	}
}
