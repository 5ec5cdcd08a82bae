package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

func proveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prove {CHANNEL ID | --agent AGENT [--entry N]}", Short: "Write a receipt for one commitment or one refusal",
		Example: "  keepword prove shop job-1 > receipt.json\n  keepword prove --agent guard --entry 3 > receipt.json", DisableFlagsInUseLine: true,
	}
	agent := cmd.Flags().String("agent", "", "prove an entry of this agent's ledger")
	entry := cmd.Flags().Uint("entry", 0, "which entry, from 1 (default: the newest)")
	commitment := cmd.Flags().Uint("commitment", 0, "which commitment under the id, by its # (default: the newest)")
	withOutput(cmd) // A receipt is JSON either way.
	return withRemote(cmd, func(c api.Client, args []string) error {
		switch {
		case *agent != "" && len(args) == 0:
			return printReceipt(cmd, c, api.Path("/v1/receipts/ledgers", *agent), url.Values{"entry": {fmt.Sprint(*entry)}})
		case *agent == "" && len(args) == 2:
			return printReceipt(cmd, c, api.Path("/v1/receipts/commitments", args...), url.Values{"commitment": {fmt.Sprint(*commitment)}})
		}
		return fmt.Errorf("usage: %s", cmd.UseLine())
	})
}

func printReceipt(cmd *cobra.Command, c api.Client, path string, parameters url.Values) error {
	receipt, err := api.Get[proof.Receipt](cmd.Context(), c, path, parameters)
	if err != nil {
		return err
	}
	return screen.JSONLine(cmd.OutOrStdout(), receipt)
}

func checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "checkpoint", Short: "Write a signed checkpoint of the record, to keep elsewhere", Args: arguments(0, 0),
		Example: "  keepword checkpoint > checkpoint.json\n  keepword checkpoint --agent guard > guard.head.json",
	}
	agent := cmd.Flags().String("agent", "", "add the proof of where this agent's ledger ends, for ledger verify")
	withOutput(cmd) // A checkpoint is JSON either way.
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if *agent != "" {
			return printReceipt(cmd, c, api.Path("/v1/receipts/ledgers", *agent), url.Values{"closed": {"true"}})
		}
		signed, err := newestCheckpoint(cmd, c)
		if err != nil {
			return err
		}
		if signed.Stale != "" {
			note(cmd, "warning: this is not of the newest records: %s", signed.Stale)
		}
		return screen.JSON(cmd.OutOrStdout(), signed.Checkpoint)
	})
}

// A receiptCheck is what checking a receipt found.
type receiptCheck struct {
	Valid   bool           `json:"valid"`
	Detail  string         `json:"detail,omitzero"`
	Key     string         `json:"key,omitzero"`
	Records []proof.Record `json:"records"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check RECEIPT --key KEY", Short: "Verify a receipt with only the public key", Args: arguments(1, 1),
		Example: "  keepword check receipt.json --key keepword.pub",
	}
	readKeys, out := withKeys(cmd), withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := readKeys(true)
		if err != nil {
			return err
		}
		text, err := readSmall(cmd, args[0])
		if err != nil {
			return err
		}
		receipt, err := proof.OpenReceipt(text, keys...)
		if err != nil {
			check := receiptCheck{Detail: err.Error()}
			return cmp.Or(out.print(check, func(p *screen.Printer) { p.Line("The receipt does not hold: %s.", check.Detail) }), daemon.ErrAgainst)
		}
		check := receiptCheck{Valid: true, Key: receipt.Checkpoint.Key}
		for _, proven := range receipt.Records {
			check.Records = append(check.Records, proven.Record)
		}
		return out.print(check, check.print)
	}
	return cmd
}

func (c receiptCheck) print(p *screen.Printer) {
	p.Line("The receipt holds. The holder of that key signed a record with these in it:")
	screen.Tabulate(p, "  ", nil, c.Records, func(r proof.Record) []string {
		return []string{report.When(r.Time), fmt.Sprintf("%s #%d", r.Stream, r.Seq), recordText(r)}
	})
}

// recordText says what a record of a receipt says.
func recordText(r proof.Record) string {
	if !r.IsOpen() && r.Link != nil {
		return fmt.Sprintf("%s's entry %d has the hash %s; its text is left out", r.Link.Agent, r.Link.Index+1, r.Link.Hash)
	}
	if !r.IsOpen() {
		return fmt.Sprintf("%s for %q in %s; its text is redacted", r.Kind, r.CorrelationID, r.Channel)
	}
	m, f, _ := bundle.Stored(r).Decode(events.NewestRules) // It is only shown, and no proof rests on this.
	switch body := f.Body.(type) {
	case events.Transition:
		return fmt.Sprintf("%s's %s %q in %s is %s, owed by %s", body.Requester, body.Kind, body.CorrelationID, body.Channel, body.State, report.Holder(body.Commitment))
	case events.Attestation:
		return fmt.Sprintf("%s: %s (%s)", body.Agent, verdict(body), why(body))
	case events.Revocation:
		return strings.TrimSpace(fmt.Sprintf("attestation %d no longer counts %s", body.Attestation, body.Voided))
	case events.LedgerEntry:
		var e refusal.Entry
		_ = e.UnmarshalJSON(body.Entry) // Whatever it lacks shows as empty.
		return fmt.Sprintf("%s's entry %d refused %.200q in %.200q because %.200q", body.Agent, body.Index+1, e.Refused, e.Situation, e.Reason)
	}
	if m != nil {
		return fmt.Sprintf("%s said %s for %q in %s: %.200q", m.Sender, m.Word, m.CorrelationID, m.Channel, m.Content)
	}
	return r.Kind
}

// withKnownHead adds the flags that say how far a ledger is known to reach, and
// returns what reads that link for an agent. It has no Hash if none was given.
func withKnownHead(cmd *cobra.Command) func(agent string) (refusal.Link, error) {
	head := cmd.Flags().String("head", "", "the hash of an entry that the ledger is known to have, to catch a cut-off tail")
	checkpoint := cmd.Flags().String("checkpoint", "", "take that hash from this file, made by keepword checkpoint --agent; needs --key")
	readKeys := withKeys(cmd)
	cmd.MarkFlagsMutuallyExclusive("head", "checkpoint")
	return func(agent string) (refusal.Link, error) {
		if *checkpoint == "" {
			return refusal.Link{Index: -1, Hash: strings.ToLower(*head)}, nil
		}
		keys, err1 := readKeys(true)
		text, err2 := readSmall(cmd, *checkpoint)
		if err := cmp.Or(err1, err2); err != nil {
			return refusal.Link{}, err
		}
		receipt, err := proof.OpenReceipt(text, keys...)
		if err == nil && (receipt.Records[0].Link == nil || receipt.Records[0].Link.Agent != agent) {
			err = errors.New("it is not of this agent's ledger")
		}
		if err != nil {
			return refusal.Link{}, fmt.Errorf("%s: %w; `keepword checkpoint --agent` makes one", *checkpoint, err)
		}
		link := receipt.Records[0].Link
		return refusal.Link{Index: int(link.Index), PrevHash: link.PrevHash, Hash: link.Hash}, nil
	}
}
