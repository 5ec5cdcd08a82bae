package bus

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// MESSAGES and REFUSALS each hold their own [events.Upgrade] records, since a
// record's leaf must follow from its stream alone. REFUSALS always gets one first,
// so the version of MESSAGES is that of the whole system.

// ErrTooOld says that the log is under rules that this release does not have.
var ErrTooOld = fmt.Errorf("this keepword knows only rules up to %s; install a newer one", events.NewestRules)

// Versions says which rules are in force along one stream. The zero value has
// rules 1 throughout.
type Versions []version

type version struct {
	after uint64 // The sequence of the upgrade.
	rules events.Rules
}

// With returns v and an upgrade that was stored after all that v has.
func (v Versions) With(seq uint64, u events.Upgrade) Versions {
	if u.Rules <= v.Latest() {
		return v
	}
	return append(slices.Clip(v), version{seq, u.Rules})
}

// At returns the rules in force for the record at seq.
func (v Versions) At(seq uint64) events.Rules {
	for _, u := range slices.Backward(v) {
		if u.after < seq {
			return u.rules
		}
	}
	return events.Rules1
}

// Latest returns the rules in force for what is stored next.
func (v Versions) Latest() events.Rules { return v.At(math.MaxUint64) }

// knownVersions is what has been read of a stream's upgrades.
type knownVersions struct {
	Versions
	through uint64 // No upgrade up to this sequence is unread.
}

// Versions returns every upgrade stored before the call. It fails permanently,
// with [ErrTooOld], if one is beyond this release.
func (s *Stream) Versions(ctx context.Context) (Versions, error) { return s.readVersions(ctx, 0) }

// readVersions is Versions for a caller that knows a sequence to be stored.
func (s *Stream) readVersions(ctx context.Context, stored uint64) (Versions, error) {
	if s.upgrades == "" {
		return nil, nil
	}
	known := *s.versions.Load()
	err := s.Facts(ctx, s.upgrades, known.through+1, func(seq uint64, f events.Fact) {
		u, _ := f.Body.(events.Upgrade)
		known = knownVersions{known.With(seq, u), seq}
	})
	if err != nil {
		return nil, err
	}
	known.through = max(known.through, stored)
	s.versions.Store(&known) // If callers race, what either stores is true.
	return known.Versions, nil
}

// RulesAt returns the rules in force for a record that is stored. On the newest
// rules it asks the server nothing.
func (s *Stream) RulesAt(ctx context.Context, seq uint64) (events.Rules, error) {
	if known := s.versions.Load(); seq <= known.through || known.Latest() == events.NewestRules {
		return known.At(seq), nil
	}
	versions, err := s.readVersions(ctx, seq)
	return versions.At(seq), err
}

// Rules returns the rules in force now. On the newest it asks the server nothing.
func (b *Bus) Rules(ctx context.Context) (events.Rules, error) {
	if b.Messages.versions.Load().Latest() == events.NewestRules {
		return events.NewestRules, nil
	}
	versions, err := b.Messages.Versions(ctx)
	return versions.Latest(), err
}

// Upgrade puts rules in force for whatever is stored after it returns. If it
// fails, calling it again finishes the work.
func (b *Bus) Upgrade(ctx context.Context, rules events.Rules) error {
	for _, s := range []*Stream{b.Refusals, b.Messages} {
		versions, err := s.Versions(ctx)
		var msgs []*nats.Msg
		if err == nil && versions.Latest() < rules {
			msgs, err = b.upgradeMsgs(s, rules)
		}
		if len(msgs) > 0 {
			if err = s.reconfigure(ctx, markFormat(upgradedFormat)); err == nil {
				_, err = b.Publish(ctx, msgs...) // In one batch, so that no message falls between two partitions' records.
			}
		}
		if err != nil {
			return fmt.Errorf("upgrade %s: %w", s.Name, err)
		}
	}
	return nil
}

// upgradeMsgs returns the records that put rules in force in a stream. Rules 1
// take none, which keeps such a log open to the first release.
func (b *Bus) upgradeMsgs(s *Stream, rules events.Rules) ([]*nats.Msg, error) {
	switch {
	case rules == events.Rules1:
		return nil, nil
	case s == b.Messages:
		return b.ForEachPartition(upgradeToken, events.Upgrade{Rules: rules})
	}
	msg, err := Control(s.upgrades, events.Upgrade{Rules: rules})
	return []*nats.Msg{msg}, err
}

const upgradeToken = "upgrade"
