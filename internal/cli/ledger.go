package cli

import (
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/api"
)

func identityCommands() []*cobra.Command { return []*cobra.Command{ledgerCommand()} }

func ledgerCommand() *cobra.Command {
	return group("ledger", "Read and write what agents refused", ledgerExport())
}

func ledgerExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export AGENT", Short: "Write an agent's ledger in the Python library's format", Args: arguments(1, 1),
		Example: "  keepword ledger export guard > guard.json",
	}
	full := cmd.Flags().Bool("full", false, "include holdouts and derived entries; needs the operator's token")
	withOutput(cmd) // An export is JSON either way.
	return withRemote(cmd, func(c api.Client, args []string) error {
		path := api.Path("/v1/ledgers", args[0]) + "/export"
		if *full {
			path += "?full=true"
		}
		body, err := c.Stream(cmd.Context(), http.MethodGet, path, "", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(cmd.OutOrStdout(), body)
		return err
	})
}
