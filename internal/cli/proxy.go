package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/recorder"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
)

// withRecorder is withRemote for a proxy. Its server has no name unless one was given.
func withRecorder(cmd *cobra.Command, defaultServer string, run func(c recorder.Config, args []string) error) *cobra.Command {
	agent := withAgent(cmd, `who makes the calls, by default "client"`)
	server := cmd.Flags().String("server", "", "who answers them, by default "+defaultServer)
	var source settings.Loader
	source.FileFlag(cmd.Flags())
	source.ObservedFlags(cmd.Flags())
	return withRemote(cmd, func(c api.Client, args []string) error {
		s, err := source.Load(daemon.Folder(cmd.Flag("data").Value.String()).Path(settings.File))
		if err != nil {
			return err
		}
		c.Waiting = nil // The recorder tries again by itself.
		return run(recorder.Config{
			Client: c, Caller: cmp.Or(*agent, "client"), Server: *server, Options: s.Observed,
			Warn: func(format string, args ...any) { note(cmd, format, args...) },
		}, args)
	})
}

func checkParties(c recorder.Config) error {
	if c.Caller == c.Server {
		return errors.New("--agent and --server must differ, since work for oneself earns no trust")
	}
	return cmp.Or(checkFlag("agent", c.Caller), checkFlag("server", c.Server))
}
