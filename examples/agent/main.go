// Command agent is a Go agent that shouts back whatever it is asked.
//
//	go run ./examples/agent [nats://127.0.0.1:4222]
//	keepword send query hello --agent me --to shouter --wait
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
)

func main() {
	if err := run(append(os.Args, "")[1]); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	agent, err := client.Connect(client.Config{Name: "shouter", URL: url})
	if err != nil {
		return err
	}
	defer agent.Close()
	return agent.Serve(ctx, client.Work{}, func(_ context.Context, task events.Task) (client.Result, error) {
		return client.Result{Content: strings.ToUpper(task.Request.Content)}, nil
	})
}
