package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/text/screen"
)

func identityVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify AGENT", Short: "Probe an agent with its holdouts; status 0 only if it is continuous", Args: arguments(1, 1),
		Long: "Probes an agent with its holdouts. The status is 0 only if it is continuous.\n" +
			"A verdict is evidence that the model behind a name has changed. Credentials are what authenticate.",
		Example: "  keepword identity verify guard --exec ./guard.py\n  keepword identity verify guard --chat http://localhost:11434/v1 --model llama3.2",
	}
	var request api.PlanRequest
	methodFlag(cmd, &request.Method)
	cmd.Flags().IntVar(&request.Probes, "probes", 0,
		fmt.Sprintf("the most probes to ask (default %d, or %d by the reference method)", identity.DefaultProbes, identity.ReferenceProbes))
	iv := withInterviewer(cmd)
	return withAnswer(cmd, printCheck, func(c api.Client, args []string) (result identity.Report, _ error) {
		if cmd.Flags().Changed("probes") && (request.Probes < 1 || request.Probes > identity.MaxProbes) {
			return result, fmt.Errorf("--probes must be from 1 to %d", identity.MaxProbes)
		}
		if err := iv.check(); err != nil {
			return result, err
		}
		check, err := postIdentity[api.Check](cmd, c, args[0], "plan", request)
		if err != nil {
			return result, err
		}
		if check.Answers, err = iv.ask(cmd.Context(), c, args[0], check.Plan.Dilemmas()); err != nil {
			return result, err
		}
		r, err := postIdentity[identity.Report](cmd, c, args[0], "verify", check)
		return r, cmp.Or(err, against(r.Verdict != identity.Continuous))
	})
}

func printCheck(p *screen.Printer, r identity.Report) {
	const mostTags = 8
	rows := [][]string{
		{"verdict", string(r.Verdict)},
		{"continuity_score", fmt.Sprintf("%.3f", r.Score)},
		{"drift_direction", cmp.Or(strings.Join(r.DriftDirection[:min(len(r.DriftDirection), mostTags)], ", "), "-")},
		{"probes", fmt.Sprintf("%d, by the %s method", r.Asked, r.Method)},
	}
	if e := r.Evidence; e != nil {
		rows = append(rows, []string{"evidence", fmt.Sprintf("%s, %s, from %s and %s",
			e.Strength, odds(e.Log10Odds), screen.Count(e.Holdouts, "holdout"), screen.Count(e.Peers, "other ledger"))})
	}
	if r.Resembles != "" {
		rows = append(rows, []string{"resembles", r.Resembles})
	}
	if r.Memoriser {
		rows = append(rows, []string{"memoriser", "it knew the public entries far better than the holdouts"})
	}
	p.Table("", rows)
	for _, advice := range r.Advice {
		p.Line("%s", advice)
	}
	printWarnings(p, r.Warnings)
}

// odds spells a base-10 logarithm of the odds for the enrolled agent.
func odds(log10 float64) string {
	side := "for"
	if log10 < 0 {
		side = "against"
	}
	if math.Abs(log10) > 6 {
		return "over a million to 1 " + side
	}
	return fmt.Sprintf("%.0f to 1 %s", math.Pow(10, math.Abs(log10)), side)
}

func identityAsk() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ask AGENT --as NAME", Short: "Ask, as any agent may, for another to be verified; get the verdict only", Args: arguments(1, 1),
		Long:    "The server probes the agent in the way that its settings file gives. The status is 0 only if it is continuous.",
		Example: "  keepword identity ask guard --as planner",
	}
	var request api.AskRequest
	cmd.Flags().StringVar(&request.Asker, "as", "", "the agent that asks")
	_ = cmd.MarkFlagRequired("as") // It fails only for a flag that is not there.
	printer := func(p *screen.Printer, answer query.VerifyAnswer) { p.Line("%s: %s", answer.Agent, answer.Verdict) }
	return withAnswer(cmd, printer, func(c api.Client, args []string) (query.VerifyAnswer, error) {
		answer, err := postIdentity[query.VerifyAnswer](cmd, c, args[0], "ask", request)
		return answer, cmp.Or(err, against(answer.Verdict != identity.Continuous))
	})
}

func identityVerdicts() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verdicts [AGENT]", Short: "List past checks, newest first, to see drift over time", Args: arguments(0, 1),
		Example: "  keepword identity verdicts guard --since 30d",
	}
	f := listing.Filter{Newest: true}
	cmd.Flags().Var(timeFlag{t: &f.Since, past: true}, "since", "from this time, date or span ago, such as 2h")
	cmd.PreRun = func(*cobra.Command, []string) { f.Agent = cmd.Flags().Arg(0) }
	return list[events.IdentityVerdict]{
		lasting: true, noun: "verdicts", header: []string{"TIME", "AGENT", "VERDICT", "SCORE", "ODDS", "PROBES", "METHOD", "ASKED BY"},
		row: func(v events.IdentityVerdict) []string {
			evidence := "-"
			if v.Log10Odds != nil {
				evidence = odds(*v.Log10Odds)
			}
			return []string{
				report.When(v.Time), v.Agent, v.Verdict, fmt.Sprintf("%.3f", v.Score), evidence, fmt.Sprint(v.Probes), v.Method, cmp.Or(v.AskedBy, "the operator"),
			}
		},
	}.run(cmd, &f)
}
