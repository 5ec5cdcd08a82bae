package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/web"
)

// checkPage keeps `audit --html *.log` from writing over the first of the logs.
// A file is replaced only if its name or its content says that it is a page.
func checkPage(name string, inputs []string) error {
	if name == "" || name == "-" {
		return nil
	}
	existing, _ := os.Stat(name) // If it cannot be looked at, the write says why.
	isInput := slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(existing, info)
	})
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	switch {
	case isInput || slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension):
		return fmt.Errorf("--html takes the page to write, not a file of events; try --html report.html %s", name)
	case existing == nil || !existing.Mode().IsRegular() || existing.Size() == 0:
	case extension != ".html" && extension != ".htm" && !holdsHTML(name):
		return fmt.Errorf("--html would write over %s, which is not a page; try --html report.html %[1]s", name)
	}
	return nil
}

func holdsHTML(name string) bool {
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, 512))
	return err == nil && strings.HasPrefix(http.DetectContentType(start), "text/html")
}

// writePage writes an audit as HTML to a file, or to standard output for "-".
func writePage(cmd *cobra.Command, name string, a web.Audit) error {
	page, err := web.Report(cmd.Context(), a)
	switch {
	case err != nil:
		return err
	case name == "-":
		_, err = cmd.OutOrStdout().Write(page)
		return err
	}
	return os.WriteFile(name, page, 0o666)
}
