package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
)

// timers measures the longest that a message takes to reach an inbox, while the
// commitments of a channel in another partition all expire at once.
func (b *bench) timers(ctx context.Context) error {
	n := b.size(50_000)
	samples, err := b.inTurn(fresh(func() (*system, error) { return b.up(ctx) }, func(s *system) (float64, error) {
		due := time.Now().Add(2*time.Second + b.span(15*time.Second))
		if err := s.setTimers(ctx, n, due); err != nil {
			return 0, err
		}
		if time.Now().After(due) {
			return 0, errors.New("the timers were due before all were set")
		}
		time.Sleep(time.Until(due))
		return s.slowestDelivery(ctx, n)
	}))
	if err == nil {
		b.judged(fmt.Sprintf("seconds to an inbox at worst, while %d timers fire", n), samples[0], atMost(1, noAim))
	}
	return err
}

func (s *system) setTimers(ctx context.Context, n int, due time.Time) (err error) {
	lines := make([]line, n)
	for i := range lines {
		id := fmt.Sprint("job-", i)
		m := events.Message{ID: id, CorrelationID: id, Word: events.WordCommand, Sender: "customer", Target: "sleeper", Channel: "storm", Deadline: due}
		lines[i].Message = m
		if lines[i].text, err = m.Encode(); err != nil {
			return err
		}
	}
	_, err = s.handle(ctx, lines, batchSize)
	return err
}

// slowestDelivery sends one message after another to an inbox, until n expiries are judged.
func (s *system) slowestDelivery(ctx context.Context, n int) (slowest float64, _ error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	agent, err := s.join(ctx, "bystander")
	if err != nil {
		return 0, err
	}
	judged := make(chan error, 1)
	go func() { judged <- s.awaitAttestations(ctx, n) }()
	request := events.InboxRequest{Paging: events.Paging{Wait: events.Duration(time.Minute)}}
	for sent := 0; ; sent++ {
		id := fmt.Sprint("question-", sent)
		took, err := seconds(func() error {
			if err := agent.Send(ctx, events.Message{ID: id, CorrelationID: id, Word: events.WordQuery, Target: "bystander"}); err != nil {
				return err
			}
			page, err := agent.Inbox(ctx, request)
			if request.After = page.Next; err == nil && (len(page.Items) != 1 || page.Items[0].Message.ID != id) {
				err = fmt.Errorf("after %s the inbox has %+v", id, page.Items)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		slowest = max(slowest, took)
		select {
		case err := <-judged:
			return slowest, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *system) awaitAttestations(ctx context.Context, n int) error {
	for {
		if end, err := s.bus.Attestations.End(ctx); err != nil || end.Seq >= uint64(n) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
