package test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

// takeTask is one worker's call for a task of the role "repairs", with a lease that outlasts any test.
func takeTask(worker string) events.TasksRequest {
	return events.TasksRequest{Pools: events.Pools{Roles: []string{"repairs"}}, Worker: worker, Lease: events.Duration(time.Hour)}
}

func TestATaskIsClaimedAsItIsOffered(t *testing.T) {
	t.Parallel()
	s := up(t)
	const workers = 30
	for n := range workers {
		s.say(command("role:repairs", fmt.Sprint(n)))
	}
	var taking sync.WaitGroup
	var taken [workers]events.Tasks
	for n := range workers {
		taking.Go(func() { taken[n] = must(s.agent("welder").Tasks(t.Context(), takeTask(fmt.Sprint("w", n)))) })
	}
	taking.Wait()

	// A worker that was only handed its task has left it to whoever asks next.
	held := map[uint64]bool{}
	for n, answer := range taken {
		if !answer.Held {
			continue
		}
		id := answer.Tasks[0].Commitment.ID
		if len(answer.Tasks) != 1 || held[id] {
			t.Errorf("worker %d holds %+v", n, answer.Tasks)
		}
		held[id] = true
		again := takeTask(fmt.Sprint("w", n))
		again.Resume = true
		if resumed := must(s.agent("welder").Tasks(t.Context(), again)).Tasks; len(resumed) != 1 || resumed[0].Commitment.ID != id {
			t.Errorf("worker %d holds %d, and resumes %+v", n, id, resumed)
		}
	}
	r := s.report()
	if len(held) == 0 || int(r.Messages) != workers+len(held) {
		t.Errorf("%d tasks are held, and the record has %d claims", len(held), r.Messages-workers)
	}
	for _, c := range r.Commitments {
		if (c.State == events.StateAcknowledged) != held[c.ID] {
			t.Errorf("commitment %d is %s, and was said to be held: %t", c.ID, c.State, held[c.ID])
		}
	}
}

func TestAWorkerThatDiesWhileWaitingLosesNothing(t *testing.T) {
	t.Parallel()
	s := up(t)
	const dead = 3
	conn, _ := s.connect()
	for n := range dead {
		request := `{"roles": ["repairs"], "worker": "w", "lease": 3600, "wait": 60}`
		if err := conn.PublishRequest(fmt.Sprint("keepword.tasks.dead-", n), conn.NewInbox(), []byte(request)); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "all are waiting", func() bool {
		return len(must(s.agent("planner").Available(t.Context(), events.AvailableRequest{Role: "repairs"})).Agents) == dead
	})
	conn.Close()
	s.say(command("role:repairs", "gate"))

	request := takeTask("w")
	request.Wait = events.Duration(events.MaxWait)
	offered := must(s.agent("welder").Tasks(t.Context(), request)).Tasks
	if len(offered) != 1 || offered[0].Commitment.Obligor != "" {
		t.Fatalf("the worker that lives is offered %+v", offered)
	}
	s.say(msg("welder", events.WordDone, "gate"))
	r := s.report()
	wantRows(t, findings(r))
	wantRows(t, attestations(r), "gate SOUND 0.7")
}

func TestConcurrentPostsEachGetTheirOwnSequence(t *testing.T) {
	t.Parallel()
	s := up(t)
	var posting sync.WaitGroup
	var answers [100]string
	for n := range answers {
		posting.Go(func() {
			_, answers[n] = s.request(http.MethodPost, "/v1/events", lines(command("welder", fmt.Sprint(n))))
		})
	}
	posting.Wait()
	stored := map[uint64]string{}
	for _, c := range s.report().Commitments {
		stored[c.ID] = c.CorrelationID
	}
	for n, answer := range answers {
		if got := stored[parse[api.Stored](t, answer).Seq]; got != fmt.Sprint(n) {
			t.Errorf("post %d was answered %s, where %q is stored", n, answer, got)
		}
	}
}
