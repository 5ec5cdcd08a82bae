package artefact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

// Only a body is ever forgotten. Its name and digest stay, so that the name is
// not given to another, and a DONE that cites it is not taken for a false one.

// NamedOnlyThrough returns the digests of the bodies that were put before a time, and
// have no name that was recorded after a sequence or is wanted.
func (s Store) NamedOnlyThrough(ctx context.Context, seq uint64, before time.Time, wanted map[string]bool) (digests []string, _ error) {
	named := map[string]bool{} // By digest: whether some name keeps it.
	err := s.Bus.Messages.Facts(ctx, s.Bus.LogSubject(0, bus.KindControl, "artefact", "*"), 1, func(at uint64, f events.Fact) {
		a, _ := f.Body.(events.StoredArtefact)
		named[a.SHA256] = named[a.SHA256] || at > seq || wanted[a.Name]
	})
	if err != nil || len(named) == 0 {
		return nil, err
	}
	bucket, err := s.Bus.Bucket(ctx)
	if err != nil {
		return nil, err
	}
	bodies, err := bucket.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, nil
	}
	for _, body := range slices.DeleteFunc(bodies, func(o *jetstream.ObjectInfo) bool { return named[o.Name] || !o.ModTime.Before(before) }) {
		digests = append(digests, body.Name)
	}
	return digests, err
}

// DeleteBodies deletes some, but for any that has been put again since a time.
func (s Store) DeleteBodies(ctx context.Context, digests []string, before time.Time) error {
	if len(digests) == 0 {
		return nil
	}
	bucket, err := s.Bus.Bucket(ctx)
	for _, digest := range digests {
		var body *jetstream.ObjectInfo
		if err == nil {
			body, err = bucket.GetInfo(ctx, digest)
		}
		if err == nil && body.ModTime.Before(before) {
			err = bucket.Delete(ctx, digest)
		}
	}
	if err != nil {
		return fmt.Errorf("delete artefacts' bodies: %w", err)
	}
	return nil
}
