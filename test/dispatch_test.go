package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

// takeTask is one worker's call for a task of the role "repairs", with a lease that outlasts any test.
func takeTask(worker string) events.TasksRequest {
	return events.TasksRequest{Pools: events.Pools{Roles: []string{"repairs"}}, Worker: worker, Lease: events.Duration(time.Hour)}
}

// longClaim is the body of the worker w's claim on a task, with such a lease.
func longClaim(commitment uint64) string {
	return fmt.Sprintf(`{"commitment": %d, "worker": "w", "lease": 3600}`, commitment)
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
		taking.Go(func() {
			request := takeTask(fmt.Sprint("w", n))
			request.Wait = events.Duration(time.Second)
			for try := 0; try < 20 && !taken[n].Held; try++ { // A call that was slow claims nothing.
				taken[n] = must(s.agent("welder").Tasks(t.Context(), request))
			}
		})
	}
	taking.Wait()

	held := map[uint64]bool{}
	for n, answer := range taken {
		if !answer.Held {
			t.Fatalf("worker %d is given %+v", n, answer)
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
	if claims := s.report().Messages - workers; claims != workers {
		t.Errorf("the record has %d claims for %d tasks", claims, workers)
	}
}

func TestAReplyIsStoredWithTheNextClaim(t *testing.T) {
	t.Parallel()
	s := up(t)
	trusted := func(m *events.Message) { m.MinTrust = 0.01 }
	s.say(command("role:repairs", "gate"), command("role:repairs", "pump"), command("role:repairs", "roof"), command("role:repairs", "safe", trusted))
	welder := s.agent("welder")
	replying := func(worker string, task events.Task, m events.Message) events.TasksRequest {
		r := takeTask(worker)
		r.Reply = &events.TaskReply{Commitment: task.Commitment.ID, Event: must(m.Encode())}
		return r
	}
	// hold takes the next task. It is only handed one if the call was slow.
	hold := func(answer events.Tasks, want string) events.Task {
		t.Helper()
		if len(answer.Tasks) != 1 || answer.Tasks[0].Commitment.CorrelationID != want {
			t.Fatalf("the worker is given %+v, want %s", answer, want)
		}
		if !answer.Held {
			claim := longClaim(answer.Tasks[0].Commitment.ID)
			s.wantStatus(200, "true", http.MethodPost, "/v1/agents/welder/claim", claim)
		}
		return answer.Tasks[0]
	}
	gate := hold(must(welder.Tasks(t.Context(), takeTask("w"))), "gate")

	for name, m := range map[string]events.Message{
		"another's":          msg("smith", events.WordDone, "gate"),
		"for another task":   msg("welder", events.WordDone, "pump"),
		"in another channel": msg("welder", events.WordDone, "gate", func(m *events.Message) { m.Channel = "yard" }),
		"through a relay":    msg("welder", events.WordDone, "gate", func(m *events.Message) { m.Via = "operator" }),
		"no last word":       msg("welder", events.WordStatus, "gate"),
		"too large":          msg("welder", events.WordDone, "gate", func(m *events.Message) { m.Content = strings.Repeat("x", 16<<10) }),
	} {
		if answer, err := welder.Tasks(t.Context(), replying("w", gate, m)); err == nil || !strings.Contains(err.Error(), "reply") {
			t.Errorf("a reply that is %s gives %+v, %v", name, answer, err)
		}
	}
	if answer := must(welder.Tasks(t.Context(), replying("other", gate, msg("welder", events.WordFailure, "gate")))); answer.Replied {
		t.Errorf("a worker that does not hold the task is told %+v", answer)
	}

	answer := must(welder.Tasks(t.Context(), replying("w", gate, msg("welder", events.WordDone, "gate"))))
	pump := hold(answer, "pump")
	s.say(msg("planner", events.WordCancel, "pump"))
	if late := must(welder.Tasks(t.Context(), replying("w", pump, msg("welder", events.WordDone, "pump")))); !answer.Replied || late.Replied {
		t.Errorf("a reply is told %+v, and one to a cancelled task %+v", answer, late)
	}

	roof := hold(must(welder.Tasks(t.Context(), takeTask("w"))), "roof")
	if answer := must(welder.Tasks(t.Context(), replying("w", roof, msg("welder", events.WordDone, "roof")))); !answer.Replied || len(answer.Tasks) > 0 {
		t.Errorf("with a task next that asks for trust, a reply is told %+v", answer)
	}
	hold(must(welder.Tasks(t.Context(), takeTask("w"))), "safe")

	r := s.report()
	wantRows(t, findings(r))
	wantRows(t, attestations(r), "gate SOUND 0.7", "roof SOUND 0.7")
}

func TestAReplyAfterTheLeaseDoesNotClaimItsOwnTask(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("role:repairs", "gate"), command("role:repairs", "pump"))
	welder, listing := s.agent("welder"), events.TasksRequest{Pools: takeTask("w").Pools}
	gate := must(welder.Tasks(t.Context(), listing)).Tasks[0].Commitment.ID
	s.wantStatus(200, "true", http.MethodPost, "/v1/agents/welder/claim", fmt.Sprintf(`{"commitment": %d, "worker": "w", "lease": 0.001}`, gate))
	eventually(t, "the lease has run out", func() bool { return len(must(welder.Tasks(t.Context(), listing)).Tasks) == 2 })

	request := takeTask("w")
	request.Reply = &events.TaskReply{Commitment: gate, Event: must(msg("welder", events.WordDone, "gate").Encode())}
	if answer := must(welder.Tasks(t.Context(), request)); !answer.Replied || len(answer.Tasks) != 1 || answer.Tasks[0].Commitment.CorrelationID != "pump" {
		t.Errorf("the reply is told %+v", answer)
	}
	wantRows(t, findings(s.report()))
}

// After a restart no request is in memory, so those of a long line are read ahead.
func TestALongLineIsOfferedInOrderAndWithoutWhatIsRedacted(t *testing.T) {
	t.Parallel()
	s := up(t)
	const tasks, secret = 200, 30
	for n := range tasks {
		s.say(command("role:repairs", fmt.Sprint(n), func(m *events.Message) { m.Content = fmt.Sprint("Repair gate ", n) }))
	}
	s.report()
	s.stop()
	welder := s.up().agent("welder")
	listing := events.TasksRequest{Pools: takeTask("w").Pools, Limit: tasks}
	var want []string
	for n := range tasks {
		want = append(want, fmt.Sprint("Repair gate ", n))
	}
	list := func() []events.Task {
		t.Helper()
		offered := must(welder.Tasks(t.Context(), listing)).Tasks
		if !slices.EqualFunc(offered, want, func(task events.Task, content string) bool { return task.Request.Content == content }) {
			t.Fatalf("%d tasks are offered, and not the %d that were asked in order: %+v", len(offered), len(want), offered)
		}
		return offered
	}
	list()
	s.run("redact", "--message", fmt.Sprint(list()[secret].Request.Seq), "--reason", "private").want(t, 0)
	want = slices.Delete(want, secret, secret+1)
	list()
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

// sayLastOfMany stores m at the end of a long batch, so that the stages have yet to read it on return.
func (s *system) sayLastOfMany(m events.Message) {
	var batch []*nats.Msg
	add := func(m events.Message) {
		batch = append(batch, &nats.Msg{Subject: m.Subject(events.DefaultPrefix), Data: must(m.Encode())})
	}
	for n := range 450 {
		add(command("smith", fmt.Sprint(n)))
		add(msg("smith", events.WordDone, fmt.Sprint(n)))
	}
	add(m)
	_, js := s.connect()
	must(jetstreamext.PublishMsgBatch(s.t.Context(), js, batch))
}

func TestACallSeesACancelThatTheTrackerIsBehindOn(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"claim", "reply"} {
		s := up(t)
		s.say(command("role:repairs", "gate"))
		welder := s.agent("welder")
		gate := must(welder.Tasks(t.Context(), events.TasksRequest{Pools: takeTask("w").Pools})).Tasks[0].Commitment.ID
		claim := longClaim(gate)
		s.wantStatus(200, "true", http.MethodPost, "/v1/agents/welder/claim", claim)

		s.sayLastOfMany(msg("planner", events.WordCancel, "gate"))

		if call == "claim" {
			s.wantStatus(200, "false", http.MethodPost, "/v1/agents/welder/claim", claim)
		} else {
			request := takeTask("w")
			request.Reply = &events.TaskReply{Commitment: gate, Event: must(msg("welder", events.WordDone, "gate").Encode())}
			if answer := must(welder.Tasks(t.Context(), request)); answer.Replied {
				t.Errorf("a reply to a cancelled task is told %+v", answer)
			}
		}
		wantRows(t, findings(s.report()))
	}
}

// A claim is decided on before it is stored, and meanwhile its task may be cancelled and asked for again.
func TestAClaimThatCrossesANewRequestLeavesThatOnOffer(t *testing.T) {
	t.Parallel()
	for _, rules := range []string{"1", "2"} {
		s := up(t, "--rules", rules)
		welder, listing := s.agent("welder"), events.TasksRequest{Pools: takeTask("w").Pools, Wait: events.Duration(20 * time.Second)}
		_, js := s.connect()
		for n := range 40 {
			id := fmt.Sprint(n)
			again := []events.Message{msg("planner", events.WordCancel, id), command("role:repairs", id)}
			s.say(command("role:repairs", id))
			first := must(welder.Tasks(t.Context(), listing)).Tasks[0].Commitment.ID
			var claiming sync.WaitGroup
			claiming.Go(func() {
				s.request(http.MethodPost, "/v1/agents/welder/claim", longClaim(first))
			})
			time.Sleep(time.Duration(n) * 20 * time.Microsecond) // So that they cross in different ways.
			for _, m := range again {
				must(js.PublishAsync(m.Subject(events.DefaultPrefix), must(m.Encode())))
			}
			<-js.PublishAsyncComplete()
			claiming.Wait()
			offered := must(welder.Tasks(t.Context(), listing)).Tasks
			if len(offered) != 1 || offered[0].Commitment.ID == first || rules != "1" && offered[0].Commitment.State != events.StateOpen {
				t.Fatalf("under rules %s, after request %d was made again, the offer is %+v", rules, n, offered)
			}
			s.say(msg("planner", events.WordCancel, id))
		}
	}
}

func TestAClaimOverTheRateIsNotStored(t *testing.T) {
	t.Parallel()
	s := up(t)
	bearer := []string{"Authorization", "Bearer " + s.grant("welder", "--channel", "shop", "--rate", "1")}
	const tasks = 40 // Far more than the rate allows.
	for n := range tasks {
		s.say(command("welder", fmt.Sprint(n)))
	}
	waiting, stored := s.report().Commitments, uint64(tasks)
	claim := func(task int) (status int, c events.Claim) {
		status, answer := s.request(http.MethodPost, "/v1/agents/welder/claim", longClaim(waiting[task].ID), bearer...)
		if status == http.StatusOK {
			c = parse[events.Claim](t, answer)
		}
		if c == (events.Claim{Held: true}) {
			stored++
		}
		return status, c
	}
	var refused, throttled bool
	for task := range tasks {
		status, _ := claim(task)
		refused = refused || status == http.StatusTooManyRequests
		_, renewal := claim(0)
		if throttled = throttled || renewal.Throttled; !renewal.Held {
			t.Fatal("a renewal is not held")
		}
	}
	if !refused || !throttled {
		t.Errorf("a claim was refused: %t, and a renewal throttled: %t", refused, throttled)
	}
	if r := s.report(); r.Messages != stored || len(r.Rejected) > 0 {
		t.Errorf("the record should have %d messages, and has %d and %+v", stored, r.Messages, r.Rejected)
	}
}

func TestAWorkerThatRepliesIsAvailable(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "gate"))
	welder := s.agent("welder")
	gate := must(welder.Tasks(t.Context(), events.TasksRequest{})).Tasks[0].Commitment.ID
	s.wantStatus(200, "true", http.MethodPost, "/v1/agents/welder/claim", longClaim(gate))
	request := takeTask("w")
	request.Reply = &events.TaskReply{Commitment: gate, Event: must(msg("welder", events.WordDone, "gate").Encode())}
	if answer := must(welder.Tasks(t.Context(), request)); !answer.Replied {
		t.Errorf("the reply is told %+v", answer)
	}
	wantRows(t, s.available("repairs"), "welder")
}
