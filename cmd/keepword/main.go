// Command keepword is the command line, and with "up" the whole system in one
// process.
package main

import (
	"os"

	"github.com/keepword/keepword/internal/cli"
	"github.com/keepword/keepword/internal/service/daemon"
)

func main() { os.Exit(daemon.Main(cli.New())) }
