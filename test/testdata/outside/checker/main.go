package main

import (
	"context"
	"fmt"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

func main() {
	fmt.Println(attest.Checker{}.Check(context.Background(), events.WordResponse, "Sure!", attest.CommitmentContext{}))
}
