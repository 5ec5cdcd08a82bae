package backup

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/vault"
	"github.com/keepword/keepword/internal/service/daemon"
)

// holdStill keeps the archive as it is until release is called. With none it writes
// nothing, so a full disk can be backed up.
func holdStill(ctx context.Context, a *bus.Archive) (c *bus.Catalogue, release func(), err error) {
	if c, err = a.Catalogue(ctx); err != nil || len(c.Places) == 0 {
		return c, func() {}, err
	}
	claim, err := a.Claim(ctx)
	if err != nil {
		return nil, nil, err
	}
	return claim.Catalogue, claim.Release, nil
}

// writeArchive fails if records may have left the streams since c was read.
func writeArchive(ctx context.Context, a *bus.Archive, c *bus.Catalogue, create func(string) (io.Writer, error)) error {
	now, err := a.Catalogue(ctx)
	if err == nil && !slices.Equal(now.Files(), c.Files()) {
		err = errors.New("the archive changed meanwhile; try again")
	}
	for _, f := range c.Files() {
		var w io.Writer
		if err == nil {
			w, err = create("archive/" + f.Name)
		}
		if err == nil {
			err = a.Copy(ctx, w, f)
		}
	}
	return err
}

// restoreArchive puts its files in the data folder, wherever they were. So the
// restored system never touches an archive that another may still use.
func restoreArchive(ctx context.Context, conn *nats.Conn, archive *zip.Reader, c Contents, folder daemon.Folder) error {
	own, err := vault.At(folder.Path(bus.OwnPlace))
	if err == nil {
		err = own.Make(ctx)
	}
	for _, name := range c.Archive {
		var file io.ReadCloser
		if err == nil {
			file, err = archive.Open("archive/" + name)
		}
		if err == nil {
			err = errors.Join(own.Put(ctx, name, file, -1), file.Close())
		}
	}
	if err != nil {
		return err
	}
	prefix := strings.TrimSuffix(strings.TrimSuffix(c.Streams[0], "ARCHIVE"), "_")
	b, err := bus.Open(ctx, conn, bus.Options{Prefix: strings.ToLower(prefix), Dir: string(folder), Folder: string(folder)})
	if err != nil {
		return err
	}
	claim, err := b.Archive.Claim(ctx)
	if err != nil {
		return err
	}
	defer claim.Release()
	return claim.Commit(ctx, bus.Change{Place: bus.OwnPlace, Gathered: true})
}
