package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
)

// begin gives new streams their first records, which are the salt and the rules,
// and only then lets agents in. A process that dies in between leaves work that
// the next finishes.
func (b *Bus) begin(ctx context.Context, rules events.Rules) error {
	salt := events.Salt{Salt: make([]byte, 32)}
	_, _ = rand.Read(salt.Salt) // It never fails.
	salted, err := Control(b.Subject("refusals", "salt"), salt)
	if err != nil {
		return err
	}
	// Another process may have begun REFUSALS, and MESSAGES then takes its rules.
	if rules, err = b.admitAgents(ctx, b.Refusals, rules, salted); err == nil {
		_, err = b.admitAgents(ctx, b.Messages, rules)
	}
	return err
}

// admitAgents adds the agents' subject to a stream that lacks it, after storing
// its first records if it is empty. It returns the rules then in force.
func (b *Bus) admitAgents(ctx context.Context, s *Stream, rules events.Rules, first ...*nats.Msg) (events.Rules, error) {
	if config := s.handle.CachedInfo().Config; !slices.Contains(config.Subjects, s.agents) {
		upgrade, err := b.upgradeMsgs(s, rules)
		first = append(first, upgrade...)
		if err == nil && len(first) > 0 {
			first[0].Header.Set(jetstream.ExpectedLastSeqHeader, "0")
			_, err = b.Publish(ctx, first...)
		}
		versions, unread := s.Versions(ctx)
		if err = cmp.Or(unread, err); err != nil && !errors.Is(err, ErrConflict) {
			return 0, fmt.Errorf("write the first records of %s: %w", s.Name, err)
		}
		if versions.Latest() > events.Rules1 {
			markFormat(upgradedFormat)(&config)
		}
		config.Subjects = append(slices.Clone(config.Subjects), s.agents)
		if _, err := b.JS.UpdateStream(ctx, config); err != nil {
			return 0, fmt.Errorf("open %s to agents: %w", s.Name, err)
		}
	}
	versions, err := s.Versions(ctx)
	return versions.Latest(), err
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
