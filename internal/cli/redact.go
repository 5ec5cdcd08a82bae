package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/redact"
	"github.com/keepword/keepword/internal/text/screen"
)

func redactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "redact {--message SEQ | --agent AGENT --entry N} --reason WHY", Short: "Erase a message's body or a ledger entry's text, for good",
		Args: arguments(0, 0), DisableFlagsInUseLine: true,
		Example: `  keepword redact --message 1042 --reason "it held an API key"
  keepword redact --agent guard --entry 3 --reason "it named a customer" --dry-run`,
	}
	var request redact.Request
	flags := cmd.Flags()
	flags.Uint64Var(&request.Message.Seq, "message", 0, "the message's sequence: the # that trace shows")
	flags.StringVar(&request.Message.Stream, "stream", events.StreamMessages, "the message's stream: MESSAGES or REFUSALS")
	flags.StringVar(&request.Agent, "agent", "", "whose ledger")
	flags.Uint64Var(&request.Entry, "entry", 0, "which entry, from 1")
	actFlags(cmd, &request.By, &request.Reason)
	flags.BoolVar(&request.DryRun, "dry-run", false, "only show what would be erased")
	cmd.MarkFlagsOneRequired("message", "agent")
	cmd.MarkFlagsMutuallyExclusive("message", "agent")
	cmd.MarkFlagsRequiredTogether("agent", "entry")
	return withAnswer(cmd, printRedaction, func(c api.Client, _ []string) (redact.Erasure, error) {
		return api.Call[redact.Erasure](cmd.Context(), c, http.MethodPost, "/v1/redactions", request)
	})
}

func printRedaction(p *screen.Printer, result redact.Erasure) {
	verb := "Erased"
	if result.DryRun {
		verb = "This would erase"
	}
	p.Line("%s the text of %s:", verb, screen.Count(len(result.Erased), "record"))
	screen.Tabulate(p, "  ", nil, result.Erased, func(e proof.Envelope) []string {
		row := []string{fmt.Sprintf("%s #%d", e.Stream, e.Seq), report.When(e.Time), e.Kind, e.Channel, e.CorrelationID}
		if e.Link != nil {
			row[3], row[4] = e.Link.Agent, fmt.Sprintf("entry %d", e.Link.Index+1)
		}
		return row
	})
	p.Heading("Beyond its reach")
	for _, place := range result.Beyond {
		p.Line("  - %s", place)
	}
}
