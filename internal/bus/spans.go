package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Spans returns the stream in which spans wait for the rest of their trace, with its
// present state. It is no part of the record. Unless it is to be made, its absence
// is [jetstream.ErrStreamNotFound].
func (b *Bus) Spans(ctx context.Context, create bool) (jetstream.Stream, error) {
	config := b.config("SPANS", "Spans that wait for the rest of their trace", b.Subject("spans", "*", "*"))
	config.DenyPurge = false
	stream, err := b.JS.Stream(ctx, config.Name)
	if create && errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.JS.CreateStream(ctx, config)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = b.JS.Stream(ctx, config.Name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	if stream.CachedInfo().Config.Metadata[metaID] == "" {
		return nil, fmt.Errorf("%w: %s was not made by keepword; choose another --prefix", jetstream.ErrStreamNotFound, config.Name)
	}
	return stream, nil
}
