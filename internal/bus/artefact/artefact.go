// Package artefact is the store of what agents say they made.
//
// A body lives in JetStream's object store under its SHA-256. A name is a
// record in MESSAGES that points at a body. So a name is written once, is never
// a path, and has a place in the log to compare with a DONE's.
package artefact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

// MaxSize is the largest body, in bytes.
const MaxSize = 256 << 20

// The errors that are the caller's doing.
var (
	ErrNotFound  = errors.New("the store has no artefact of that name")
	ErrForgotten = errors.New("that artefact's body has been forgotten; only its name and digest are kept")
	ErrTaken     = errors.New("that name already stands for another body, and a name is written once")
	ErrTooLarge  = fmt.Errorf("an artefact is at most %d MiB", MaxSize>>20)
	ErrName      = errors.New("an artefact's name")
)

// A Store is the artefact store of a bus.
type Store struct {
	Bus *bus.Bus
	// Spool is the folder where a body waits while its digest is found.
	Spool string
}

func (s Store) subject(name string) string {
	sum := sha256.Sum256([]byte(name))
	return s.Bus.LogSubject(0, bus.KindControl, "artefact", hex.EncodeToString(sum[:]))
}

// Find returns what a name stands for, and the sequence of its record.
func (s Store) Find(ctx context.Context, name string) (a events.StoredArtefact, seq uint64, err error) {
	record, f, err := s.Bus.Messages.LastFact(ctx, s.subject(name))
	if record.Seq == 0 {
		return a, 0, cmp.Or(err, ErrNotFound)
	}
	a, _ = f.Body.(events.StoredArtefact)
	a.Time = record.Time
	return a, record.Seq, err
}

// Open returns the body of a name, to be read and closed. Reading fails at the
// end if the body does not match its digest.
func (s Store) Open(ctx context.Context, name string) (events.StoredArtefact, io.ReadCloser, error) {
	a, seq, err := s.Find(ctx, name)
	if err != nil {
		return a, nil, err
	}
	bucket, err := s.Bus.Bucket(ctx)
	if err != nil {
		return a, nil, err
	}
	body, err := bucket.Get(ctx, a.SHA256)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		if oldest, _ := s.Bus.Messages.Oldest(ctx); seq < oldest {
			return a, nil, ErrForgotten
		}
	}
	if err != nil {
		return a, nil, fmt.Errorf("read the body %s: %w", a.SHA256, err)
	}
	return a, body, nil
}

// Put stores a body and then records its name. Putting the same body under the
// same name again is no error, so a put can be retried.
func (s Store) Put(ctx context.Context, name string, body io.Reader) (events.StoredArtefact, error) {
	a := events.StoredArtefact{Name: name}
	if err := CheckName(name); err != nil {
		return a, err
	}
	spool, err := os.CreateTemp(s.Spool, "artefact-*")
	if err != nil {
		return a, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	_ = os.Remove(spool.Name()) // Where an open file can be removed, even a kill leaves nothing.

	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, digest), io.LimitReader(body, MaxSize+1))
	if err != nil {
		return a, fmt.Errorf("read the body: %w", err)
	}
	if size > MaxSize {
		return a, ErrTooLarge
	}
	a.SHA256, a.Size = hex.EncodeToString(digest.Sum(nil)), uint64(size)
	if _, err := s.confirm(ctx, a); err != nil && !errors.Is(err, ErrNotFound) {
		return a, err
	}
	if err := s.putBody(ctx, a, io.NewSectionReader(spool, 0, size)); err != nil {
		return a, err
	}
	// This is asked again, since the fence below does not see a name that has been archived meanwhile.
	if stored, err := s.confirm(ctx, a); !errors.Is(err, ErrNotFound) {
		return stored, err
	}
	msg, err := bus.Control(s.subject(name), a)
	if err != nil {
		return a, err
	}
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	if _, err := s.Bus.Publish(ctx, msg); err != nil && !errors.Is(err, bus.ErrConflict) {
		return a, err
	}
	return s.confirm(ctx, a)
}

// confirm returns the record of a's name, if that stands for a's body.
func (s Store) confirm(ctx context.Context, a events.StoredArtefact) (events.StoredArtefact, error) {
	stored, _, err := s.Find(ctx, a.Name)
	if err == nil && stored.SHA256 != a.SHA256 {
		err = ErrTaken
	}
	return stored, err
}

// putBody stores a body, or makes one that is there as new, so that it is not forgotten with an older name.
func (s Store) putBody(ctx context.Context, a events.StoredArtefact, body io.Reader) error {
	bucket, err := s.Bus.Bucket(ctx)
	if err != nil {
		return err
	}
	meta := jetstream.ObjectMeta{Name: a.SHA256}
	if _, err = bucket.GetInfo(ctx, a.SHA256); err == nil {
		err = bucket.UpdateMeta(ctx, a.SHA256, meta)
	} else if errors.Is(err, jetstream.ErrObjectNotFound) {
		if err := s.Bus.CheckRoom(a.Size); err != nil {
			return err
		}
		_, err = bucket.Put(ctx, meta, body)
	}
	if err != nil {
		return fmt.Errorf("store the body: %w", err)
	}
	return nil
}

// CheckName returns an [ErrName] unless a DONE could cite name and be checked.
func CheckName(name string) error {
	if err := events.CheckName(name); err != nil {
		return fmt.Errorf("%w %w", ErrName, err)
	}
	if (events.Artefact{Name: name}).Elsewhere() {
		return fmt.Errorf(`%w must not hold "://", which marks what is kept elsewhere`, ErrName)
	}
	return nil
}
