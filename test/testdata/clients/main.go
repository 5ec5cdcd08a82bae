// Command clients is the Go agent of clients_test.go. agent.py and agent.mts do the same.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
)

var channel = os.Getenv("CHANNEL")

func main() {
	agent := connect(os.Getenv("NAME"))
	commands := map[string]func(context.Context, *client.Agent, []string) error{"serve": serve, "ask": ask, "trust": trust, "record": record}
	if err := commands[os.Args[1]](context.Background(), agent, append(os.Args[2:], "")); err != nil {
		log.Fatal(err)
	}
}

func connect(name string) *client.Agent {
	agent, err := client.Connect(client.Config{Name: name, URL: os.Getenv("NATS_URL"), Channel: channel, Password: os.Getenv("KEEPWORD_TOKEN"), Version: "v7"})
	if err != nil {
		log.Fatal(err)
	}
	return agent
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

func serve(ctx context.Context, agent *client.Agent, args []string) error {
	seconds := func(text string) time.Duration { return time.Duration(number(text) * float64(time.Second)) }
	return agent.Serve(ctx, client.Work{Pools: events.Pools{Roles: []string{channel}}, Lease: seconds(args[0]), Limit: seconds(args[1])}, handle)
}

func handle(ctx context.Context, task events.Task) (client.Result, error) {
	switch task.Request.Content {
	case "steps":
		return client.Result{Content: "three"}, errors.Join(client.Progress(ctx, "one"), client.Progress(ctx, "two"))
	case "failing steps":
		return client.Result{}, errors.Join(client.Progress(ctx, "one"), errors.New("out of gas"))
	case "wait":
		_ = client.Progress(ctx, "waiting")
		<-ctx.Done()
		fmt.Println("stopped:", client.Progress(ctx, "too late"))
		return client.Result{Content: "too late"}, nil
	case "hang":
		select {}
	case "deploy":
		call := events.ToolCall{Name: "deploy", OK: true, Arguments: []byte(`{"to":"prod"}`), Result: []byte(strconv.Quote(strings.Repeat("x", 300_000)))}
		return client.Result{Content: "deployed", Token: "sesame"}, errors.Join(client.Tool(ctx, call), client.Attach(ctx, channel+"/report.txt", []byte("all well")))
	case "lost upload":
		return client.Result{Content: "ok"}, client.Attach(ctx, "no://where", nil)
	case "second upload":
		if client.Attach(ctx, "no://where", nil) == nil {
			return client.Result{}, errors.New("it was stored")
		}
		fallthrough
	case "upload":
		return client.Result{Content: "ok"}, client.Attach(ctx, channel+"/a.txt", []byte("body"))
	case "huge":
		return client.Result{Content: strings.Repeat("x", 8<<20) + "needle"}, nil
	case "large":
		return client.Result{Content: strings.Repeat("é", 200_000) + "needle"}, nil
	case "delegate":
		part := events.Message{Target: "helper of " + channel, Content: "part"}
		r, err := client.Subtask(ctx, part)
		if errors.Is(err, client.ErrNotKept) {
			r, err = client.Subtask(ctx, part)
		}
		if err != nil {
			return client.Result{}, err
		}
		return client.Result{Content: r.Reply.Content}, nil
	case "question":
		r, err := client.Ask(ctx, events.Message{Content: "Which colour?"})
		if err != nil {
			return client.Result{}, err
		}
		return client.Result{Content: "painted " + r.Reply.Content}, nil
	}
	return client.Result{}, errors.New("no such handler")
}

func ask(ctx context.Context, agent *client.Agent, args []string) error {
	request := map[string]func(context.Context, events.Message) (events.Resolution, error){"COMMAND": agent.Command, "QUERY": agent.Query}[args[0]]
	watched := client.WithProgress(ctx, func(status events.Received) {
		if status.Tool != nil {
			status.Content = status.Tool.Name
		}
		fmt.Println("progress:", status.Content)
	})
	r, err := request(watched, events.Message{Target: args[1], Content: args[2], MinTrust: number(args[3])})
	if err != nil && !errors.Is(err, client.ErrNotKept) {
		return err
	}
	fmt.Printf("kept: %t, %s: %s\n", err == nil, r.Judgement, r.Why)
	for _, artefact := range r.Reply.Artefacts {
		body, err := agent.GetArtefact(ctx, artefact.Name)
		if err != nil {
			return err
		}
		fmt.Println("artefact of", len(body), "bytes")
	}
	return nil
}

func trust(ctx context.Context, agent *client.Agent, _ []string) error {
	agents, err := agent.Available(ctx, events.AvailableRequest{Role: channel})
	for _, available := range agents {
		t, err := agent.Trust(ctx, events.TrustRequest{Agent: available.Agent})
		if err != nil {
			return err
		}
		fmt.Printf("%s has %.2f\n", available.Agent, t.Score)
	}
	return err
}

func record(ctx context.Context, agent *client.Agent, _ []string) error {
	caller := connect("caller")
	halve := client.Recorded(caller, agent, events.WordCommand, "halve", func(_ context.Context, n int) (int, error) {
		if n%2 == 1 {
			return 0, errors.New("odd")
		}
		return n / 2, nil
	})
	half, _ := halve(ctx, 6)
	fmt.Println("half:", half)
	_, err := halve(ctx, 7)
	fmt.Println("error:", err)
	_, err = client.Recorded(caller, agent, events.WordCommand, "lazy", func(_ context.Context, n int) (iter.Seq[int], error) {
		return slices.Values([]int{n}), nil
	})(ctx, 1)
	for _, result := range []any{[]func(){func() {}}, errors.New("returned"), []error{nil, errors.New("held")}, []error{nil}, []byte("hello")} {
		_, _ = client.Recorded(caller, agent, events.WordCommand, "give", func(context.Context, int) (any, error) { return result, nil })(ctx, 1)
	}
	return err
}
