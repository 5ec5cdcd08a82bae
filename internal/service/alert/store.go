package alert

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/bus"
)

// errConflict says that another replica changed the progress first.
var errConflict = errors.New("another replica was first")

// A progressStore reads and writes one webhook's progress. It is safe for concurrent use.
type progressStore struct {
	bucket jetstream.KeyValue
	key    string
}

// openProgressStore makes the bucket on first use, with as many copies as MESSAGES has.
func openProgressStore(ctx context.Context, b *bus.Bus, webhook string) (progressStore, error) {
	name := b.StreamName("ALERTS")
	bucket, err := b.JS.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = b.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: name, Description: "How far each webhook has come", History: 1,
			Storage: jetstream.FileStorage, Replicas: b.Messages.Copies,
		})
	}
	if err != nil {
		return progressStore{}, fmt.Errorf("open the bucket %s: %w", name, err)
	}
	return progressStore{bucket, base64.RawURLEncoding.EncodeToString([]byte(webhook))}, nil
}

// A storedProgress is a progress as it was last read or written.
type storedProgress struct {
	progress
	revision uint64 // 0 if there is none yet.
}

func (s progressStore) load(ctx context.Context) (p storedProgress, _ error) {
	entry, err := s.bucket.Get(ctx, s.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return storedProgress{progress: progress{Format: progressFormat, Read: map[string]uint64{}}}, nil
	}
	if err != nil {
		return p, fmt.Errorf("read the webhook's progress: %w", err)
	}
	if err := json.Unmarshal(entry.Value(), &p.progress); err != nil || p.Format != progressFormat || p.Read == nil {
		return p, bus.Permanent(fmt.Errorf("the key %s in the bucket %s needs a newer keepword; delete it to start afresh", s.key, s.bucket.Bucket()))
	}
	p.revision = entry.Revision()
	return p, nil
}

// save stores p, or returns [errConflict] if it has changed since it was loaded.
func (s progressStore) save(ctx context.Context, p *storedProgress) error {
	value, err := json.Marshal(p.progress)
	switch {
	case err != nil:
	case p.revision == 0:
		p.revision, err = s.bucket.Create(ctx, s.key, value)
	default:
		p.revision, err = s.bucket.Update(ctx, s.key, value, p.revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		return errConflict
	}
	if err != nil {
		return fmt.Errorf("store the webhook's progress: %w", err)
	}
	return nil
}
