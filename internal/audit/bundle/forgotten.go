package bundle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// hashesForm starts the file of a [bus.Hashes]. The rest is as [proof.Subtrees.Pack] writes it.
const hashesForm = "keepword hashes 1\n"

// WriteHashes writes that file.
func WriteHashes(w io.Writer, all proof.Subtrees) error {
	_, err := w.Write(append([]byte(hashesForm), all.Pack()...))
	return err
}

// Forgotten returns the hasher of what is forgotten of a stream, for one goroutine. It
// reads the archive only for a hash that the catalogue cannot give.
func Forgotten(ctx context.Context, a *bus.Archive, c *bus.Catalogue, stream string) proof.Hasher {
	parts := slices.DeleteFunc(slices.Clone(c.Hashes), func(h bus.Hashes) bool { return h.Stream != stream })
	var covers, fine proof.Subtrees
	return func(first, count uint64) (tlog.Hash, error) {
		if covers == nil {
			var packed []byte
			for _, part := range parts {
				packed = append(packed, part.Cover...)
			}
			covers, _ = proof.UnpackSubtrees(1, packed) // If they are damaged, the files are asked.
		}
		for _, known := range []proof.Subtrees{covers, fine} {
			if hash, err := known.Hash(first, count); err == nil {
				return hash, nil
			}
		}
		i := slices.IndexFunc(parts, func(h bus.Hashes) bool { return h.Last >= first })
		if i < 0 {
			return tlog.Hash{}, proof.ErrTooCoarse
		}
		var err error
		if fine, err = readHashes(ctx, a, parts[i]); err != nil {
			return tlog.Hash{}, err
		}
		return fine.Hash(first, count)
	}
}

func readHashes(ctx context.Context, a *bus.Archive, h bus.Hashes) (proof.Subtrees, error) {
	var file bytes.Buffer
	if err := a.Copy(ctx, &file, h.File); err != nil {
		return nil, err
	}
	packed, ok := bytes.CutPrefix(file.Bytes(), []byte(hashesForm))
	if !ok {
		return nil, errors.New(h.Name + " needs a newer keepword")
	}
	return proof.UnpackSubtrees(h.First, packed)
}
