package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/text/screen"
)

// A list is a command that prints one page of rows.
type list[V any] struct {
	noun        string // Also the end of its route, unless fetch is set.
	fetch       func(context.Context, api.Client, listing.Filter) (listing.Page[V], error)
	header      []string
	row         func(V) []string
	state, kind string // The usage of those flags, if the list has them.
	lasting     bool   // No row of it is ever forgotten.
}

// A tableOutput is how a command prints rows.
type tableOutput struct {
	*output
	csv *bool
}

// withTable adds --json and --csv.
func withTable(cmd *cobra.Command) tableOutput {
	out := tableOutput{withOutput(cmd), cmd.Flags().Bool("csv", false, "print every row as CSV, which is safe to open in a spreadsheet")}
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return out
}

// selectionFlags adds the flags that pick rows of any list.
func selectionFlags(flags *pflag.FlagSet, f *listing.Filter, kind string) {
	flags.StringVar(&f.Agent, "agent", "", "only this agent's")
	flags.StringVar(&f.Channel, "channel", "", "only in this channel")
	flags.StringVar(&f.CorrelationID, "id", "", "only under this correlation id; needs --channel")
	flags.StringVar(&f.Kind, "kind", "", kind)
	windowFlags(flags, &f.Since, &f.Until)
}

func (l list[V]) command(short, example string) *cobra.Command {
	cmd := &cobra.Command{Use: l.noun, Short: short, Example: example, Args: arguments(0, 0)}
	var f listing.Filter
	selectionFlags(cmd.Flags(), &f, l.kind)
	if l.state != "" {
		cmd.Flags().StringVar(&f.State, "state", "", l.state)
	}
	oldest := cmd.Flags().Bool("oldest", false, "oldest first, instead of newest first")
	cmd.PreRun = func(*cobra.Command, []string) { f.Newest = !*oldest }
	return l.run(cmd, &f)
}

// run makes printing a page the command's work.
func (l list[V]) run(cmd *cobra.Command, f *listing.Filter) *cobra.Command {
	printPage := l.withPaging(cmd, f)
	return withRemote(cmd, func(c api.Client, _ []string) error { return printPage(c) })
}

// withPaging adds the flags for paging, and returns what prints the page.
func (l list[V]) withPaging(cmd *cobra.Command, f *listing.Filter) func(api.Client) error {
	limit := cmd.Flags().Uint("limit", 50, "the most rows to print; 0 for all")
	cmd.Flags().StringVar(&f.After, "after", "", "go on after an earlier page")
	out := withTable(cmd)
	return func(c api.Client) error {
		if *out.csv && !cmd.Flags().Changed("limit") {
			*limit = 0 // A spreadsheet has no place to say that there is more.
		}
		page, err := l.fill(cmd.Context(), c, *f, int(*limit))
		if err == nil && len(page.Rows) == 0 && !l.lasting {
			noteIfForgotten(cmd, c, f.Since)
		}
		if err == nil && *out.csv {
			return screen.CSV(cmd.OutOrStdout(), l.header, page.Rows, l.row)
		}
		return show(out.output, page, err, func(p *screen.Printer, page listing.Page[V]) {
			if len(page.Rows) == 0 {
				p.Line("No %s.", l.noun)
				return
			}
			screen.Tabulate(p, "", l.header, page.Rows, l.row)
			if page.Next != "" {
				p.Line("There may be more: add --after %q", page.Next)
			}
		})
	}
}

// fill asks until it has limit rows, since the server may answer with fewer.
func (l list[V]) fill(ctx context.Context, c api.Client, f listing.Filter, limit int) (page listing.Page[V], _ error) {
	if l.fetch == nil {
		l.fetch = func(ctx context.Context, c api.Client, f listing.Filter) (listing.Page[V], error) {
			return api.Get[listing.Page[V]](ctx, c, "/v1/"+l.noun, api.Parameters(f))
		}
	}
	for {
		f.Limit = listing.MaxLimit
		if limit > 0 {
			f.Limit = min(limit-len(page.Rows), f.Limit)
		}
		part, err := l.fetch(ctx, c, f)
		if err != nil {
			return page, err
		}
		page.Rows, page.Next, f.After = append(page.Rows, part.Rows...), part.Next, part.Next
		if part.Next == "" || limit > 0 && len(page.Rows) >= limit {
			return page, nil
		}
	}
}

const (
	commitmentKinds  = "COMMAND or QUERY"
	findingKinds     = "a kind of finding, such as false_done, expired or wrong_word"
	attestationKinds = "done, false_done, wrong_word, failure, decline, expired or review; or a verdict"
)

func commitmentsCommand() *cobra.Command {
	return list[events.Commitment]{
		noun: "commitments", kind: commitmentKinds, state: "live, or a state such as OPEN or EXPIRED",
		header: []string{"#", "OPENED", "CHANNEL", "ID", "KIND", "REQUESTER", "OBLIGOR", "STATE", "DUE", "CLOSED", "TOOK", "NOTE"},
		row: func(c events.Commitment) []string {
			due, closed, took := "-", "-", "-"
			if !c.Ended.IsZero() {
				closed, took = report.When(c.Ended), report.Took(c)
			}
			remark := c.WaitingOn
			if c.Retried {
				remark = "It was asked again."
			}
			if !c.Due.IsZero() {
				due = report.When(c.Due)
			}
			return []string{
				fmt.Sprint(c.ID), report.When(c.Opened), c.Channel, c.CorrelationID, string(c.Kind), c.Requester, report.Holder(c), report.State(c),
				due, closed, took, remark,
			}
		},
	}.command("List who owes or owed what", "  keepword commitments --state live --agent builder\n  keepword commitments --state failed --since yesterday --csv")
}

func findingsCommand() *cobra.Command {
	return list[events.Finding]{
		noun: "findings", kind: findingKinds, state: "open or acknowledged",
		header: []string{"FINDING", "TIME", "CHANNEL", "WHAT HAPPENED"},
		fetch: func(ctx context.Context, c api.Client, f listing.Filter) (listing.Page[events.Finding], error) {
			f.Details, f.Limit = true, min(f.Limit, views.MaxDetailed)
			return c.Findings(ctx, f)
		},
		row: func(f events.Finding) []string {
			f.Text = report.Told(f)
			if f.Acknowledged != "" {
				f.Text += " (Acknowledged: " + f.Acknowledged + ")"
			}
			return []string{f.ID, report.When(f.Time), f.Channel, f.Text}
		},
	}.command("List what went wrong", "  keepword findings --kind false_done --since 24h")
}

func attestationsCommand() *cobra.Command {
	return list[events.Attestation]{
		noun: "attestations", kind: attestationKinds,
		header: []string{"#", "TIME", "CHANNEL", "ID", "AGENT", "KIND", "VERDICT", "WHY"},
		row: func(a events.Attestation) []string {
			return []string{fmt.Sprint(a.ID), report.When(a.Time), a.Channel, a.CorrelationID, a.Agent, judge.KindOf(a), verdict(a), why(a)}
		},
	}.command("List the evidence behind trust", "  keepword attestations --agent builder --kind expired\n  keepword attestations --kind challenged")
}

func activityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "activity AGENT", Short: "List what an agent has said, with its text", Args: arguments(1, 1),
		Example: "  keepword activity welder --since 18:00",
	}
	var f listing.Filter
	var agent string
	windowFlags(cmd.Flags(), &f.Since, &f.Until)
	oldest := cmd.Flags().Bool("oldest", false, "oldest first, instead of newest first")
	printPage := list[commitment.Said]{
		noun: "messages", header: []string{"#", "TIME", "CHANNEL", "ID", "WORD", "TO", "TEXT"},
		fetch: func(ctx context.Context, c api.Client, f listing.Filter) (listing.Page[commitment.Said], error) {
			return api.Get[listing.Page[commitment.Said]](ctx, c, api.Path("/v1/activity", agent), api.Parameters(f))
		},
		row: func(s commitment.Said) []string {
			if s.Inferred {
				s.Word += " (inferred)"
			}
			return []string{fmt.Sprint(s.Seq), report.When(s.Time), s.Channel, s.CorrelationID, string(s.Word), s.Target, strings.Join(strings.Fields(s.Content), " ")}
		},
	}.withPaging(cmd, &f)
	return withRemote(cmd, func(c api.Client, args []string) error {
		agent, f.Newest = args[0], !*oldest
		err := printPage(c)
		if err == nil {
			noteIfUnheard(cmd, c, agent)
		}
		return err
	})
}

func verdict(a events.Attestation) string {
	text := fmt.Sprintf("%s %g, %s", a.Verdict, a.Confidence, a.Basis)
	switch {
	case a.Voided != "":
		return text + ", voided"
	case a.Revoked:
		return text + ", revoked"
	}
	return text
}

func why(a events.Attestation) string {
	text := a.Reason
	if len(a.Violations) > 0 && a.Word == events.WordDone {
		text += fmt.Sprintf(": %s, but %s", a.Violations[0].Description, a.Violations[0].Evidence)
	}
	if len(a.Violations) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(a.Violations)-1)
	}
	if a.Inferred {
		text += " (the word was inferred)"
	}
	if a.Voided != "" {
		text += " (voided: " + a.Voided + ")"
	}
	return text
}

// noteIfUnheard keeps an empty list about a misspelt name from being taken for a clean one.
func noteIfUnheard(cmd *cobra.Command, c api.Client, agent string) {
	if e, _ := c.Explain(cmd.Context(), trust.Question{Agent: agent}); e.Unheard {
		note(cmd, "%s %s", agent, report.Unheard(e.Name))
	}
}

// noteIfForgotten warns of a selection that reaches back into what is forgotten.
func noteIfForgotten(cmd *cobra.Command, c api.Client, since time.Time) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second) // The totals wait for services that the list did not need.
	defer cancel()
	if totals, _ := c.Totals(ctx); totals.Forgotten.After(since) {
		note(cmd, "%s", report.ForgottenText(totals.Forgotten))
	}
}
