// Command verifier keeps the refusal ledgers.
package main

import (
	"context"
	"os"

	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/service/verifier"
)

func main() {
	var source settings.Loader
	cmd := daemon.Command("verifier", "Keep keepword's refusal ledgers", func(ctx context.Context, env daemon.Env) error {
		s, err := source.Load(env.Folder.Path(settings.File))
		if err != nil {
			return err
		}
		return verifier.Run(ctx, env, s)
	})
	source.FileFlag(cmd.Flags())
	source.IdentityFlags(cmd.Flags())
	os.Exit(daemon.Main(cmd))
}
