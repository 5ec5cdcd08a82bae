package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

func agentCommand() *cobra.Command {
	return group("agent", "Say who may speak, and where", agentAdd(), agentList(), agentAvailable(),
		agentOffers(api.Suspend, "Offer an agent no task, until it is resumed"), agentOffers(api.Resume, "Offer an agent tasks again"), agentRevoke(), agentAccounts())
}

func agentAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Make a credential, in place of any that the name had", Args: arguments(1, 1),
		Example: "  keepword agent add welder --channel 'shop-*'\n  keepword agent add bridge --channel '*' --relay-for welder,painter\n  keepword agent add ada --reader",
	}
	var g events.Grant
	flags := cmd.Flags()
	flags.StringArrayVar(&g.Channels, "channel", nil, "a channel that it may speak in and read; * is any text; may be repeated")
	flags.StringSliceVar(&g.Agents, "relay-for", nil, "make it a relay that speaks for these agents; * is any text")
	reader := flags.Bool("reader", false, "make it a reader, which opens the dashboard and says nothing")
	flags.BoolVar(&g.Person, "person", false, "it is a person, who can be asked like any agent and is not scored")
	flags.IntVar(&g.Rate, "rate", 100, "an agent's most messages a second, in each partition; 0 for no limit")
	flags.IntVar(&g.MaxOpen, "max-open", 1000, "an agent's most open requests, in each partition; 0 for no limit")
	cmd.MarkFlagsMutuallyExclusive("reader", "relay-for", "rate")
	cmd.MarkFlagsMutuallyExclusive("reader", "relay-for", "person")
	cmd.MarkFlagsMutuallyExclusive("reader", "relay-for", "max-open")
	return withAnswer(cmd, printCredential, func(c api.Client, args []string) (api.Credential, error) {
		g.Name, g.Role = args[0], events.RoleAgent
		switch {
		case *reader:
			g.Role, g.Rate, g.MaxOpen = events.RoleReader, 0, 0
		case len(g.Agents) > 0:
			g.Role, g.Rate, g.MaxOpen = events.RoleRelay, 0, 0
		}
		return api.Call[api.Credential](cmd.Context(), c, http.MethodPost, "/v1/grants", g)
	})
}

func printCredential(p *screen.Printer, c api.Credential) {
	p.Line("The token of the %s %s. Only its digest is kept, so it is not shown again:", c.Role, c.Name)
	p.Line("  %s", c.Token)
	p.Heading("How to use it")
	p.Line("  HTTP: as a bearer token, in KEEPWORD_TOKEN, or as the password when a browser asks.")
	if c.Permissions != nil {
		p.Line("  NATS: as the password of the user %s, with the inbox prefix _INBOX.%s", c.Name, events.EscapeName(c.Name))
		p.Heading("On a NATS server of your own, give its user in the account %s these permissions", access.AgentAccount)
		list := func(subjects []string) string { return `["` + strings.Join(subjects, `", "`) + `"]` }
		p.Line("  permissions: {")
		p.Line("    publish: {allow: %s}", list(c.Permissions.Publish))
		p.Line("    subscribe: {allow: %s}", list(c.Permissions.Subscribe))
		p.Line("  }")
	}
	if c.Open {
		p.Heading("Open mode is on")
		p.Line("  Any local program can still do without a credential. Start keepword with --require-credentials to end that.")
	}
}

func agentList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the grants", Args: arguments(0, 0), Example: "  keepword agent list"}
	return list[events.Grant]{
		lasting: true, noun: "grants", header: []string{"NAME", "ROLE", "CHANNELS", "SPEAKS FOR", "RATE", "MAX OPEN"},
		row: func(g events.Grant) []string {
			if g.Person {
				g.Role += ", a person"
			}
			if g.Revoked {
				g.Role += ", revoked"
			}
			return []string{g.Name, string(g.Role), strings.Join(g.Channels, " "), strings.Join(g.Agents, " "), limitText(g.Rate), limitText(g.MaxOpen)}
		},
	}.run(cmd, new(listing.Filter))
}

func limitText(n int) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n)
}

func agentRevoke() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a credential, at once", Args: arguments(1, 1), Example: "  keepword agent revoke welder"}
	return withAnswer(cmd, printRevoked, func(c api.Client, args []string) (r revoked, err error) {
		if r.Grant, err = api.Call[events.Grant](cmd.Context(), c, http.MethodDelete, api.Path("/v1/grants", args[0]), nil); err != nil {
			return r, err
		}
		live, err := listing.Collect(cmd.Context(), listing.Filter{Agent: r.Name, State: commitment.Live}, c.Commitments)
		if err != nil {
			note(cmd, "warning: what it still owes is not known: %v", err)
		}
		for _, c := range live {
			if c.Obligor == r.Name {
				r.Owes = append(r.Owes, api.Target{ID: fmt.Sprint(c.ID), Ref: c.Ref, Agent: c.Obligor, Kind: string(c.Kind), Time: c.Opened})
			}
		}
		return r, nil
	})
}

type revoked struct {
	events.Grant
	Owes []api.Target `json:"owes"`
}

func printRevoked(p *screen.Printer, r revoked) {
	p.Line("Revoked the %s %s.", r.Role, r.Name)
	printOwed(p, r.Owes)
}

func agentAccounts() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accounts", Short: "Print the two accounts, for a NATS server of your own", Args: arguments(0, 0),
		Example: "  keepword agent accounts > accounts.conf",
	}
	prefix := cmd.Flags().String("prefix", events.DefaultPrefix, "the first token of every subject")
	out := withOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		config := access.Accounts(*prefix, "{user: keepword, password: $KEEPWORD_NATS_PASSWORD}", "")
		return out.print(map[string]string{"config": config}, func(p *screen.Printer) {
			for line := range strings.SplitSeq(strings.TrimSpace(config), "\n") {
				p.Line("%s", line)
			}
		})
	}
	return cmd
}
