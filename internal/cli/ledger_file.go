package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

func ledgerExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export AGENT", Short: "Write an agent's ledger in the Python library's format", Args: arguments(1, 1),
		Example: "  keepword ledger export guard > guard.json",
	}
	full := cmd.Flags().Bool("full", false, "include holdouts and derived entries; needs the operator's token")
	withOutput(cmd) // An export is JSON either way.
	return withRemote(cmd, func(c api.Client, args []string) error {
		body, err := c.Stream(cmd.Context(), http.MethodGet, fmt.Sprintf("%s/export?full=%t", api.Path("/v1/ledgers", args[0]), *full), "", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(cmd.OutOrStdout(), body)
		return err
	})
}

func ledgerImport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Verify a full export and extend its agent's ledger to it", Args: arguments(1, 1),
		Long:    "Importing again is safe. The status is 1, and nothing is imported, if the file does not verify or forks from the ledger.",
		Example: "  keepword ledger import guard.json",
	}
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, args []string) error {
		export, err := readExport(cmd, args[0])
		if err != nil {
			return err
		}
		imported, err := importExport(cmd, c, export)
		if api.HasStatus(err, http.StatusConflict) || errors.As(err, new(*refusal.ChainError)) {
			note(cmd, "%s was refused: %v", args[0], err)
			return daemon.ErrAgainst
		}
		return show(out, imported, err, func(p *screen.Printer, imported api.Imported) {
			p.Line("Imported %s. %s's ledger has %d.", screen.Count(imported.Added, "new entry"), imported.Agent, imported.Entries)
			printWarnings(p, imported.Warnings)
		})
	})
}

func importExport(cmd *cobra.Command, c api.Client, export refusal.Export) (api.Imported, error) {
	l, err := export.Ledger()
	if err != nil {
		return api.Imported{}, err
	}
	return api.Send[api.Imported](cmd.Context(), c, http.MethodPost, "/v1/ledgers", "application/json", bytes.NewReader(l.ExportFull()))
}

func readExport(cmd *cobra.Command, name string) (refusal.Export, error) {
	file, err := open(cmd, name)
	if err != nil {
		return refusal.Export{}, err
	}
	defer file.Close()
	export, err := refusal.ReadExport(file)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return export, err
}

// A chainCheck is what verifying an export found.
type chainCheck struct {
	Agent    string         `json:"agent"`
	Format   refusal.Format `json:"format"`
	Valid    bool           `json:"valid"`
	Entries  int            `json:"entries"`
	Withheld int            `json:"withheld"` // Among them, those present only as links.
	Head     string         `json:"head"`
	// Reached is the entry that is the known head, from 1. Unvouched counts the
	// first entries, which a link cuts off from it.
	Reached   int `json:"reached,omitzero"`
	Unvouched int `json:"unvouched,omitzero"`

	Fault  refusal.Fault `json:"fault,omitzero"`
	Entry  int           `json:"entry,omitzero"` // From 1.
	Detail string        `json:"detail,omitzero"`
}

func ledgerVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Check an export's hashes and links, with no server", Args: arguments(1, 1),
		Example: "  keepword ledger verify guard.json\n  keepword ledger export guard | keepword ledger verify -",
	}
	out := withOutput(cmd)
	knownHead := withKnownHead(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		x, err := readExport(cmd, args[0])
		if err != nil {
			return err
		}
		known, err := knownHead(x.Agent)
		if err != nil {
			return err
		}
		var first, end int
		if err = x.Verify(); err == nil && known.Hash != "" {
			first, end, err = x.Chain().Anchor(known)
		}
		check := chainCheck{Agent: x.Agent, Format: x.Format, Valid: err == nil, Entries: len(x.Records) + len(x.Links), Withheld: len(x.Links), Head: x.Chain().Head()}
		check.Reached, check.Unvouched = end, first
		if broken, ok := errors.AsType[*refusal.ChainError](err); ok {
			check.Fault, check.Entry, check.Detail, err = broken.Fault, broken.Index+1, broken.Error(), daemon.ErrAgainst
		}
		return cmp.Or(out.print(check, check.print), err)
	}
	return cmd
}

func (c chainCheck) print(p *screen.Printer) {
	switch {
	case c.Fault == refusal.Withheld:
		p.Line("%s's ledger cannot be verified from this file: %s.", c.Agent, c.Detail)
	case !c.Valid:
		p.Line("%s's ledger does not verify: %s.", c.Agent, c.Detail)
	case c.Withheld > 0:
		p.Line("%s's ledger verifies: %s, %d of them withheld and checked by their links alone.", c.Agent, screen.Count(c.Entries, "entry"), c.Withheld)
	default:
		p.Line("%s's ledger verifies: %s.", c.Agent, screen.Count(c.Entries, "entry"))
	}
	if c.Reached > 0 {
		p.Line("It reaches the known head, at entry %d.", c.Reached)
	}
	if c.Unvouched > 0 {
		p.Line("Warning: that head does not vouch for entries 1 to %d, since a link lies between, and anyone can write a link. "+
			"Ask for the full export, or for their receipts.", c.Unvouched)
	}
}

func printWarnings(p *screen.Printer, warnings []string) {
	for _, warning := range warnings {
		p.Line("Warning: %s", warning)
	}
}
