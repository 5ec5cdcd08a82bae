// Package run is the attestor as a library, for a main with a policy of its own:
//
//	func main() { os.Exit(run.Main(myPolicy{})) }
//
// To add checks and keep the protocol's table, pass an [attest.DefaultPolicy]
// whose Checker has them. Start `keepword up --without attestor` to make room.
package run

import (
	"context"

	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/service/attestor"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
)

// Main runs the attestor with the process's flags and environment until SIGINT
// or SIGTERM, and returns the exit status. A nil policy is the default one.
func Main(policy attest.Policy) int {
	var source settings.Loader
	cmd := daemon.Command("attestor", "Judge keepword's closed commitments, and keep trust", func(ctx context.Context, env daemon.Env) error {
		s, err := source.Load(env.Folder.Path(settings.File))
		if err != nil {
			return err
		}
		return attestor.Run(ctx, env, policy, s.Checks)
	})
	source.FileFlag(cmd.Flags())
	return daemon.Main(cmd)
}
