package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/events"
)

// stormChannel is in partition 0, which workers' calls also look at for the operator's records.
const stormChannel = "z14"

// timers measures the longest that a message takes to reach an inbox, and a worker to answer
// a QUERY, while the commitments of a channel in another partition all expire at once.
func (b *bench) timers(ctx context.Context) error {
	n := b.size(50_000)
	var answers sample
	samples, err := b.inTurn(fresh(func() (*system, error) { return b.up(ctx) }, func(s *system) (float64, error) {
		due := time.Now().Add(2*time.Second + b.span(15*time.Second))
		if err := s.setTimers(ctx, n, due); err != nil {
			return 0, err
		}
		if time.Now().After(due) {
			return 0, errors.New("the timers were due before all were set")
		}
		time.Sleep(time.Until(due))
		var delivery, answer float64
		during, ctx := errgroup.WithContext(ctx)
		over := make(chan struct{})
		during.Go(func() error {
			defer close(over)
			return s.awaitAttestations(ctx, n)
		})
		during.Go(func() (err error) { delivery, err = s.slowestDelivery(ctx, over); return err })
		during.Go(func() (err error) { answer, err = s.slowestAnswer(ctx, over); return err })
		err := during.Wait()
		answers = append(answers, answer)
		return delivery, err
	}))
	if err == nil {
		b.judged(fmt.Sprintf("seconds to an inbox at worst, while %d timers fire", n), samples[0], atMost(1, noAim))
		b.row("  to a worker and back", answers)
	}
	return err
}

func (s *system) setTimers(ctx context.Context, n int, due time.Time) (err error) {
	lines := make([]line, n)
	for i := range lines {
		id := fmt.Sprint("job-", i)
		m := events.Message{ID: id, CorrelationID: id, Word: events.WordCommand, Sender: "customer", Target: "sleeper", Channel: stormChannel, Deadline: due}
		lines[i].Message = m
		if lines[i].text, err = m.Encode(); err != nil {
			return err
		}
	}
	_, err = s.handle(ctx, lines, batchSize)
	return err
}

// slowest does one thing after another until something is over, and returns the most seconds that one took.
func slowest(over <-chan struct{}, one func(n int) error) (most float64, _ error) {
	for n := 0; ; n++ {
		took, err := seconds(func() error { return one(n) })
		if err != nil {
			return 0, err
		}
		most = max(most, took)
		select {
		case <-over:
			return most, nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *system) slowestDelivery(ctx context.Context, over <-chan struct{}) (float64, error) {
	agent, err := s.join(ctx, "bystander")
	if err != nil {
		return 0, err
	}
	request := events.InboxRequest{Paging: events.Paging{Wait: events.Duration(time.Minute)}}
	return slowest(over, func(n int) error {
		id := fmt.Sprint("question-", n)
		if err := agent.Send(ctx, events.Message{ID: id, CorrelationID: id, Word: events.WordQuery, Target: "bystander"}); err != nil {
			return err
		}
		page, err := agent.Inbox(ctx, request)
		if request.After = page.Next; err == nil && (len(page.Items) != 1 || page.Items[0].Message.ID != id) {
			err = fmt.Errorf("after %s the inbox has %+v", id, page.Items)
		}
		return err
	})
}

func (s *system) slowestAnswer(ctx context.Context, over <-chan struct{}) (float64, error) {
	asker, err := s.join(ctx, "asker")
	if err == nil {
		err = s.startWorkers(ctx, 1, func() {})
	}
	if err != nil {
		return 0, err
	}
	return slowest(over, func(int) error {
		_, err := asker.Query(ctx, events.Message{Target: "role:" + poolRole, Content: taskText})
		return err
	})
}

func (s *system) awaitAttestations(ctx context.Context, n int) error {
	for {
		if end, err := s.bus.Attestations.End(ctx); err != nil || end.Seq >= uint64(n) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
