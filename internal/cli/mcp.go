package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/mcp"
	"github.com/keepword/keepword/internal/front/recorder"
	"github.com/keepword/keepword/internal/service/daemon"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp --agent NAME", Short: "Give a model the tools of one agent, as an MCP server on standard input and output", Args: arguments(0, 0),
		Example: "  keepword mcp --agent reviewer --role review\n  keepword mcp wrap --agent assistant -- my-mcp-server --its-flag",
	}
	cmd.AddCommand(mcpWrapCommand())
	server := &mcp.Server{Version: daemon.Version()}
	agent := withAgent(cmd, "the only name that the model speaks in")
	withPools(cmd, &server.Pools)
	cmd.Flags().StringVar(&server.Channel, "channel", events.DefaultChannel, "the channel of a message that names none")
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if err := cmp.Or(checkFlag("agent", *agent), checkFlag("channel", server.Channel)); err != nil {
			return err
		}
		// With the operator's token, a prediction would show the model holdouts.
		server.Agent = api.Agent{Client: api.Client{URL: c.URL}, Name: *agent}
		if strings.HasPrefix(c.Token, access.TokenPrefix) {
			server.Agent.Client.Token = c.Token
		}
		return server.Run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	})
}

func mcpWrapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wrap [flags] -- COMMAND [ARG...]", Short: "Run any MCP server, and put its tool calls on the record", Args: arguments(1, -1),
		Long: "Run any MCP server, and put its tool calls on the record. A call is a COMMAND, or a QUERY if the tool is marked read-only;\n" +
			"its result is DONE or RESPONSE, and the server's own error FAILURE. If keepword is down, calls still go through, with a warning.",
		Example: "  keepword mcp wrap --agent assistant --server files -- npx @modelcontextprotocol/server-filesystem .",
	}
	cmd.Flags().SetInterspersed(false)
	channel := cmd.Flags().String("channel", events.DefaultChannel, "where the calls are recorded")
	return withRecorder(cmd, "the command's name", func(c recorder.Config, args []string) error {
		c.Server = cmp.Or(c.Server, filepath.Base(args[0]))
		if err := cmp.Or(checkParties(c), checkFlag("channel", *channel)); err != nil {
			return err
		}
		return mcp.Proxy{Config: c, Channel: *channel}.Run(cmd.Context(), args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
	})
}
