package attestor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	// maxAsking bounds the open questions to one subject, so that a check which
	// is down does not keep the others waiting.
	maxAsking = 64
	askPause  = 200 * time.Millisecond
)

// A question is what a remote check is sent.
type question struct {
	events.Ref
	Commitment uint64         `json:"commitment"`
	Capability string         `json:"capability"`
	Requester  string         `json:"requester"`
	Agent      string         `json:"agent"`
	Request    jsontext.Value `json:"request"` // The data of the COMMAND and of the DONE.
	Reply      jsontext.Value `json:"reply"`
}

// An answer is what it sends back.
type answer struct {
	OK       *bool  `json:"ok"`
	Evidence string `json:"evidence"`
}

// An asker puts pending checks to their subjects, outside the stage, and stores
// each answer as an input. After a restart it asks again whatever is still
// pending; only the first answer counts.
type asker struct {
	daemon.Env
	record judge.Record
	db     *store.DB
	runner *stage.Runner

	mu     sync.Mutex
	asked  map[uint64]bool // By commitment, for as long as it is pending.
	asking map[string]int  // Open questions by subject.
}

func (a *asker) run(ctx context.Context) error {
	a.asked, a.asking = map[uint64]bool{}, map[string]int{}
	var questions sync.WaitGroup
	defer questions.Wait()
	// Until the runner has caught up, what looks pending may be long answered.
	for a.runner.Await(ctx, 0) != nil {
		if !daemon.Sleep(ctx, askPause) {
			return nil
		}
	}
	for {
		moved, began := a.runner.Moved(), time.Now()
		pending, err := store.View(a.db, judge.Pending)
		if err != nil {
			return err
		}
		for _, p := range a.claim(pending) {
			questions.Go(func() { a.settle(ctx, p) })
		}
		// However many are pending, looking at them takes a small share of the time.
		rest := max(askPause/4, 20*time.Since(began))
		select {
		case <-ctx.Done():
			return nil
		case <-moved:
			daemon.Sleep(ctx, rest)
		}
	}
}

// claim returns the pending checks to ask about now.
func (a *asker) claim(pending []events.CheckPending) (claimed []events.CheckPending) {
	a.mu.Lock()
	defer a.mu.Unlock()
	still := make(map[uint64]bool, len(a.asked))
	for _, p := range pending {
		id := p.Attestation.Commitment
		_, waits := still[p.After] // What it follows is older, so it has been seen.
		if !a.asked[id] && !waits && a.runner.Owns(bus.PartitionOf(p.Channel)) && a.asking[p.Check.Subject] < maxAsking {
			a.asked[id] = true
			a.asking[p.Check.Subject]++
			claimed = append(claimed, p)
		}
		still[id] = a.asked[id]
	}
	a.asked = still
	return claimed
}

func (a *asker) settle(ctx context.Context, p events.CheckPending) {
	var result events.CheckAnswer
	err := bus.Retry(ctx, a.Log, "asking a remote check", func() (err error) {
		result, err = a.ask(ctx, p)
		return err
	})
	if err != nil {
		result = events.CheckAnswer{Outcome: events.Unanswered, Evidence: "could not be asked, since " + err.Error()}
	}
	a.mu.Lock()
	a.asking[p.Check.Subject]--
	a.mu.Unlock()
	if ctx.Err() != nil {
		return // Our stopping is not the check's failure to answer.
	}
	result.Ref, result.Commitment = p.Ref, p.Attestation.Commitment
	_ = bus.Retry(ctx, a.Log, "storing a remote check's answer", func() error { // No error of Instruct is permanent.
		return a.Bus.PublishControl(ctx, bus.PartitionOf(p.Channel), result)
	})
}

// ask returns an error only if the question could not be put.
func (a *asker) ask(ctx context.Context, p events.CheckPending) (events.CheckAnswer, error) {
	if p.Check.Subject == "" {
		return events.CheckAnswer{Outcome: events.Passed}, nil // It only waited for another's check.
	}
	body, err := a.question(ctx, p)
	if err != nil {
		return events.CheckAnswer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.Check.Timeout))
	defer cancel()
	reply, err := a.Bus.Conn.RequestWithContext(ctx, p.Check.Subject, body)
	for errors.Is(err, nats.ErrNoResponders) { // The check may be restarting.
		daemon.Sleep(ctx, askPause)
		reply, err = a.Bus.Conn.RequestWithContext(ctx, p.Check.Subject, body)
	}
	var got answer
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return events.CheckAnswer{Outcome: events.Unanswered, Evidence: fmt.Sprintf("did not answer within %v", p.Check.Timeout)}, nil
	case errors.Is(err, nats.ErrMaxPayload):
		return events.CheckAnswer{}, bus.Permanent(errors.New("the question is larger than the server allows"))
	case err != nil:
		return events.CheckAnswer{}, err
	case json.Unmarshal(reply.Data, &got, jsontext.AllowInvalidUTF8(true)) != nil || got.OK == nil:
		return events.CheckAnswer{Outcome: events.Unanswered, Evidence: `did not answer with {"ok": true} or {"ok": false}`}, nil
	case *got.OK:
		return events.CheckAnswer{Outcome: events.Passed, Evidence: judge.Clip(got.Evidence)}, nil
	}
	return events.CheckAnswer{Outcome: events.Failed, Evidence: judge.Clip(got.Evidence)}, nil
}

func (a *asker) question(ctx context.Context, p events.CheckPending) ([]byte, error) {
	q := question{
		Ref: p.Ref, Commitment: p.Attestation.Commitment, Capability: p.Attestation.Capability,
		Requester: p.Attestation.Requester, Agent: p.Attestation.Agent,
	}
	for seq, data := range map[uint64]*jsontext.Value{p.Request: &q.Request, p.Reply: &q.Reply} {
		m, err := a.record.Message(ctx, seq)
		if errors.Is(err, judge.ErrErased) {
			return nil, bus.Permanent(err)
		}
		if err != nil {
			return nil, err
		}
		// Give a check one shape to read, however the agent sent it.
		*data = m.Data()
		if data.Kind() != '{' {
			*data, _ = json.Marshal(map[string]string{"content": m.Content})
		}
	}
	return json.Marshal(q)
}
