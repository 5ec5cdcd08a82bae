package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
)

// pages sets the dashboard at a million messages beside the same at a tenth of that.
func (b *bench) pages(ctx context.Context) error {
	var systems []grown
	for _, messages := range []int{1_000_000, 100_000} {
		g, err := b.grow(ctx, b.size(messages))
		if g.system != nil {
			defer g.close()
		}
		if err == nil {
			err = g.awaitIndex(ctx)
		}
		if err != nil {
			return err
		}
		systems = append(systems, g)
	}
	at := func(path string) func(events.Commitment) string {
		return func(events.Commitment) string { return path }
	}
	random := rand.New(rand.NewPCG(5, 6))
	for _, q := range []question{
		{name: "the first page", path: at("/")},
		{name: "closed work", path: at("/work?state=closed")},
		{name: "findings", path: at("/findings")},
		{name: "agents", path: at("/agents")},
		{name: "an agent", path: func(c events.Commitment) string { return report.AgentPath(c.Obligor) }},
		{name: "a task", path: func(c events.Commitment) string { return report.TaskPath(c.Ref) }},
		{name: "a search for common words", path: at("/search?q=refund+baggage")},
		{name: "a search for the start of an id", path: func(c events.Commitment) string { return "/search?q=" + c.CorrelationID[:14] }},
	} {
		q.times = 9
		samples, err := b.inTurn(systems[0].asking(ctx, random, q), systems[1].asking(ctx, random, q))
		if err != nil {
			return err
		}
		b.pair(fmt.Sprintf("%s at %d messages, ms", q.name, systems[0].sent), fmt.Sprint("at ", systems[1].sent), samples, atMost(2, noAim))
	}
	return nil
}

// awaitIndex returns once search covers every message.
func (s *system) awaitIndex(ctx context.Context) error {
	for {
		page, err := s.get(ctx, "/search?q=absent")
		if err != nil || bytes.Contains(page, []byte("No request or answer")) {
			return err
		}
		time.Sleep(time.Second)
	}
}
