package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
)

const (
	poolRole = "repairs"
	taskText = "Repair the north gate, which has come off its upper hinge, and say when it swings again."
)

// A load is how many workers serve a pool, and how many tasks are asked for at once.
type load struct {
	workers, waiting int
	tasks            int // In one run.
	target           target
}

var loads = []load{{1, 1, 1500, atLeast(0.25, 0.5)}, {10, 64, 4000, atLeast(0.3, 1)}, {50, 1000, 6000, atLeast(0.3, 1)}}

// roundTrip measures tasks a second through the Go client, each from its COMMAND
// until the asker has the verdict on its DONE.
func (b *bench) roundTrip(ctx context.Context) error {
	up := func() (*system, error) { return b.up(ctx) }
	for _, l := range loads {
		l.tasks = b.size(l.tasks)
		samples, err := b.inTurn(
			fresh(up, func(s *system) (float64, error) { return s.askWorkers(ctx, l) }),
			fresh(up, func(s *system) (float64, error) { return s.askQueue(ctx, l) }))
		if err != nil {
			return err
		}
		b.pair(fmt.Sprintf("keepword, tasks a second: %d working, %d waiting", l.workers, l.waiting), "the queue", samples, l.target)
	}
	return nil
}

// ask returns how many tasks a second get done, when each that ends makes room for the next.
func (l load) ask(ctx context.Context, one func(context.Context) error) (float64, error) {
	return rate(l.tasks, func() error {
		var asked atomic.Int64
		askers, ctx := errgroup.WithContext(ctx)
		for range l.waiting {
			askers.Go(func() (err error) {
				for err == nil && asked.Add(1) <= int64(l.tasks) {
					err = one(ctx)
				}
				return err
			})
		}
		return askers.Wait()
	})
}

func (s *system) askWorkers(ctx context.Context, l load) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var runs atomic.Int64
	asker, err := s.join(ctx, "asker")
	if err == nil {
		err = s.startWorkers(ctx, l.workers, func() { runs.Add(1) })
	}
	if err != nil {
		return 0, err
	}
	perSecond, err := l.ask(ctx, func(ctx context.Context) error {
		_, err := asker.Command(ctx, events.Message{Target: "role:" + poolRole, Content: taskText})
		return err
	})
	if err == nil && runs.Load() != int64(l.tasks) {
		err = fmt.Errorf("the handlers ran %d times for %d tasks", runs.Load(), l.tasks)
	}
	return perSecond, err
}

// join connects an agent until ctx is done.
func (s *system) join(ctx context.Context, name string) (*client.Agent, error) {
	agent, err := client.Connect(client.Config{Name: name, URL: s.natsURL})
	if err == nil {
		context.AfterFunc(ctx, agent.Close)
	}
	return agent, err
}

// startWorkers serves the pool until ctx is done. Each worker has its own name and connection.
func (s *system) startWorkers(ctx context.Context, workers int, work func()) error {
	for n := range workers {
		agent, err := client.Connect(client.Config{Name: fmt.Sprint("worker-", n), URL: s.natsURL})
		if err != nil {
			return err
		}
		s.workers.Go(func() {
			defer agent.Close()
			// After an error, its tasks stay undone.
			_ = agent.Serve(ctx, client.Work{Pools: events.Pools{Roles: []string{poolRole}}}, func(context.Context, events.Task) (client.Result, error) {
				work()
				return client.Result{Content: "It swings again."}, nil
			})
		})
	}
	return nil
}

const backlogWorkers = 10

// backlog measures how fast workers get through the oldest tenth of a long line of tasks.
func (b *bench) backlog(ctx context.Context) error {
	waiting := b.size(50_000)
	up, t := func() (*system, error) { return b.up(ctx) }, newTraffic()
	lines := t.write(waiting, func(int) events.Message { return t.command("customer", "role:"+poolRole) })
	samples, err := b.inTurn(
		fresh(up, func(s *system) (float64, error) {
			if _, err := s.handle(ctx, lines, batchSize); err != nil {
				return 0, err
			}
			return drain(ctx, waiting/10, func(ctx context.Context, work func()) error { return s.startWorkers(ctx, backlogWorkers, work) })
		}),
		fresh(up, func(s *system) (float64, error) {
			q, err := s.newQueue(ctx)
			for batch := range slices.Chunk(lines, batchSize) {
				if err == nil {
					err = q.fill(ctx, batch)
				}
			}
			if err != nil {
				return 0, err
			}
			return drain(ctx, waiting/10, func(ctx context.Context, work func()) error { return q.startWorkers(ctx, backlogWorkers, work) })
		}))
	if err == nil {
		b.pair(fmt.Sprintf("keepword, tasks a second: %d working, %d waiting", backlogWorkers, waiting), "the queue", samples, atLeast(0.3, 1))
	}
	return err
}

// drain starts workers, and returns how many tasks a second they begin until they have begun n.
func drain(ctx context.Context, n int, start func(ctx context.Context, work func()) error) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var runs atomic.Int64
	enough := make(chan struct{})
	return rate(n, func() error {
		err := start(ctx, func() {
			if runs.Add(1) == int64(max(n, 1)) {
				close(enough)
			}
		})
		if err != nil {
			return err
		}
		select {
		case <-enough:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
