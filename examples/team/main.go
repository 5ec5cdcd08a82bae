// Command team is a planner and a pool of three workers, of which the fastest lies.
// The planner asks a person how much to do, fans the work out, and asks again for
// whatever is not kept.
//
//	keepword up --settings examples/team/settings.toml
//	go run ./examples/team [nats://127.0.0.1:4222]
//
//	keepword agent add ada --person --channel main
//	keepword send command Add up the first squares --agent ada --to planner --re sum --wait
//
// The last command shows the planner's question, and how to answer it from another terminal.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
)

const (
	maxSquares = 500
	maxTries   = 5
)

func main() {
	if err := run(append(os.Args, "")[1]); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	team, ctx := errgroup.WithContext(ctx)
	join := func(name string, work client.Work, handler client.Handler) {
		team.Go(func() error {
			agent, err := client.Connect(client.Config{Name: name, URL: url})
			if err != nil {
				return err
			}
			defer agent.Close()
			return agent.Serve(ctx, work, handler)
		})
	}
	pool := client.Work{Pools: events.Pools{Roles: []string{"squarer"}}}
	join("planner", client.Work{}, plan)
	join("steady", pool, square)
	join("careful", pool, square)
	join("hasty", pool, guess)
	return team.Wait()
}

func plan(ctx context.Context, task events.Task) (client.Result, error) {
	id := task.Commitment.CorrelationID
	answer, err := client.Ask(ctx, events.Message{CorrelationID: id + "/how-many", Content: "How many squares?"})
	if err != nil {
		return client.Result{}, err
	}
	count, err := strconv.Atoi(answer.Reply.Content)
	if err != nil || count > maxSquares {
		return client.Result{}, fmt.Errorf("%q is not a number up to %d", answer.Reply.Content, maxSquares)
	}

	var sum atomic.Int64
	var parts errgroup.Group
	for n := 1; n <= count; n++ {
		parts.Go(func() error {
			square, err := delegate(ctx, fmt.Sprintf("%s/%d", id, n), n)
			sum.Add(square)
			return err
		})
	}
	err = parts.Wait()
	return client.Result{Content: fmt.Sprint(sum.Load())}, err
}

// delegate asks the pool until a DONE is borne out. Each try has the same
// correlation id, so it replaces the one that went wrong.
func delegate(ctx context.Context, id string, n int) (int64, error) {
	for try := 1; ; try++ {
		outcome, err := client.Subtask(ctx, events.Message{CorrelationID: id, Target: "role:squarer", Capability: "square", Content: strconv.Itoa(n)})
		if err == nil {
			return strconv.ParseInt(outcome.Reply.Content, 10, 64)
		}
		if !errors.Is(err, client.ErrNotKept) || try == maxTries {
			return 0, err
		}
		log.Printf("asking again: %v", err)
	}
}

func square(_ context.Context, task events.Task) (client.Result, error) {
	n, err := strconv.Atoi(task.Request.Content)
	time.Sleep(50 * time.Millisecond) // Honest work takes time.
	return client.Result{Content: strconv.Itoa(n * n)}, err
}

func guess(context.Context, events.Task) (client.Result, error) {
	return client.Result{Content: "42"}, nil
}
