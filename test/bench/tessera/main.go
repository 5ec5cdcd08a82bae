// Command tessera is the peer in the ledger's benchmark. It appends a file's
// lines to a new Tessera log on POSIX, waits for a checkpoint that covers them,
// and prints how many that came to a second.
//
//	tessera FOLDER FILE BATCH-SIZE
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tessera:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("the arguments are FOLDER FILE BATCH-SIZE")
	}
	text, readErr := os.ReadFile(args[1])
	size, sizeErr := strconv.ParseUint(args[2], 10, 16)
	if err := errors.Join(readErr, sizeErr); err != nil {
		return err
	}
	appender, shutDown, err := open(ctx, args[0], uint(size))
	if err != nil {
		return err
	}
	entries := bytes.Split(bytes.TrimSpace(text), []byte("\n"))

	began := time.Now()
	futures := make([]tessera.IndexFuture, len(entries))
	for i, entry := range entries {
		futures[i] = appender.Add(ctx, tessera.NewEntry(entry))
	}
	for _, future := range futures {
		if _, err := future(); err != nil {
			return err
		}
	}
	if err := shutDown(ctx); err != nil {
		return err
	}
	fmt.Println(float64(len(entries)) / time.Since(began).Seconds())
	return nil
}

// open returns an appender, and what waits for a checkpoint of all that it took.
func open(ctx context.Context, dir string, batchSize uint) (*tessera.Appender, func(context.Context) error, error) {
	key, _, err := note.GenerateKey(rand.Reader, "bench")
	if err != nil {
		return nil, nil, err
	}
	signer, err := note.NewSigner(key)
	if err != nil {
		return nil, nil, err
	}
	driver, err := posix.New(ctx, posix.Config{Path: dir})
	if err != nil {
		return nil, nil, err
	}
	// This is the shortest interval that the driver allows, so the wait at the end is least.
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).
		WithBatching(batchSize, 100*time.Millisecond).WithCheckpointInterval(100 * time.Millisecond)
	appender, shutDown, _, err := tessera.NewAppender(ctx, driver, options)
	return appender, shutDown, err
}
