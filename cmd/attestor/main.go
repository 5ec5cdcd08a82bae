// Command attestor judges closed commitments by the default policy, and keeps trust.
package main

import (
	"os"

	"github.com/keepword/keepword/cmd/attestor/run"
)

func main() { os.Exit(run.Main(nil)) }
