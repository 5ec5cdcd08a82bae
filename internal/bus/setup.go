package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/group"
)

// A stream's metadata.
const (
	metaID     = "keepword.id"     // Random, so that a stream made again is seen to be another.
	metaInput  = "keepword.input"  // The id of the stream that it was derived from.
	metaFormat = "keepword.format" // The layout of its subjects and headers.

	streamFormat = "1"
	// upgradedFormat is the same layout with rules past 1. The first release would not
	// stop at the record that says so, but it stops at this.
	upgradedFormat = "2"
	// archivedFormat is that of a MESSAGES whose first records may be in the archive.
	archivedFormat = "3"
)

// The streams, as they are called under the default prefix.
const (
	messages     = events.StreamMessages
	commitments  = "COMMITMENTS"
	attestations = "ATTESTATIONS"
	ledger       = "LEDGER"
)

// Checkpoints is the name of the stream that has them, under the default prefix.
const Checkpoints = "CHECKPOINTS"

// A layout is one stream as keepword wants it.
type layout struct {
	stream **Stream
	input  **Stream
	config jetstream.StreamConfig
}

// layouts lists the streams, each after the one it is derived from. The agents'
// subjects are added by [Bus.begin].
func (b *Bus) layouts() []layout {
	said := b.config(messages, "What agents said",
		b.Subject("log", "*", KindRejected), b.ControlSubject("*"), b.ControlSubject("*", ">"))
	said.SubjectTransform = &jetstream.SubjectTransformConfig{
		Source:      b.Subject("msg", "*", "*"),
		Destination: b.Subject("log", fmt.Sprintf("{{partition(%d,1)}}", Partitions), KindMessage, "{{wildcard(1)}}", "{{wildcard(2)}}"),
	}
	return []layout{
		{&b.Messages, nil, said},
		{&b.Commitments, &b.Messages, b.config(commitments, "What the tracker derived", b.Subject("commitments", "*"))},
		{&b.Attestations, &b.Commitments, b.config(attestations, "What the attestor derived", b.Subject("attestations", "*"))},
		{&b.Refusals, &b.Commitments, b.config(events.StreamRefusals, "What agents refused, holdouts included", b.Subject("refusals", ">"))},
		{&b.Ledger, &b.Refusals, b.config(ledger, "Each agent's hash chain, holdouts included", b.Subject("ledger", "*"))},
		{&b.Checkpoints, &b.Messages, b.config(Checkpoints, "Signed checkpoints of the other streams", b.Subject("checkpoints", "*"))},
		{&b.Archive.Stream, &b.Messages, b.config("ARCHIVE", "What the archive holds, and what new work needs of it", b.Subject("archive", ">"))},
	}
}

// config spells out every setting that correctness rests on.
func (b *Bus) config(name, description string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: b.StreamName(name), Description: description, Subjects: subjects, Replicas: b.replicas,
		Storage:   jetstream.FileStorage,
		Retention: jetstream.LimitsPolicy,
		Discard:   jetstream.DiscardNew, // A full stream refuses the new and keeps the old.
		MaxAge:    0, MaxMsgs: -1, MaxMsgsPerSubject: -1, MaxBytes: -1,
		// The window is stream-wide, so one agent's Nats-Msg-Id could swallow
		// another's. This is the shortest that the server allows.
		Duplicates:         100 * time.Millisecond,
		DenyPurge:          !slices.Contains(Archivable(), name),
		AllowRollup:        false,
		AllowDirect:        false, // A follower's answer may be stale.
		AllowAtomicPublish: true,
		Metadata:           map[string]string{metaID: rand.Text(), metaFormat: streamFormat},
	}
}

func (b *Bus) setUp(ctx context.Context, rules events.Rules) error {
	if err := checkVersion(b.Conn.ConnectedServerVersion()); err != nil {
		return err
	}
	if most := b.Conn.MaxPayload(); most < 1<<20 {
		return Permanent(fmt.Errorf("the NATS server's max_payload is %d bytes, and keepword needs its default of 1 MiB or more", most))
	}
	layouts := b.layouts()
	for i, l := range layouts {
		if l.input != nil {
			l.config.Metadata[metaInput] = (*l.input).ID
		}
		found, err := b.JS.Stream(ctx, l.config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			found, err = b.create(ctx, l, layouts[i+1:])
		}
		if err != nil {
			return fmt.Errorf("open stream %s: %w", l.config.Name, err)
		}
		config := found.CachedInfo().Config
		if err := checkConfig(config, l.config); err != nil {
			return Permanent(fmt.Errorf("stream %s %w", config.Name, err))
		}
		*l.stream = &Stream{Name: config.Name, ID: config.Metadata[metaID], Copies: config.Replicas, js: b.JS, handle: found, log: b.log}
		(*l.stream).ends = group.New(math.MaxInt, (*l.stream).endForAll)
		(*l.stream).versions.Store(new(knownVersions))
	}
	for _, name := range []string{events.StreamMessages, events.StreamRefusals, ledger} {
		b.Stream(name).redacted = func(ctx context.Context) ([]uint64, error) { return b.redacted(ctx, name) }
	}
	for _, name := range Archivable() {
		b.Stream(name).role, b.Stream(name).archive = name, b.Archive
	}
	b.Messages.agents, b.Refusals.agents = b.Subject("msg", "*", "*"), b.Subject("refusal", "*")
	b.Messages.upgrades, b.Refusals.upgrades = b.ControlSubject("*", upgradeToken), b.Subject("refusals", upgradeToken)
	return b.begin(ctx, rules)
}

// create makes a stream, unless one derived from it shows that it was lost.
func (b *Bus) create(ctx context.Context, l layout, later []layout) (jetstream.Stream, error) {
	var orphan string
	for _, derived := range later {
		if _, err := b.JS.Stream(ctx, derived.config.Name); err == nil && derived.input == l.stream {
			orphan = derived.config.Name
			break
		}
	}
	if orphan == "" {
		made, err := b.JS.CreateStream(ctx, l.config)
		if !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return made, err
		}
	}
	// Another process may have made it, and the later ones, in the meantime.
	found, err := b.JS.Stream(ctx, l.config.Name)
	if orphan != "" && errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, Permanent(fmt.Errorf("it is gone, but %s was derived from it; restore it from a backup", orphan))
	}
	return found, err
}

func checkVersion(version string) error {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return nats.ErrConnectionReconnecting
	}
	if slices.Compare([]int{major, minor, patch}, []int{2, 12, 1}) < 0 {
		return Permanent(fmt.Errorf("the NATS server is version %s, and keepword needs 2.12.1 or later for atomic batches", version))
	}
	return nil
}

// checkConfig says how a stream differs from what keepword relies on.
func checkConfig(got, want jetstream.StreamConfig) error {
	switch {
	case got.Metadata[metaID] == "":
		return errors.New("was not made by keepword; if the name is taken, choose another --prefix")
	case !slices.Contains([]string{streamFormat, upgradedFormat, archivedFormat}, got.Metadata[metaFormat]):
		return fmt.Errorf("is in format %s, which needs a newer keepword", strconv.Quote(got.Metadata[metaFormat]))
	case got.Metadata[metaInput] != want.Metadata[metaInput]:
		return errors.New("was derived from a stream that has since been deleted and made again; restore both from one backup")
	case got.MaxAge != 0 || got.MaxMsgsPerSubject > 0 || got.Discard != jetstream.DiscardNew || got.AllowRollup || got.AllowMsgTTL:
		return errors.New("may drop old records; set discard to new, and allow no max age, limit per subject, rollup or TTL")
	case got.Storage != jetstream.FileStorage || got.Retention != jetstream.LimitsPolicy || got.PersistMode == jetstream.AsyncPersistMode:
		return errors.New("may lose records; it needs file storage, limits retention and the default persist mode")
	case got.Replicas < want.Replicas:
		return fmt.Errorf("has %d of the %d replicas that were asked for; raise them with `nats stream edit`", got.Replicas, want.Replicas)
	case !got.AllowAtomicPublish:
		return errors.New("must allow atomic batches")
	case want.SubjectTransform != nil && (got.SubjectTransform == nil || *got.SubjectTransform != *want.SubjectTransform):
		return fmt.Errorf("must have the subject transform %s to %s", want.SubjectTransform.Source, want.SubjectTransform.Destination)
	}
	for _, subject := range want.Subjects {
		if !slices.Contains(got.Subjects, subject) {
			return fmt.Errorf("must take the subject %s", subject)
		}
	}
	return nil
}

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

// reconfigure stores what change makes of a stream's settings, if it reports a change.
func (s *Stream) reconfigure(ctx context.Context, change func(*jetstream.StreamConfig) bool) error {
	found, err := s.js.Stream(ctx, s.Name)
	if err == nil && change(&found.CachedInfo().Config) {
		_, err = s.js.UpdateStream(ctx, found.CachedInfo().Config)
	}
	return err
}

// markFormat returns the change that raises a stream's format.
func markFormat(format string) func(*jetstream.StreamConfig) bool {
	return func(config *jetstream.StreamConfig) bool {
		raised := config.Metadata[metaFormat] < format
		config.Metadata[metaFormat] = max(config.Metadata[metaFormat], format)
		return raised
	}
}
