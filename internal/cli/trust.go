package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

func trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trust [AGENT]", Short: "Show how far each agent can be believed, and why", Args: arguments(0, 1),
		Example: "  keepword trust\n  keepword trust builder --min 0.7 && ./deploy",
	}
	least := cmd.Flags().Float64("min", 0, "exit with status 1 if the score, or with no AGENT any score, is below this")
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, args []string) (err error) {
		if !(*least >= 0 && *least <= 1) {
			return errors.New("--min must be from 0 to 1")
		}
		var scores []trust.Score
		if len(args) == 0 {
			scores, err = showScores(cmd, c, out)
		} else {
			scores, err = showExplanation(cmd, c, out, args[0])
		}
		for _, s := range slices.DeleteFunc(scores, func(s trust.Score) bool { return s.Score >= *least }) {
			note(cmd, "%s's score of %g is below %g.", s.Agent, s.Score, *least)
			err = daemon.ErrAgainst
		}
		return err
	})
}

func showScores(cmd *cobra.Command, c api.Client, out *output) ([]trust.Score, error) {
	scores, err := listing.Collect(cmd.Context(), listing.Filter{}, c.Scores)
	if err != nil {
		return nil, err
	}
	return scores, out.print(listing.Page[trust.Score]{Rows: scores}, func(p *screen.Printer) {
		if len(scores) == 0 {
			p.Line("No agent has an attestation yet.")
			return
		}
		report.PrintScores(p, "", "AGENT", scores)
	})
}

func showExplanation(cmd *cobra.Command, c api.Client, out *output, agent string) ([]trust.Score, error) {
	e, err := api.Get[trust.Explanation](cmd.Context(), c, api.Path("/v1/trust", agent), nil)
	if err != nil {
		return nil, err
	}
	return []trust.Score{e.Score}, out.print(e, func(p *screen.Printer) {
		report.PrintScores(p, "", "AGENT", []trust.Score{e.Score})
		if e.Attestations == 0 && e.Restored.IsZero() {
			p.Line("")
			p.Line("Nothing speaks for or against %s, so this is the score that everyone starts with.", agent)
			return
		}
		if len(e.Capabilities) > 0 {
			p.Heading("By capability")
			report.PrintScores(p, "  ", "CAPABILITY", e.Capabilities)
		}
		if len(e.Movers) > 0 {
			p.Heading("What moved it most, of %s", screen.Count(e.Attestations, "attestation"))
			screen.Tabulate(p, "  ", []string{"MOVED", "#", "TIME", "CHANNEL", "ID", "ASKED BY", "VERDICT", "WHY"}, e.Movers, func(m trust.Mover) []string {
				return []string{
					fmt.Sprintf("%+.3f", m.Moved), fmt.Sprint(m.ID), report.When(m.Time), m.Channel, m.CorrelationID, m.Requester, verdict(m.Attestation), why(m.Attestation),
				}
			})
		}
	})
}
