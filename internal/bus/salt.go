package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
)

// saltRefusals makes the salt the first record of REFUSALS, and only then lets
// agents in. A process that dies in between leaves work that the next finishes.
func (b *Bus) saltRefusals(ctx context.Context) error {
	config := b.Refusals.handle.CachedInfo().Config
	agents := b.Subject("refusal", "*")
	if slices.Contains(config.Subjects, agents) {
		return nil
	}
	salt := events.Salt{Salt: make([]byte, 32)}
	_, _ = rand.Read(salt.Salt) // It never fails.
	msg, err := Control(b.Subject("refusals", "salt"), salt)
	if err != nil {
		return err
	}
	msg.Header.Set(jetstream.ExpectedLastSeqHeader, "0")
	if _, err := b.Publish(ctx, msg); err != nil && !errors.Is(err, ErrConflict) {
		return fmt.Errorf("write the salt: %w", err)
	}
	config.Subjects = append(slices.Clone(config.Subjects), agents)
	if _, err := b.JS.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("open %s to agents: %w", config.Name, err)
	}
	return nil
}

// Salt returns the secret that keys entry ids and blinds the trees' leaves.
func (b *Bus) Salt(ctx context.Context) ([]byte, error) {
	first, err := b.Refusals.Get(ctx, 1)
	if err != nil && !errors.Is(err, ErrNoRecord) {
		return nil, err
	}
	f, _ := first.Fact()
	salt, ok := f.Body.(events.Salt)
	if !ok {
		return nil, Permanent(fmt.Errorf("the first record of %s is not its salt; restore the stream from a backup", b.Refusals.Name))
	}
	return salt.Salt, nil
}
