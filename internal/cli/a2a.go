package cli

import (
	"cmp"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/a2a"
	"github.com/keepword/keepword/internal/front/recorder"
)

func a2aCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wrap URL", Short: "Stand in front of an A2A agent, and put its tasks on the record", Args: arguments(1, 1),
		Long: "Stand in front of an A2A agent, and put its tasks on the record. It speaks versions 0.3 and 1.0 over JSON-RPC, with streaming.\n" +
			"Give clients its address in place of the agent's. If keepword is down, calls still go through, with a warning.",
		Example: "  keepword a2a wrap http://127.0.0.1:9999 --agent planner",
	}
	var proxy a2a.Proxy
	listen := cmd.Flags().String("listen", "127.0.0.1:7421", "where clients reach the proxy")
	public := cmd.Flags().String("public-url", "", "the proxy's address in the agent's card, if clients reach it through another proxy")
	cmd.Flags().StringVar(&proxy.Channel, "channel", "", "where the tasks are recorded, by default each one's context id")
	withRecorder(cmd, "the name on its card", func(c recorder.Config, args []string) (err error) {
		ctx := cmd.Context()
		proxy.Config, proxy.Rules = c, events.Rules2
		if proxy.Agent, err = a2a.ParseURL(args[0]); err != nil {
			return err
		}
		if *public != "" {
			if proxy.Public, err = a2a.ParseURL(*public); err != nil {
				return fmt.Errorf("--public-url: %w", err)
			}
		}
		if err := proxy.CheckRules(ctx); recorder.IsRefusal(err) {
			return err
		} else if err != nil {
			note(cmd, "keepword: warning: calls will go through, and be recorded once keepword answers: %v", err)
		}
		if err := proxy.ReadCard(ctx); err != nil {
			return err
		}
		if err := cmp.Or(checkParties(proxy.Config), checkFlag("channel", cmp.Or(proxy.Channel, events.DefaultChannel))); err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		note(cmd, "Recording what %s does for %s. Give clients http://%s%s", proxy.Server, proxy.Caller, listener.Addr(), proxy.Agent.EscapedPath())
		return proxy.Serve(ctx, listener)
	})
	return group("a2a", "Put an agent that speaks the Agent2Agent protocol on the record", cmd)
}
