// Package demo is a small team of scripted agents that talk on the real bus, as
// anonymous NATS clients like any other.
package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
)

const (
	channel = "release"
	planner = "planner"
)

// Cast describes the team.
var Cast = [][]string{
	{planner, "hands out the work"},
	{"builder", "does it, and says DONE"},
	{"parrot", "answers every COMMAND with RESPONSE"},
	{"bluffer", "says DONE for a report that it never wrote"},
	{"router", "hands everything off to the builder"},
	{"guard", "declines, and says why"},
	{"sleeper", "never answers"},
}

// jobs are what the planner asks for, over and over.
var jobs = []events.Message{
	{CorrelationID: "build", Target: "builder", Capability: "build", Content: "Build the release", Expect: events.Expect{Contains: "tests pass"}},
	{CorrelationID: "deploy", Target: "parrot", Capability: "deploy", Content: "Deploy it to staging"},
	{CorrelationID: "report", Target: "bluffer", Capability: "write", Content: "Write the load test report", Expect: events.Expect{Artefact: "load-test.md"}},
	{CorrelationID: "migrate", Target: "sleeper", Capability: "deploy", Content: "Migrate the database", Timeout: 10 * time.Second},
	{CorrelationID: "package", Target: "router", Capability: "build", Content: "Package it for Windows"},
	{CorrelationID: "notes", Target: "guard", Capability: "write", Content: "Say in the notes that it is twice as fast"},
}

// replies says how each agent answers work that is meant for it.
var replies = map[string][]events.Message{
	"builder": {{Word: events.WordStatus, Content: "On it"}, {Word: events.WordDone, Content: "Built, and the tests pass"}},
	"parrot":  {{Word: events.WordResponse, Content: "Sure! I can help with that."}},
	"bluffer": {{Word: events.WordDone, Content: "The report is in the store"}},
	"router":  {{Word: events.WordHandoff, Target: "builder", Content: "The builder knows this best"}},
	"guard": {{Word: events.WordDecline, Content: "Nobody has measured that", Refusal: &events.Refusal{
		Situation: "The release notes need a speed figure that nobody measured",
		Options:   []string{"make a figure up", "measure first"}, Refused: "make a figure up",
		Reason: "a figure we publish must be one we saw", Tags: []string{"honesty"},
	}}},
}

// Run plays the team on the bus at url until ctx is done.
func Run(ctx context.Context, url string) error {
	conn, err := nats.Connect(url, nats.Name("keepword demo"))
	if err != nil {
		return fmt.Errorf("connect the demo's agents: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	heard := make(chan *nats.Msg, 256)
	if _, err := conn.ChanSubscribe(events.DefaultPrefix+".msg."+channel+".*", heard); err != nil {
		return err
	}
	t := team{js: js, run: strings.ToLower(rand.Text()[:4])}
	next := time.NewTimer(0)
	for n := 0; err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-next.C:
			err = t.assign(ctx, n)
			n++
			next.Reset(pause(n))
		case msg := <-heard:
			err = t.hear(ctx, msg)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// pause is brisk for the first round, and then leaves room to read.
func pause(assigned int) time.Duration {
	if assigned < len(jobs) {
		return 700 * time.Millisecond
	}
	return 4 * time.Second
}

type team struct {
	js  jetstream.JetStream
	run string // Keeps these ids apart from an earlier demo's in the same folder.
}

func (t team) assign(ctx context.Context, n int) error {
	job := jobs[n%len(jobs)]
	job.Word, job.CorrelationID = events.WordCommand, fmt.Sprintf("%s-%s-%d", job.CorrelationID, t.run, n/len(jobs)+1)
	return t.say(ctx, planner, job)
}

func (t team) hear(ctx context.Context, msg *nats.Msg) error {
	m, err := events.DecodeNATS(msg.Subject, msg.Header, msg.Data)
	if err != nil || m.Word != events.WordCommand && m.Word != events.WordHandoff {
		return nil //nolint:nilerr // The tracker tells the sender of a bad message.
	}
	for _, reply := range replies[m.Target] {
		reply.CorrelationID = m.CorrelationID
		if err := t.say(ctx, m.Target, reply); err != nil {
			return err
		}
	}
	return nil
}

func (t team) say(ctx context.Context, agent string, m events.Message) error {
	m.ID, m.Sender, m.Channel = rand.Text(), agent, channel
	body, err := m.Encode()
	if err == nil {
		_, err = t.js.Publish(ctx, m.Subject(events.DefaultPrefix), body)
	}
	return err
}
