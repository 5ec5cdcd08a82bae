// Package vault keeps files that are written once, in a folder or an S3 bucket.
package vault

import (
	"context"
	"errors"
	"io"
	"strings"
)

// A Vault is one place for files. It is safe for concurrent use.
type Vault interface {
	// Make makes the place if it is a folder, and fails if it cannot be reached.
	Make(ctx context.Context) error
	// Put stores a file, whole or not at all. It is durable on return. After an
	// error it may have been stored.
	Put(ctx context.Context, name string, body io.Reader, size int64) error
	// Open reads some bytes of a file, or as many of them as it has.
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// List returns the size of each file, by name.
	List(ctx context.Context) (map[string]int64, error)
	// Delete removes a file. One that is gone is no error.
	Delete(ctx context.Context, name string) error
}

// ErrMissing says that the place was reached, and has no such file.
var ErrMissing = errors.New("there is no such file")

const bucketScheme = "s3://"

// IsBucket reports whether a place is of the form s3://BUCKET/PREFIX.
func IsBucket(place string) bool { return strings.HasPrefix(place, bucketScheme) }

// At returns the vault at a place, which is a bucket or else a folder. It reaches neither.
func At(place string) (Vault, error) {
	if IsBucket(place) {
		return newBucket(strings.TrimPrefix(place, bucketScheme))
	}
	return folder(place), nil
}
