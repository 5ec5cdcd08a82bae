package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

func artefactCommand() *cobra.Command {
	cmd := group("artefact", "Store and fetch what agents say they made", artefactPut(), artefactGet(), artefactList())
	cmd.Aliases = []string{"artifact", "artefacts", "artifacts"}
	return cmd
}

func artefactPut() *cobra.Command {
	cmd := &cobra.Command{
		Use: "put [NAME] FILE", Short: "Store a file, once, under its own name or another", Args: arguments(1, 2),
		Example: "  keepword artefact put survey.txt\n  make report | keepword artefact put reports/march.md -",
	}
	return withAnswer(cmd, printStored, func(c api.Client, args []string) (result events.StoredArtefact, _ error) {
		name, path := args[0], args[len(args)-1]
		if len(args) == 1 {
			name = filepath.Base(path)
		}
		if len(args) == 1 && path == "-" {
			return result, errors.New("standard input needs a NAME")
		}
		if info, err := os.Stat(path); err == nil && info.Size() > artefact.MaxSize {
			return result, fmt.Errorf("%s: %w", path, artefact.ErrTooLarge)
		}
		file, err := open(cmd, path)
		if err != nil {
			return result, err
		}
		defer file.Close()
		return api.Send[events.StoredArtefact](cmd.Context(), c, http.MethodPut, api.Path("/v1/artefacts", name), "application/octet-stream", file)
	})
}

func printStored(p *screen.Printer, a events.StoredArtefact) {
	p.Line("Stored %s: %s, sha256 %s", a.Name, screen.Count(a.Size, "byte"), a.SHA256)
}

func artefactGet() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Write an artefact to standard output", Args: arguments(1, 1),
		Example: "  keepword artefact get survey.txt > survey.txt",
	}
	return withRemote(cmd, func(c api.Client, args []string) error {
		if err := artefact.CheckName(args[0]); err != nil {
			return err
		}
		body, err := c.Stream(cmd.Context(), http.MethodGet, api.Path("/v1/artefacts", args[0]), "", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		if !screen.IsTerminal(cmd.OutOrStdout()) {
			_, err = io.Copy(cmd.OutOrStdout(), body)
			return err
		}
		p, lines := screen.New(cmd.OutOrStdout()), bufio.NewScanner(body)
		for lines.Scan() {
			p.Line("%s", strings.ReplaceAll(lines.Text(), "\t", "    "))
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return errors.New("this is not text for a terminal; redirect it to a file")
		}
		return errors.Join(lines.Err(), p.Err())
	})
}

func artefactList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the store's names", Args: arguments(0, 0), Example: "  keepword artefact list"}
	return list[events.StoredArtefact]{
		lasting: true, noun: "artefacts", header: []string{"NAME", "BYTES", "STORED", "SHA-256"},
		row: func(a events.StoredArtefact) []string {
			return []string{a.Name, fmt.Sprint(a.Size), report.When(a.Time), a.SHA256}
		},
	}.run(cmd, new(listing.Filter))
}
