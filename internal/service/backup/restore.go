package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

// An Opener runs a NATS server on a folder of streams until stop is called. It is
// passed in, so that a program which only writes backups links no server.
type Opener func(dir string) (conn *nats.Conn, stop func(), err error)

// Restore makes a data folder for `keepword up` from a backup. The folder must
// be empty or absent, and is left so if the restore fails. One that was killed is started over.
func Restore(ctx context.Context, archive *zip.Reader, folder daemon.Folder, open Opener) (c Contents, err error) {
	entries, err := os.ReadDir(string(folder))
	if Interrupted(folder) {
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return isRestored(e.Name()) })
	}
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("%s is not an empty folder; restore overwrites nothing", folder)
	}
	if c, err = Check(archive); err != nil {
		return c, err
	}
	defer func() {
		if err != nil {
			_ = undo(folder) // What is left is started over by the next.
		}
	}()
	if err := errors.Join(undo(folder), os.MkdirAll(folder.Path(staging), 0o700)); err != nil {
		return c, err
	}
	if err := restoreStreams(ctx, archive, c, folder, open); err != nil {
		return c, err
	}
	for _, name := range c.Files {
		text, err := fs.ReadFile(archive, "files/"+name)
		if err = cmp.Or(err, folder.WriteSecret(name, strings.TrimSuffix(string(text), "\n"))); err != nil {
			return c, err
		}
	}
	return c, os.Rename(folder.Path(staging), folder.Path("nats"))
}

// staging holds the streams until a restore is whole. It is made first and renamed
// last, so half a restore is never taken for a system.
const staging = "nats.restoring"

// Interrupted reports whether a folder holds part of a restore.
func Interrupted(folder daemon.Folder) bool {
	_, staged := os.Stat(folder.Path(staging))
	_, whole := os.Stat(folder.Path("nats"))
	return staged == nil && whole != nil
}

// isRestored reports whether a restore writes a file of that name, if only for a moment.
func isRestored(name string) bool {
	return name == staging || name == bus.OwnPlace || slices.Contains(files, strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "."))
}

// undo removes what a restore has written, and the sign of it last.
func undo(folder daemon.Folder) (err error) {
	entries, _ := os.ReadDir(string(folder))
	for _, e := range entries {
		if isRestored(e.Name()) && e.Name() != staging && err == nil {
			err = os.RemoveAll(folder.Path(e.Name()))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(folder.Path(staging))
}

func restoreStreams(ctx context.Context, archive *zip.Reader, c Contents, folder daemon.Folder, open Opener) error {
	conn, stop, err := open(folder.Path(staging))
	if err != nil {
		return err
	}
	defer stop()
	for _, name := range c.Streams {
		if err := restore(ctx, conn, archive, name); err != nil {
			return fmt.Errorf("restore %s: %w", name, err)
		}
	}
	if len(c.Streams) == 0 || !has(archive, archivedFormatFile) {
		return nil
	}
	return restoreArchive(ctx, conn, archive, c, folder)
}
