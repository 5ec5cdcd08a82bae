// Package shell runs the command lines that the operator has written down.
package shell

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// secrets are keepword's own variables that a command has no business with.
var secrets = []string{
	"KEEPWORD_TOKEN", "KEEPWORD_SEAL_KEY", "KEEPWORD_SIGNING_KEY", "KEEPWORD_EMBEDDINGS_KEY",
	"KEEPWORD_NATS", "KEEPWORD_NATS_PASSWORD", "CATHEDRAL_API_KEY",
}

// Command returns the line as the system's shell would run it, without keepword's
// secrets. When ctx is done, it is killed with its children.
func Command(ctx context.Context, line string) *exec.Cmd {
	cmd := command(ctx, line)
	cmd.Cancel = func() error {
		Kill(cmd.Process)
		return nil
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(secrets, name)
	})
	return cmd
}
