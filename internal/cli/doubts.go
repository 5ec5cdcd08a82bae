package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

func doubtsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doubts", Short: "List the DONEs that nobody has checked, the most doubtful first", Args: arguments(0, 0),
		Example: "  keepword doubts\n  keepword doubts --agent support --since yesterday",
	}
	var f listing.Filter
	flags := cmd.Flags()
	flags.StringVar(&f.Agent, "agent", "", "only this agent's")
	flags.StringVar(&f.Channel, "channel", "", "only in this channel")
	windowFlags(flags, &f.Since, &f.Until)
	flags.IntVar(&f.Limit, "limit", 20, fmt.Sprint("the most rows to print, up to ", listing.MaxLimit))
	out := withTable(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if f.Limit == 0 || *out.csv && !flags.Changed("limit") {
			f.Limit = listing.MaxLimit
		}
		doubts, err := c.Doubts(cmd.Context(), f)
		if err == nil && f.Agent != "" && doubts.Ranked == 0 {
			noteIfUnheard(cmd, c, f.Agent)
		}
		if err == nil && *out.csv {
			for _, text := range leftOut(doubts) {
				note(cmd, "%s", text)
			}
			return screen.CSV(cmd.OutOrStdout(), report.DoubtHeader, doubts.Rows, report.DoubtRow)
		}
		return show(out.output, doubts, err, printDoubts)
	})
}

func printDoubts(p *screen.Printer, d api.Doubts) {
	if d.Ranked+d.Unreadable == 0 {
		p.Line("No DONE was found that lacks both a check and a review.")
	} else if d.Ranked > 0 {
		screen.Tabulate(p, "", report.DoubtHeader, d.Rows, report.DoubtRow)
		p.Line("")
		p.Line("These are the first %d of %s with no check or review. `keepword review` goes through them.", len(d.Rows), screen.Count(d.Ranked, "DONE"))
		p.Line("This is advice, and no finding. %s", d.Quality.Text)
	}
	if d.Cut {
		p.Line("There may be older ones, which were not ranked; --until reaches them.")
	}
	printLeftOut(p, d)
}

func printLeftOut(p *screen.Printer, d api.Doubts) {
	for _, text := range leftOut(d) {
		p.Line("%s", text)
	}
}

// leftOut says which DONEs a ranking could not see.
func leftOut(d api.Doubts) (sentences []string) {
	if !d.Forgotten.IsZero() {
		sentences = append(sentences, report.ForgottenText(d.Forgotten))
	}
	if d.Unreadable > 0 {
		sentences = append(sentences, "The archive cannot be read now, which leaves out "+screen.Count(d.Unreadable, "DONE")+" with no check or review. `keepword status` says why.")
	}
	return sentences
}
