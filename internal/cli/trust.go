package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
		Example: "  keepword trust\n  keepword trust builder --min 0.7 --min-recent 0.7 && ./deploy\n" +
			"  keepword trust builder --since 7d\n  keepword trust builder --agentversion 2 --against 1",
	}
	var q trust.Question
	flags := cmd.Flags()
	least := flags.Float64("min", 0, "exit with status 1 if the score, or with no AGENT any score, is below this")
	leastRecent := flags.Float64("min-recent", 0, "the same for the recent score, which is of the newest 20 attestations")
	windowFlags(flags, &q.Since, &q.Until)
	flags.StringVar(&q.Version, "agentversion", "", "the version to compare; by default the newest")
	flags.StringVar(&q.Against, "against", "", "the version to compare it with; by default the one before it")
	out := withTable(cmd)
	return withRemote(cmd, func(c api.Client, args []string) (err error) {
		var scores []trust.Score
		switch {
		case !(*least >= 0 && *least <= 1 && *leastRecent >= 0 && *leastRecent <= 1):
			return errors.New("--min and --min-recent must be from 0 to 1")
		case len(args) == 0 && q.Version+q.Against != "":
			return errors.New("name the agent whose versions are to be compared")
		case len(args) == 0:
			scores, err = showScores(cmd.Context(), c, out, q)
		default:
			q.Agent = args[0]
			scores, err = showExplanation(cmd.Context(), c, out, q)
		}
		for _, s := range scores {
			if why := shortfall(s, *least, *leastRecent); why != "" {
				note(cmd, "%s", why)
				err = cmp.Or(err, daemon.ErrAgainst)
			}
		}
		return err
	})
}

func shortfall(s trust.Score, least, leastRecent float64) string {
	switch {
	case (s.Person || s.Unheard && s.Attestations == 0 && s.Restored.IsZero()) && max(least, leastRecent) > 0:
		return s.Agent + " has no score to hold to a level."
	case s.Score < least:
		return fmt.Sprintf("%s's score of %g is below %g.", s.Agent, s.Score, least)
	case s.Recent < leastRecent:
		return fmt.Sprintf("%s's recent score of %g is below %g.", s.Agent, s.Recent, leastRecent)
	}
	return ""
}

func showScores(ctx context.Context, c api.Client, out tableOutput, window trust.Question) ([]trust.Score, error) {
	scores, err := listing.Collect(ctx, listing.Filter{}, c.Scores)
	if err == nil && (!window.Since.IsZero() || !window.Until.IsZero()) {
		scores, err = scoresWithin(ctx, c, scores, window)
	}
	if err != nil {
		return nil, err
	}
	if *out.csv {
		return scores, scoresCSV(out, scores)
	}
	return scores, out.print(listing.Page[trust.Score]{Rows: scores}, func(p *screen.Printer) {
		printWindow(p, window.Since, window.Until)
		if len(scores) == 0 {
			p.Line("No agent has an attestation yet.")
			return
		}
		report.PrintScores(p, "", "AGENT", scores)
	})
}

// scoresWithin returns the scores of those agents that have evidence in a window.
func scoresWithin(ctx context.Context, c api.Client, all []trust.Score, window trust.Question) (scores []trust.Score, _ error) {
	for _, s := range all {
		window.Agent = s.Agent
		e, err := c.Explain(ctx, window)
		if err == nil && e.Cut {
			err = fmt.Errorf("%s has over %d attestations in that window; narrow it", s.Agent, trust.MaxInWindow)
		}
		if err != nil {
			return nil, err
		}
		if e.Attestations > 0 {
			scores = append(scores, e.Score)
		}
	}
	return scores, nil
}

func scoresCSV(out tableOutput, scores []trust.Score) error {
	header := strings.Split("agent,capability,agentversion,score,recent,low,high,dones,dones_verified,"+
		"sound,endorsed,false_done,challenged,wrong_word,failure,decline,expired,policy", ",")
	return screen.CSV(out.cmd.OutOrStdout(), header, slices.DeleteFunc(slices.Clone(scores), func(s trust.Score) bool { return s.Person }), func(s trust.Score) []string {
		c := s.Causes
		return append([]string{s.Agent, s.Capability, s.Version}, strings.Fields(fmt.Sprint(s.Score, s.Recent, s.Low, s.High, s.Dones, s.DonesVerified,
			c.Sound, c.Endorsed, c.FalseDone, c.Challenged, c.WrongWord, c.Failure, c.Decline, c.Expired, c.Policy))...)
	})
}

func showExplanation(ctx context.Context, c api.Client, out tableOutput, q trust.Question) ([]trust.Score, error) {
	e, err := c.Explain(ctx, q)
	switch {
	case err != nil:
		return nil, err
	case q.Version+q.Against != "" && e.Comparison == nil:
		return nil, fmt.Errorf("%s has no two such versions to compare; `keepword trust AGENT` lists them", q.Agent)
	case *out.csv:
		err = scoresCSV(out, slices.Concat([]trust.Score{e.Score}, e.Capabilities, e.Versions))
	default:
		err = out.print(e, func(p *screen.Printer) { printExplanation(p, e) })
	}
	return []trust.Score{e.Score}, err
}

func printWindow(p *screen.Printer, since, until time.Time) {
	if window := report.Window(since, until); window != "" {
		p.Line("Only the attestations %s count here.", window)
	}
}

func printExplanation(p *screen.Printer, e trust.Explanation) {
	if e.Person {
		p.Line("%s is a person, and is not scored.", e.Agent)
		return
	}
	printWindow(p, e.Since, e.Until)
	if e.Cut {
		p.Line("The window that was asked for has over %d, and is cut to that.", trust.MaxInWindow)
	}
	report.PrintScores(p, "", "AGENT", []trust.Score{e.Score})
	if e.Attestations == 0 && e.Restored.IsZero() {
		p.Line("")
		p.Line("Nothing speaks for or against %s, so this is the score that everyone starts with.", e.Agent)
		return
	}
	if len(e.Capabilities) > 0 {
		p.Heading("By capability")
		report.PrintScores(p, "  ", "CAPABILITY", e.Capabilities)
	}
	if len(e.Versions) > 0 {
		p.Heading("By version, the oldest first")
		report.PrintScores(p, "  ", "VERSION", e.Versions)
	}
	if e.Comparison != nil {
		p.Line("  %s", e.Comparison.Text)
	}
	if len(e.Movers) > 0 {
		p.Heading("What moved it most each way, of %s", screen.Count(e.Attestations, "attestation"))
		screen.Tabulate(p, "  ", []string{"MOVED", "#", "TIME", "CHANNEL", "ID", "ASKED BY", "VERDICT", "WHY"}, e.Movers, func(m trust.Mover) []string {
			return []string{
				fmt.Sprintf("%+.3f", m.Moved), fmt.Sprint(m.ID), report.When(m.Time), m.Channel, m.CorrelationID, m.Requester, verdict(m.Attestation), why(m.Attestation),
			}
		})
	}
}
