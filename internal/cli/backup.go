package cli

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/backup"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy a running system, with its keys, into one file", Args: arguments(1, 1),
		Example: "  keepword backup keepword-$(date +%F).zip",
	}
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, args []string) error {
		body, err := c.Stream(cmd.Context(), http.MethodGet, "/v1/backup", "", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		if args[0] == "-" && !screen.IsTerminal(cmd.OutOrStdout()) {
			_, err = io.Copy(cmd.OutOrStdout(), body)
			return err
		}
		contents, err := saveBackup(body, args[0])
		if err != nil {
			return fmt.Errorf("no backup was made: %w", err)
		}
		return out.print(contents, func(p *screen.Printer) {
			if len(contents.Files) == 0 {
				p.Line("Backed up %s to %s.", screen.Count(len(contents.Streams), "stream"), args[0])
				p.Line("It holds every holdout, so guard it. It holds no key, so keep those that the services are given.")
				return
			}
			p.Line("Backed up %s, with %s, to %s.", screen.Count(len(contents.Streams), "stream"), strings.Join(contents.Files, ", "), args[0])
			p.Line("It holds every holdout and those keys, so guard it as you do the data folder.")
		})
	})
}

// saveBackup puts a backup under its name only once it has been read back whole.
func saveBackup(body io.Reader, name string) (backup.Contents, error) {
	temp, archive, err := spoolZip(body, filepath.Dir(name))
	if err != nil {
		return backup.Contents{}, err
	}
	defer os.Remove(temp.Name())
	contents, err := backup.Check(archive)
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return contents, err
	}
	return contents, os.Rename(temp.Name(), name)
}

// spoolZip copies a zip file into dir, for the caller to close and remove.
func spoolZip(r io.Reader, dir string) (*os.File, *zip.Reader, error) {
	temp, err := os.CreateTemp(dir, ".keepword-backup-*")
	if err != nil {
		return nil, nil, err
	}
	var archive *zip.Reader
	size, err := io.Copy(temp, r)
	if err == nil {
		archive, err = zip.NewReader(temp, size)
	}
	if err != nil {
		_, _ = temp.Close(), os.Remove(temp.Name())
		return nil, nil, err
	}
	return temp, archive, nil
}

func restoreCommand() *cobra.Command {
	var folder daemon.Folder
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make a data folder from a backup", Args: arguments(1, 1),
		Example: "  keepword restore keepword-2026-03-02.zip --data /var/lib/keepword",
	}
	folder.Flag(cmd.Flags())
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		if name == "-" {
			temp, _, err := spoolZip(cmd.InOrStdin(), "")
			if err != nil {
				return fmt.Errorf("standard input is not a whole backup: %w", err)
			}
			name = temp.Name()
			defer os.Remove(name)
			defer temp.Close()
		}
		archive, err := zip.OpenReader(name)
		if err != nil {
			return fmt.Errorf("%s is not a whole backup: %w", name, err)
		}
		defer archive.Close()
		contents, err := backup.Restore(cmd.Context(), &archive.Reader, folder, embedded.Open)
		return show(out, contents, err, func(p *screen.Printer, contents backup.Contents) {
			p.Line("Restored %s into %s. Start it with: keepword up --data %[2]s", screen.Count(len(contents.Streams), "stream"), folder)
			p.Line("Whatever was said after the backup is gone, and a witness that saw it will say that history has changed.")
		})
	}
	return cmd
}
