package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

// An action is one kind of amendment.
type action struct{ name, noun, done, kinds, short, example string }

func amendCommand() *cobra.Command {
	return group("amend", "Put the record right with a new record; nothing is rewritten",
		action{
			api.Void, "attestation", "Voided", attestationKinds, "Take attestations out of trust",
			`  keepword amend void --agent builder --kind expired --since 2026-03-02T01:00:00Z --until 2026-03-02T04:00:00Z --reason "the network was down"
  keepword amend void 1042 --reason "the check was wrong"`,
		}.command(),
		action{
			api.Acknowledge, "finding", "Acknowledged", findingKinds, "Mark findings as dealt with",
			`  keepword amend acknowledge --kind expired --since 12h --reason "the network was down"`,
		}.command(),
		action{
			api.Cancel, "commitment", "Cancelled", commitmentKinds, "Cancel commitments that are still owed",
			`  keepword amend cancel --channel shop --id job-1 --reason "the planner is gone"`,
		}.command(),
		action{
			api.Reassign, "commitment", "Reassigned", commitmentKinds, "Hand what is still owed to another agent or a pool",
			`  keepword amend reassign --agent welder --to role:welder --reason "its credential was revoked"`,
		}.command())
}

func (a action) command() *cobra.Command {
	cmd := &cobra.Command{Use: a.name + " [" + strings.ToUpper(a.noun) + "...]", Short: a.short, Example: a.example}
	request := api.AmendRequest{Action: a.name}
	var f listing.Filter
	selectionFlags(cmd.Flags(), &f, a.kinds)
	if a.name == api.Reassign {
		cmd.Flags().StringVar(&request.To, "to", "", "an agent, role:NAME or capability:NAME (required)")
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record (required)")
	cmd.Flags().StringVar(&request.By, "by", "", `who, for the record (default "operator")`)
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would be amended")
	return withAnswer(cmd, a.print, func(c api.Client, ids []string) (api.Amended, error) {
		request.IDs, request.Agent, request.Channel, request.CorrelationID = ids, f.Agent, f.Channel, f.CorrelationID
		request.Kind, request.Since, request.Until = f.Kind, f.Since, f.Until
		amended, err := api.Call[api.Amended](cmd.Context(), c, http.MethodPost, "/v1/amendments", request)
		if err == nil && a.name == api.Void && len(ids) == 0 {
			noteIfForgotten(cmd, c, f.Since)
		}
		return amended, err
	})
}

func (a action) print(p *screen.Printer, amended api.Amended) {
	count := screen.Count(len(amended.Rows), a.noun)
	switch {
	case len(amended.Rows) == 0:
		p.Line("No %s that is selected is left to %s.", a.noun, a.name)
		return
	case amended.DryRun:
		p.Line("This would %s %s:", a.name, count)
	default:
		p.Line("%s %s:", a.done, count)
	}
	printTargets(p, amended.Rows)
}

func printTargets(p *screen.Printer, rows []api.Target) {
	screen.Tabulate(p, "  ", nil, rows, func(t api.Target) []string {
		return []string{t.ID, report.When(t.Time), t.Channel, t.CorrelationID, t.Agent, t.Kind}
	})
}
