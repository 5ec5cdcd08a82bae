package attestor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/state/store"
)

// lookPause is the least time between two looks at the pending checks.
const lookPause = 10 * time.Millisecond

// An asker puts pending DONEs to their checks, outside the stage, and stores
// each answer as an input. After a restart it asks again whatever is still
// pending; only the first answer counts.
type asker struct {
	daemon.Env
	local  map[string]settings.Check
	record judge.Record
	db     *store.DB
	runner *stage.Runner

	mu     sync.Mutex
	asked  map[question]bool // For as long as it is pending.
	asking map[string]int    // Open questions by check, so that one which is down keeps no other waiting.
}

// A question is one check of one DONE.
type question struct {
	commitment uint64
	name       string
}

func (a *asker) run(ctx context.Context) error {
	a.asked, a.asking = map[question]bool{}, map[string]int{}
	var questions sync.WaitGroup
	defer questions.Wait()
	// Until the runner has caught up, what looks pending may be long answered.
	for a.runner.Await(ctx, 0) != nil {
		if !daemon.Sleep(ctx, 200*time.Millisecond) {
			return nil
		}
	}
	for {
		moved, began := a.runner.Moved(), time.Now()
		pending, err := store.View(a.db, judge.Pending)
		if err != nil {
			return err
		}
		a.claim(pending, func(p events.CheckPending, name string) { questions.Go(func() { a.settle(ctx, p, name) }) })
		// However many are pending, looking at them takes a small share of the time.
		rest := max(lookPause, 20*time.Since(began))
		select {
		case <-ctx.Done():
			return nil
		case <-moved:
			daemon.Sleep(ctx, rest)
		}
	}
}

// claim calls ask for each question that is to be put now.
func (a *asker) claim(pending []events.CheckPending, ask func(p events.CheckPending, name string)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	still, seen := make(map[question]bool, len(a.asked)), make(map[uint64]bool, len(pending))
	for _, p := range pending {
		// What it follows is older, so it has been seen.
		ready := !seen[p.After] && a.runner.Owns(bus.PartitionOf(p.Channel))
		seen[p.Attestation.Commitment] = true
		for name, c := range judge.Questions(p) {
			q := question{p.Attestation.Commitment, name}
			if queue := cmp.Or(name, c.Subject); ready && !a.asked[q] && a.asking[queue] < a.local[name].Limit() {
				a.asked[q] = true
				a.asking[queue]++
				ask(p, name)
			}
			still[q] = a.asked[q]
		}
	}
	a.asked = still
}

func (a *asker) settle(ctx context.Context, p events.CheckPending, name string) {
	c := judge.Questions(p)[name]
	var got check.Answer
	err := bus.Retry(ctx, a.Log, "asking a remote check", func() (err error) {
		got, err = a.ask(ctx, p, name, c)
		return err
	})
	if err != nil {
		got = check.Answer{Outcome: events.Unanswered, Why: "could not be asked, since " + err.Error()}
	}
	a.mu.Lock()
	a.asking[cmp.Or(name, c.Subject)]--
	a.mu.Unlock()
	if ctx.Err() != nil {
		return // Our stopping is not the check's failure to answer.
	}
	if got.Outcome == events.Unanswered {
		a.Log.Warn().Str("check", cmp.Or(name, c.Subject)).Str("channel", p.Channel).Str("correlation_id", p.CorrelationID).Msg("the check " + got.Why)
	}

	answer := events.CheckAnswer{Ref: p.Ref, Commitment: p.Attestation.Commitment, Check: name, Outcome: got.Outcome, Evidence: got.Why}
	if name == "" {
		answer.Evidence = cmp.Or(got.Why, judge.Clip(got.Output)) // Rules 1 have no other place for it.
	} else if got.Output != "" {
		answer.Output = a.store(ctx, p, events.CheckOutput{Ref: p.Ref, Commitment: answer.Commitment, Check: name, Text: got.Output})
	}
	a.store(ctx, p, answer)
}

// store tries until ctx is done, and returns the sequence of the record.
func (a *asker) store(ctx context.Context, p events.CheckPending, body events.Body) (seq uint64) {
	_ = bus.Retry(ctx, a.Log, "storing a remote check's answer", func() error {
		msg, err := bus.Control(a.Bus.LogSubject(bus.PartitionOf(p.Channel), bus.KindControl), body)
		if err == nil {
			seq, err = a.Bus.Publish(ctx, msg)
		}
		return err
	})
	return seq
}

// ask returns an error only if the question could not be put.
func (a *asker) ask(ctx context.Context, p events.CheckPending, name string, c events.RemoteCheck) (none check.Answer, _ error) {
	var target check.Check = check.Subject{Conn: a.Bus.Conn, Name: c.Subject}
	if c.Subject == "" {
		if name == "" {
			return check.Answer{Outcome: events.Passed}, nil // It only waited for another's check.
		}
		var err error
		if target, err = a.local[name].Open(); err != nil {
			return none, bus.Permanent(fmt.Errorf("its %w", err))
		}
		if target == nil {
			return none, bus.Permanent(errors.New("the attestor's settings file has no command or URL for it"))
		}
	}
	request, err1 := a.record.Message(ctx, p.Request)
	reply, err2 := a.record.Message(ctx, p.Reply)
	if err := cmp.Or(err1, err2); errors.Is(err, judge.ErrErased) {
		return none, bus.Permanent(err)
	} else if err != nil {
		return none, err
	}
	whole, err := query.WholeReply(ctx, a.Bus, reply, p.Reply)
	if errors.Is(err, query.ErrNotWhole) {
		return none, bus.Permanent(err)
	} else if err != nil {
		return none, err
	}
	return check.Ask(ctx, target, check.Question{
		Ref: p.Ref, Commitment: p.Attestation.Commitment, Capability: p.Attestation.Capability,
		Requester: p.Attestation.Requester, Agent: p.Attestation.Agent, Request: check.DataOf(request), Reply: whole,
	}, c.Timeout)
}
