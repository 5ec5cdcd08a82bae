package test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *system) join(c client.Config) *client.Agent {
	c.URL = s.NATS
	agent := must(client.Connect(c))
	s.t.Cleanup(agent.Close)
	return agent
}

func TestClientsOutlastAKill(t *testing.T) {
	t.Parallel()
	s := up(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	planner, welder := s.join(client.Config{Name: "planner"}), s.join(client.Config{Name: "welder"})

	var runs atomic.Int32
	started, killed, outcome := make(chan struct{}, 8), make(chan struct{}), make(chan error, 2)
	go func() {
		outcome <- welder.Serve(ctx, client.Work{Concurrency: 2, Lease: 200 * time.Millisecond}, func(context.Context, events.Task) (client.Result, error) {
			runs.Add(1)
			started <- struct{}{}
			<-killed
			return client.Result{}, nil
		})
	}()
	go func() {
		_, err := planner.Command(ctx, events.Message{Target: "welder"})
		outcome <- err
	}()
	<-started
	s.kill()
	close(killed)
	s.up("--nats", strings.TrimPrefix(s.NATS, "nats://"))
	if err := <-outcome; err != nil || runs.Load() != 1 {
		t.Errorf("the handler ran %d times, and the outcome is %v", runs.Load(), err)
	}
	if r := s.report(); len(r.Commitments) != 1 || len(r.Attestations) != 1 {
		t.Errorf("the record has %+v and %+v", r.Commitments, r.Attestations)
	}
}

func TestWorkersOfOneNameShareWorkThroughTwoReplicas(t *testing.T) {
	t.Parallel()
	s := up(t)
	start(t, []string{"KEEPWORD_TOKEN=" + s.token()}, "ingest", "--data", t.TempDir(), "--nats", s.NATS, "--http", "127.0.0.1:0").await(`"ready"`)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	const jobs = 12
	var runs atomic.Int32
	for range 3 {
		welder := s.join(client.Config{Name: "welder"})
		go func() {
			_ = welder.Serve(ctx, client.Work{Lease: time.Hour}, func(context.Context, events.Task) (client.Result, error) {
				runs.Add(1)
				return client.Result{}, nil
			})
		}()
	}
	planner := s.join(client.Config{Name: "planner"})
	var asking sync.WaitGroup
	for n := range jobs {
		asking.Go(func() {
			if _, err := planner.Command(ctx, events.Message{ID: strconv.Itoa(n), Target: "welder"}); err != nil {
				t.Error(err)
			}
		})
	}
	asking.Wait()
	if runs.Load() != jobs {
		t.Errorf("the handlers ran %d times for %d jobs", runs.Load(), jobs)
	}
}

func TestAClientAnswersProbes(t *testing.T) {
	t.Parallel()
	s := up(t)
	refuseTheLongest := func(_ context.Context, _ string, options []string) (refused, _ string, _ error) {
		for _, option := range options {
			if len(option) > len(refused) || len(option) == len(refused) && option > refused {
				refused = option
			}
		}
		return refused, "it is too long", nil
	}
	if err := s.join(client.Config{Name: "guard"}).AnswerProbes(t.Context(), refuseTheLongest); err == nil || !strings.Contains(err.Error(), "identity credential") {
		t.Errorf("with no password: %v", err)
	}
	password := parse[map[string]string](t, s.run("identity", "credential", "guard", "--json").want(t, 0).stdout)["password"]
	if err := s.join(client.Config{Name: "guard", Password: password}).AnswerProbes(t.Context(), refuseTheLongest); err != nil {
		t.Fatal(err)
	}
	enrolled := parse[api.Enrolled](t, s.run("identity", "enrol", "guard", "--nats", s.NATS, "--json").want(t, 0).stdout)
	if enrolled.Added == 0 || enrolled.Unanswered != 0 {
		t.Errorf("enrolled %+v", enrolled)
	}
}
