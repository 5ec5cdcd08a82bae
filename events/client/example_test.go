package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
)

func connect(name string) *client.Agent {
	agent, err := client.Connect(client.Config{Name: name, URL: url})
	if err != nil {
		log.Fatal(err)
	}
	return agent
}

// The same handler says DONE for a COMMAND and RESPONSE for a QUERY.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	asker, shouter := connect("asker"), connect("shouter")
	defer asker.Close()
	defer shouter.Close()

	go func() {
		_ = shouter.Serve(ctx, client.Work{}, func(_ context.Context, task events.Task) (client.Result, error) {
			return client.Result{Content: strings.ToUpper(task.Request.Content)}, nil
		})
	}()

	done, err := asker.Command(ctx, events.Message{Target: "shouter", Content: "hello"})
	fmt.Println(done.Reply.Word, done.Reply.Content, err)
	answer, err := asker.Query(ctx, events.Message{Target: "shouter", Content: "well?"})
	fmt.Println(answer.Reply.Word, answer.Reply.Content, err)
	// Output:
	// DONE HELLO <nil>
	// RESPONSE WELL? <nil>
}

// Command follows a hand-off to whoever has the role, and does not believe a
// DONE against the evidence.
func ExampleAgent_Command() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	owner, foreman, painter := connect("owner"), connect("foreman"), connect("painter")
	defer owner.Close()
	defer foreman.Close()
	defer painter.Close()

	go func() {
		_ = foreman.Serve(ctx, client.Work{}, func(context.Context, events.Task) (client.Result, error) {
			return client.Result{}, client.HandOff("role:painting", "not my trade")
		})
	}()
	go func() {
		work := client.Work{Pools: events.Pools{Roles: []string{"painting"}}}
		_ = painter.Serve(ctx, work, func(context.Context, events.Task) (client.Result, error) {
			return client.Result{Content: "Painted, honest"}, nil
		})
	}()

	outcome, err := owner.Command(ctx, events.Message{Target: "foreman", Content: "Paint the gate", Expect: events.Expect{Artefact: "photo.png"}})
	if errors.Is(err, client.ErrNotKept) {
		fmt.Println(outcome.Reply.Sender, outcome.Reply.Word, outcome.Findings[0].Kind)
	}
	// Output: painter DONE false_done
}

// An agent hears of its own mistakes in its inbox.
func ExampleAgent_Inbox() {
	ctx := context.Background()
	agent := connect("eager")
	defer agent.Close()

	if err := agent.Send(ctx, events.Message{Word: events.WordDone, CorrelationID: "nobody-asked"}); err != nil {
		fmt.Println(err)
	}
	page, err := agent.Inbox(ctx, events.InboxRequest{})
	fmt.Println(page.Items[0].Finding.Kind, err)
	// Output: orphan_reply <nil>
}
