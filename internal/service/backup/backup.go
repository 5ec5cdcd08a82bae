// Package backup copies a running system into one zip file, and makes a data
// folder from such a file.
//
//	keepword-backup-1        an empty file that names the format; 2 if it has an archive
//	streams/NAME.json        the stream's settings and state
//	streams/NAME.snapshot    JetStream's own snapshot of it
//	archive/NAME             each file of the archive, wherever that is
//	files/NAME               the data folder's keys and settings
//
// Badger's stores are left out, since they are rebuilt from the streams.
package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

const (
	formatFile         = "keepword-backup-1"
	archivedFormatFile = "keepword-backup-2"
)

// files are what a restored system needs to be the same one.
var files = []string{"operator.token", "signing.key", "seal.key", "settings.toml"}

// Write backs up the bus's streams and the folder's files. Each stream is taken
// before those it follows from, so whatever is in the backup has its input there
// too, and the services go on from it as after a crash.
func Write(ctx context.Context, b *bus.Bus, folder daemon.Folder, w io.Writer) error {
	archive := zip.NewWriter(w)
	create := func(name string) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Modified: time.Now()})
	}
	catalogue, release, err := holdStill(ctx, b.Archive)
	if err != nil {
		return err
	}
	defer release()
	format := formatFile
	if len(catalogue.Places) > 0 {
		format = archivedFormatFile
	}
	if _, err := create(format); err != nil {
		return err
	}
	names := []string{b.Archive.Stream.Name}
	for _, s := range slices.Backward(b.Streams()) {
		names = append(names, s.Name)
	}
	for _, name := range append(names, "OBJ_"+b.StreamName("ARTEFACTS")) {
		stream, err := b.JS.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) && strings.HasPrefix(name, "OBJ_") {
			continue // No artefact has been put.
		}
		if err == nil {
			err = snapshot(ctx, b.Conn, stream, create)
		}
		if err != nil {
			return fmt.Errorf("back up %s: %w", name, err)
		}
	}
	if err := writeArchive(ctx, b.Archive, catalogue, create); err != nil {
		return err
	}
	for _, name := range files {
		text, err := os.ReadFile(folder.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = cmp.Or(err, put(create, "files/"+name, text)); err != nil {
			return err
		}
	}
	return archive.Close()
}

func put(create func(string) (io.Writer, error), name string, text []byte) error {
	w, err := create(name)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// Contents lists what a backup holds.
type Contents struct {
	Streams []string `json:"streams"`
	Files   []string `json:"files"`
	// Archive lists the archive's files.
	Archive []string `json:"archive,omitempty"`
}

// Check reads a whole backup, and returns what it holds unless it is damaged.
func Check(archive *zip.Reader) (c Contents, _ error) {
	if !has(archive, formatFile) && !has(archive, archivedFormatFile) {
		return c, errors.New("it is not a keepword backup, or it needs a newer keepword")
	}
	for _, file := range archive.File {
		r, err := file.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, r)
		}
		if err != nil {
			return c, fmt.Errorf("its part %.100q is damaged: %w", file.Name, err)
		}
		folder, name := path.Split(file.Name)
		if stream, ok := strings.CutSuffix(name, ".snapshot"); ok && folder == "streams/" {
			c.Streams = append(c.Streams, stream)
		} else if folder == "files/" && slices.Contains(files, name) {
			c.Files = append(c.Files, name)
		} else if folder == "archive/" && filepath.IsLocal(name) {
			c.Archive = append(c.Archive, name)
		}
	}
	return c, nil
}

func has(archive *zip.Reader, name string) bool {
	_, err := fs.Stat(archive, name)
	return err == nil
}
