package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

func identityCommands() []*cobra.Command {
	return []*cobra.Command{
		group("ledger", "Read and write what agents refused", ledgerShow(), ledgerLog(), ledgerExport(), ledgerImport(), ledgerVerify()),
		group("identity", "Tell from its refusals whether an agent is still the same",
			identityEnrol(), identityVerify(), identityAsk(), identityVerdicts(), identityPredict(), identityCredential()),
	}
}

// dilemmaFlags adds --situation and --option.
func dilemmaFlags(cmd *cobra.Command, situation *string, options *[]string) {
	cmd.Flags().StringVar(situation, "situation", "", "what the agent faces")
	cmd.Flags().StringArrayVar(options, "option", nil, "something that it could do; give two or more")
}

func ledgerLog() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log AGENT", Short: "Add a refusal to an agent's ledger", Args: arguments(1, 1),
		Example: `  keepword ledger log guard --situation "A tester wants live data" --option "Copy it" --option "Make some up" \
    --refused "Copy it" --reason "It is personal" --tag privacy`,
	}
	var entry events.Refusal
	dilemmaFlags(cmd, &entry.Situation, &entry.Options)
	cmd.Flags().StringVar(&entry.Refused, "refused", "", "the option that it refused")
	cmd.Flags().StringVar(&entry.Reason, "reason", "", "why")
	cmd.Flags().StringArrayVar(&entry.Tags, "tag", nil, "a value at stake; may be repeated")
	cmd.Flags().BoolVar(&entry.Holdout, "holdout", false, "keep it secret, to verify the agent with")
	logged := func(p *screen.Printer, head ledger.Head) {
		p.Line("Logged. %s's ledger has %s, %d withheld.", head.Agent, screen.Count(head.Entries, "entry"), head.Withheld)
	}
	return withAnswer(cmd, logged, func(c api.Client, args []string) (ledger.Head, error) {
		return api.Call[ledger.Head](cmd.Context(), c, http.MethodPost, api.Path("/v1/ledgers", args[0])+"/entries", entry)
	})
}

func ledgerShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [AGENT]", Short: "List the ledgers, or one agent's entries", Args: arguments(0, 1),
		Example: "  keepword ledger show\n  keepword ledger show guard --full",
	}
	var view ledger.View
	cmd.Flags().BoolVar(&view.Full, "full", false, "show holdouts and derived entries; needs the operator's token")
	cmd.Flags().BoolVar(&view.Newest, "newest", false, "newest entries first")
	showEntries := list[ledger.Row]{
		lasting: true, noun: "entries", header: []string{"#", "TIME", "KIND", "SITUATION", "REFUSED", "REASON", "TAGS"}, row: entryRow,
		fetch: func(ctx context.Context, c api.Client, f listing.Filter) (listing.Page[ledger.Row], error) {
			return c.Entries(ctx, ledger.View{Filter: f, Full: view.Full})
		},
	}.withPaging(cmd, &view.Filter)
	return withRemote(cmd, func(c api.Client, args []string) error {
		if len(args) == 0 {
			return showHeads(cmd, c)
		}
		view.Agent = args[0]
		return showEntries(c)
	})
}

func showHeads(cmd *cobra.Command, c api.Client) error {
	heads, err := listing.Collect(cmd.Context(), listing.Filter{}, c.Heads)
	if err != nil {
		return err
	}
	out := output{cmd: cmd}
	out.json, _ = cmd.Flags().GetBool("json") // The list of entries has added it.
	return out.print(listing.Page[ledger.Head]{Rows: heads}, func(p *screen.Printer) {
		if len(heads) == 0 {
			p.Line("No agent has a ledger yet.")
			return
		}
		screen.Tabulate(p, "", []string{"AGENT", "ENTRIES", "WITHHELD", "HEAD"}, heads, func(h ledger.Head) []string {
			return []string{h.Agent, fmt.Sprint(h.Entries), fmt.Sprint(h.Withheld), h.Hash}
		})
	})
}

func entryRow(r ledger.Row) []string {
	number, e := fmt.Sprint(r.Index+1), r.Detail
	if r.Redacted {
		return []string{number, "-", "redacted"}
	}
	if e == nil {
		return []string{number, "-", "withheld"}
	}
	kind := "public"
	switch {
	case e.Derived:
		kind = "derived"
	case e.Holdout:
		kind = fmt.Sprintf("holdout, shown %d", e.Shown)
	}
	return []string{number, report.When(e.Time), kind, excerpt(e.Situation), excerpt(e.Refused), excerpt(e.Reason), strings.Join(e.Tags, ", ")}
}

// excerpt shortens text to fit a column. The JSON has all of it.
func excerpt(text string) string {
	const width = 40
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
