package main

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A queue is the limit of a round trip: one stored message to ask, a shared pull
// consumer, and one stored message to answer. It lives on keepword's server, and
// has no claim, rule or verdict.
type queue struct {
	*system
	js jetstream.JetStream
}

// A subject ends in its task's number.
const (
	queueStream   = "QUEUE"
	askSubject    = "queue.ask."
	answerSubject = "queue.answer."
)

func (s *system) newQueue(ctx context.Context) (queue, error) {
	js, err := s.connect(ctx)
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: queueStream, Subjects: []string{"queue.>"}, AllowAtomicPublish: true})
	}
	if err == nil {
		_, err = js.CreateConsumer(ctx, queueStream, jetstream.ConsumerConfig{Durable: "workers", FilterSubject: askSubject + "*"})
	}
	return queue{s, js}, err
}

// connect opens a connection until ctx is done.
func (s *system) connect(ctx context.Context) (jetstream.JetStream, error) {
	conn, err := nats.Connect(s.natsURL, nats.Token(s.client.Token), nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	return jetstream.New(conn)
}

// fill stores lines as tasks, in one batch.
func (q queue) fill(ctx context.Context, lines []line) error {
	msgs := make([]*nats.Msg, len(lines))
	for i, l := range lines {
		msgs[i] = &nats.Msg{Subject: askSubject + "0", Data: l.text}
	}
	_, err := q.bus.Publish(ctx, msgs...)
	return err
}

// startWorkers answers tasks until ctx is done. Each worker has its own connection, and one task at a time.
func (q queue) startWorkers(ctx context.Context, workers int, work func()) error {
	for range workers {
		js, err := q.connect(ctx)
		if err != nil {
			return err
		}
		consumer, err := js.Consumer(ctx, queueStream, "workers")
		if err != nil {
			return err
		}
		_, err = consumer.Consume(func(task jetstream.Msg) {
			work()
			if _, err := js.Publish(ctx, answerSubject+strings.TrimPrefix(task.Subject(), askSubject), []byte("It swings again.")); err == nil {
				_ = task.Ack() // If that is lost, the task is done again.
			}
		}, jetstream.PullMaxMessages(1))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *system) askQueue(ctx context.Context, l load) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	q, err := s.newQueue(ctx)
	if err == nil {
		err = q.startWorkers(ctx, l.workers, func() {})
	}
	if err != nil {
		return 0, err
	}
	// The asker hears of an answer from the stream, and so only once it is on disk.
	var waiting sync.Map // A channel for each task, by its number.
	answers, err := q.js.OrderedConsumer(ctx, queueStream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{answerSubject + "*"}})
	if err != nil {
		return 0, err
	}
	listening, err := answers.Consume(func(answer jetstream.Msg) {
		if answered, ok := waiting.LoadAndDelete(strings.TrimPrefix(answer.Subject(), answerSubject)); ok {
			close(answered.(chan struct{}))
		}
	})
	if err != nil {
		return 0, err
	}
	defer listening.Stop()
	var asked atomic.Int64
	return l.ask(ctx, func(ctx context.Context) error {
		number, answered := strconv.FormatInt(asked.Add(1), 10), make(chan struct{})
		waiting.Store(number, answered)
		if _, err := q.js.Publish(ctx, askSubject+number, []byte(taskText)); err != nil {
			return err
		}
		select {
		case <-answered:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
