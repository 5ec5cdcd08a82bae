package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
	"github.com/keepword/keepword/internal/rules/listing"
)

// A shop is one test's own channel and names.
type shop struct {
	*testing.T
	ctx     context.Context
	channel string
	planner *client.Agent
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	s := &shop{T: t, ctx: ctx, channel: rand.Text()}
	s.planner = s.join("planner")
	return s
}

func (s *shop) name(short string) string { return short + " of " + s.channel }

func (s *shop) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) await(signal <-chan struct{}, what string) {
	s.Helper()
	select {
	case <-signal:
	case <-s.ctx.Done():
		s.Fatalf("gave up waiting until %s", what)
	}
}

func (s *shop) join(name string) *client.Agent {
	agent, err := client.Connect(client.Config{Name: s.name(name), URL: url, Channel: s.channel})
	s.check(err)
	s.Cleanup(agent.Close)
	return agent
}

// serve starts a worker, and returns what stops it and waits for it.
func (s *shop) serve(agent *client.Agent, w client.Work, handle client.Handler) (stop func() error) {
	ctx, cancel := context.WithCancel(s.ctx)
	ended := make(chan error, 1)
	go func() { ended <- agent.Serve(ctx, w, handle) }()
	stop = sync.OnceValue(func() error { cancel(); return <-ended })
	s.Cleanup(func() { _ = stop() })
	return stop
}

func (s *shop) job(id, target string) events.Message {
	return events.Message{ID: id, CorrelationID: id, Word: events.WordCommand, Target: target, Content: id}
}

func (s *shop) wantNoFindings() {
	s.Helper()
	page, err := operator.Findings(s.ctx, listing.Filter{Channel: s.channel})
	if err != nil || len(page.Rows) > 0 {
		s.Errorf("findings: %v, %v", page.Rows, err)
	}
}

func answer(content string) client.Handler {
	return func(context.Context, events.Task) (client.Result, error) { return client.Result{Content: content}, nil }
}

// hang tells of each task that it starts, and works until it is told to stop.
func hang(started chan<- struct{}) client.Handler {
	return func(ctx context.Context, _ events.Task) (client.Result, error) {
		started <- struct{}{}
		<-ctx.Done()
		return client.Result{}, ctx.Err()
	}
}

func TestWhatAHandlerReturnsBecomesTheWord(t *testing.T) {
	s := newShop(t)
	s.serve(s.join("welder"), client.Work{}, func(_ context.Context, task events.Task) (client.Result, error) {
		switch task.Request.Content {
		case "fail":
			return client.Result{}, errors.New("out of gas")
		case "decline":
			return client.Result{}, fmt.Errorf("wrapped: %w", client.Decline("not safe", nil))
		case "panic":
			panic("oops")
		}
		return client.Result{Content: strings.Repeat("x", events.MaxSize)}, nil
	})
	for job, want := range map[string]string{
		"fail": "FAILURE out of gas", "decline": "DECLINE not safe", "panic": "FAILURE panic: oops", "ramble": "FAILURE the DONE could not be sent",
	} {
		r, err := s.planner.Command(s.ctx, s.job(job, s.name("welder")))
		if !errors.Is(err, client.ErrNotKept) || !strings.HasPrefix(string(r.Reply.Word)+" "+r.Reply.Content, want) {
			t.Errorf("%s: %+v, %v; want %s", job, r.Reply, err, want)
		}
	}
	s.wantNoFindings()
}

func TestAPoolGetsEachTaskOnce(t *testing.T) {
	s := newShop(t)
	const jobs = 30
	role := s.name("repairs")
	for n := range jobs / 2 { // These wait for workers that are not there yet.
		s.check(s.planner.Send(s.ctx, s.job(strconv.Itoa(n), "role:"+role)))
	}
	ran := make(chan string, 10*jobs)
	for _, name := range []string{"welder", "welder", "smith", "fitter"} {
		s.serve(s.join(name), client.Work{Pools: events.Pools{Roles: []string{role}}, Concurrency: 2, Lease: time.Hour},
			func(_ context.Context, task events.Task) (client.Result, error) {
				ran <- task.Request.Content
				return client.Result{Content: task.Request.Content}, nil
			})
	}
	var asking sync.WaitGroup
	for n := range jobs { // The first half are retries.
		asking.Go(func() {
			if r, err := s.planner.Command(s.ctx, s.job(strconv.Itoa(n), "role:"+role)); err != nil || r.Reply.Content != strconv.Itoa(n) {
				t.Errorf("job %d: %+v, %v", n, r.Reply, err)
			}
		})
	}
	asking.Wait()
	if len(ran) != jobs {
		t.Errorf("the handlers ran %d times for %d jobs", len(ran), jobs)
	}
	s.wantNoFindings()
}

func TestConcurrentSendsAreEachStoredOnce(t *testing.T) {
	s := newShop(t)
	const jobs = 100
	var sending sync.WaitGroup
	for n := range jobs {
		sending.Go(func() {
			if err := s.planner.Send(s.ctx, s.job(strconv.Itoa(n), s.name("welder"))); err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	page, err := s.join("welder").Inbox(s.ctx, events.InboxRequest{Paging: events.Paging{Limit: 2 * jobs}})
	if err != nil || len(page.Items) != jobs {
		t.Errorf("%d messages of %d arrived: %v", len(page.Items), jobs, err)
	}
}

func TestAnotherWorkerTakesOver(t *testing.T) {
	for name, lease := range map[string]time.Duration{"from the dead": 300 * time.Millisecond, "at once from one that stops": time.Hour} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			first, started, job := s.join("welder"), make(chan struct{}, 1), s.job("j", s.name("welder"))
			stop := s.serve(first, client.Work{Lease: lease}, hang(started))
			s.check(s.planner.Send(s.ctx, job))
			s.await(started, "the job starts")
			if lease == time.Hour {
				s.check(stop())
			}
			first.Close()
			s.serve(s.join("welder"), client.Work{}, answer("second"))
			if r, err := s.planner.Command(s.ctx, job); err != nil || r.Reply.Content != "second" {
				t.Errorf("%+v, %v", r.Reply, err)
			}
			s.wantNoFindings()
		})
	}
}

func TestHeartbeatsGoOnUntilACancel(t *testing.T) {
	s := newShop(t)
	welder, started := s.join("welder"), make(chan struct{}, 2)
	s.serve(welder, client.Work{Lease: 150 * time.Millisecond}, hang(started))
	s.check(s.planner.Send(s.ctx, s.job("j", s.name("welder"))))
	var request events.InboxRequest
	for beats := 0; beats < 3; {
		page, err := s.planner.Inbox(s.ctx, request)
		s.check(err)
		beats, request.After, request.Wait = beats+len(page.Items), page.Next, events.Duration(time.Minute)
	}
	// The only worker can start the second job only if the first one's context ends.
	s.check(s.planner.Send(s.ctx, events.Message{Word: events.WordCancel, CorrelationID: "j"}))
	s.check(s.planner.Send(s.ctx, s.job("next", s.name("welder"))))
	s.await(started, "the first job starts")
	s.await(started, "the second job starts")
}

func TestCommandSaysWhyItCannotWait(t *testing.T) {
	s := newShop(t)
	s.check(s.planner.Send(s.ctx, s.job("j", s.name("nobody"))))
	second := s.job("j", s.name("nobody"))
	second.ID = "another"
	if _, err := s.planner.Command(s.ctx, second); err == nil || !strings.Contains(err.Error(), "opened nothing") {
		t.Errorf("under a live correlation id: %v", err)
	}
	if r, err := s.planner.Query(s.ctx, events.Message{Target: s.name("nobody"), Timeout: time.Millisecond}); !errors.Is(err, client.ErrNotKept) ||
		r.Commitment.State != events.StateExpired || r.Reply != nil {
		t.Errorf("with no answer in time: %+v, %v", r, err)
	}
	if err := s.planner.Send(s.ctx, events.Message{Word: events.WordDone}); !errors.As(err, new(*events.InvalidError)) {
		t.Errorf("a DONE about nothing: %v", err)
	}
	short, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := s.planner.Command(short, s.job("j", s.name("nobody"))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past the context's deadline: %v", err)
	}
}
