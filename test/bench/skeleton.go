package main

import (
	"context"
	"errors"
	"os/exec"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

// The skeleton is the limit that keepword's design sets for one task at a time. On keepword's
// server it stores the same seven records in the same order, and answers the same calls. It has
// no rule, state, query or JSON: each record is one word, and each call waits for one signal.

const skeletonAgent = "worker"

func (b *bench) skeleton(ctx context.Context) (*system, error) {
	return b.launch(ctx, func(dir string) *exec.Cmd { return playing(ctx, roleSkeleton, dir) })
}

// wordOf returns a message that is only its word.
func wordOf(word events.Word) *nats.Msg {
	m := events.Message{Channel: events.DefaultChannel, Sender: skeletonAgent}
	return &nats.Msg{Subject: m.Subject(events.DefaultPrefix), Data: []byte(word)}
}

func runSkeleton(ctx context.Context, b *bus.Bus, ready *zerolog.Event) error {
	store := func(msg *nats.Msg) error {
		_, err := b.JS.PublishMsg(ctx, msg)
		return err
	}
	offered, held, judged := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	facts := make(chan []byte, 3) // Those of one task.
	answers := map[events.Call]func(*nats.Msg) error{
		events.CallOutcome: func(*nats.Msg) error { return <-judged },
		events.CallClaim:   func(*nats.Msg) error { return errors.Join(store(wordOf(events.WordStatus)), <-held) },
		events.CallTasks: func(call *nats.Msg) error {
			if len(call.Data) > 0 {
				return store(wordOf(events.WordDone))
			}
			return <-offered
		},
	}
	for call, answer := range answers {
		_, err := b.Conn.Subscribe(call.Subject(b.Prefix, skeletonAgent), func(msg *nats.Msg) {
			if answer(msg) == nil {
				_ = msg.Respond(nil) // With no answer, the caller times out.
			}
		})
		if err != nil {
			return err
		}
	}
	if err := b.Conn.Flush(); err != nil {
		return err
	}
	ready.Msg("ready")

	track := func(word events.Word) {
		switch word {
		case events.WordCommand:
			offered <- nil
		case events.WordStatus:
			held <- nil
		}
		facts <- []byte(word)
	}
	record := func(ctx context.Context) error {
		for {
			select {
			case fact := <-facts:
				if err := store(&nats.Msg{Subject: b.Subject("commitments", "0"), Data: fact}); err != nil {
					return err
				}
			case <-ctx.Done():
				return nil
			}
		}
	}
	attest := func(word events.Word) {
		if word == events.WordDone {
			judged <- store(&nats.Msg{Subject: b.Subject("attestations", "0"), Data: []byte(word)})
		}
	}
	return daemon.Together(ctx, record, eachWord(b.Messages, track), eachWord(b.Commitments, attest))
}

func eachWord(stream *bus.Stream, handle func(events.Word)) daemon.Task {
	return func(ctx context.Context) error {
		return stream.Tail(ctx, 1, func(r bus.Record) error {
			handle(events.Word(r.Data))
			return nil
		})
	}
}

// askSkeleton is askWorkers for the skeleton, whose agents are as bare.
func (s *system) askSkeleton(ctx context.Context, l load) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	asker, err1 := s.joinSkeleton(ctx)
	worker, err2 := s.joinSkeleton(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return 0, err
	}
	s.workers.Go(func() {
		for err := error(nil); err == nil; { // After an error, the asker's call times out.
			err = errors.Join(worker.call(ctx, events.CallTasks, ""), worker.call(ctx, events.CallClaim, ""), worker.call(ctx, events.CallTasks, events.WordDone))
		}
	})
	return l.ask(ctx, func(ctx context.Context) error {
		if _, err := asker.PublishMsg(ctx, wordOf(events.WordCommand)); err != nil {
			return err
		}
		return asker.call(ctx, events.CallOutcome, "")
	})
}

type bareAgent struct{ jetstream.JetStream }

// joinSkeleton connects an agent until ctx is done.
func (s *system) joinSkeleton(ctx context.Context) (bareAgent, error) {
	conn, err := nats.Connect(s.natsURL, nats.NoReconnect(), nats.CustomInboxPrefix(nats.InboxPrefix+skeletonAgent))
	if err != nil {
		return bareAgent{}, err
	}
	context.AfterFunc(ctx, conn.Close)
	js, err := jetstream.New(conn)
	return bareAgent{js}, err
}

func (a bareAgent) call(ctx context.Context, c events.Call, reply events.Word) error {
	ctx, cancel := context.WithTimeout(ctx, bus.QueryTimeout)
	defer cancel()
	_, err := a.Conn().RequestWithContext(ctx, c.Subject(events.DefaultPrefix, skeletonAgent), []byte(reply))
	return err
}

// floor measures how near to the queue one task at a time could come, if keepword's own work took no time.
func (b *bench) floor(ctx context.Context) error {
	l := loads[0]
	l.tasks = b.size(l.tasks)
	up := func() (*system, error) { return b.up(ctx) }
	samples, err := b.inTurn(
		fresh(up, func(s *system) (float64, error) { return s.askWorkers(ctx, l) }),
		fresh(func() (*system, error) { return b.skeleton(ctx) }, func(s *system) (float64, error) { return s.askSkeleton(ctx, l) }),
		fresh(up, func(s *system) (float64, error) { return s.askQueue(ctx, l) }))
	if err != nil {
		return err
	}
	ours, skeleton, queue := samples[0], samples[1], samples[2]
	b.row("keepword, tasks a second: 1 working, 1 waiting", ours)
	b.row("the skeleton", skeleton)
	b.row("the queue", queue)
	b.row("  keepword against the skeleton", ours.over(skeleton))
	b.row("  the skeleton against the queue", skeleton.over(queue))
	return nil
}
