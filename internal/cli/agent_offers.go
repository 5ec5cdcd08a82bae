package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

func agentOffers(action, short string) *cobra.Command {
	cmd := &cobra.Command{Use: action + " NAME", Short: short, Args: arguments(1, 1), Example: "  keepword agent " + action + ` welder --reason "version 2 lies"`}
	request := api.AmendRequest{Action: action}
	cmd.Flags().StringVar(&request.Reason, "reason", "no reason given", "why, for the record")
	cmd.Flags().StringVar(&request.By, "by", "", `who, for the record (default "operator")`)
	printDone := func(p *screen.Printer, done api.Amended) {
		if action == api.Resume {
			p.Line("%s is offered tasks again.", request.Agent)
			return
		}
		p.Line("%s is offered no task, and can claim none, until it is resumed. It may finish what it has in hand.", request.Agent)
		printOwed(p, done.Rows)
	}
	return withAnswer(cmd, printDone, func(c api.Client, args []string) (api.Amended, error) {
		request.Agent = args[0]
		done, err := api.Call[api.Amended](cmd.Context(), c, http.MethodPost, "/v1/amendments", request)
		if e, _ := c.Explain(cmd.Context(), trust.Question{Agent: request.Agent}); err == nil && e.Unheard {
			note(cmd, "warning: %s %s", e.Agent, report.Unheard(e.Name))
		}
		return done, err
	})
}

func printOwed(p *screen.Printer, owed []api.Target) {
	if len(owed) > 0 {
		p.Heading("It still owes %s", screen.Count(len(owed), "commitment"))
		printTargets(p, owed)
		p.Line("What it cannot do will stall or expire against it. Move that with `keepword amend reassign --agent NAME --to TARGET --reason WHY`.")
	}
}

func agentAvailable() *cobra.Command {
	cmd := &cobra.Command{
		Use: "available TARGET", Short: "List who is asking for a pool's tasks, the best first", Args: arguments(1, 1),
		Example: "  keepword agent available role:welder",
	}
	asker := withAgent(cmd, "who asks, if the token is an agent's")
	return withAnswer(cmd, printAvailable, func(c api.Client, args []string) (events.Availability, error) {
		var r events.AvailableRequest
		switch kind, name, _ := strings.Cut(args[0], ":"); {
		case kind == "role" && name != "":
			r.Role = name
		case kind == "capability" && name != "":
			r.Capability = name
		default:
			return events.Availability{}, errors.New("the target must be role:NAME or capability:NAME")
		}
		return api.Agent{Client: c, Name: cmp.Or(*asker, "operator")}.Available(cmd.Context(), r)
	})
}

func printAvailable(p *screen.Printer, a events.Availability) {
	if len(a.Agents) == 0 {
		p.Line("Nobody is asking for its tasks.")
		return
	}
	screen.Tabulate(p, "", []string{"AGENT", "SCORE", "RECENT", "ATTESTATIONS", "IN"}, a.Agents, func(t events.Trust) []string {
		if t.Person {
			return []string{t.Agent, "a person"}
		}
		return []string{t.Agent, fmt.Sprintf("%.2f", t.Score), fmt.Sprintf("%.2f", t.Recent), fmt.Sprint(t.Attestations), cmp.Or(t.Capability, "all its work")}
	})
}
