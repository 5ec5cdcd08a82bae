package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket returns the object store of artefacts' bodies, making it on first use.
// The result is for one caller, who must not share it.
func (b *Bus) Bucket(ctx context.Context) (jetstream.ObjectStore, error) {
	name := b.StreamName("ARTEFACTS")
	bucket, err := b.JS.ObjectStore(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = b.JS.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: name, Description: "Artefacts' bodies, by SHA-256", Storage: jetstream.FileStorage, Replicas: b.replicas,
			Metadata: map[string]string{metaFormat: streamFormat},
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the artefact store: %w", err)
	}
	return bucket, nil
}
