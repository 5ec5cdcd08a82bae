package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// record implements the judge's Record for files. It keeps a message's text
// only for as long as a rule may ask for it.
type record struct {
	state     *state.Tx
	artefacts fs.FS

	inHand   commitment.Input
	requests map[uint64]events.Message // Those of live commitments.
	digests  map[string]string         // Of the artefacts that have been read.
}

func newRecord(tracker *state.Tx, artefacts fs.FS) *record {
	return &record{
		state: tracker, artefacts: artefacts,
		requests: map[uint64]events.Message{}, digests: map[string]string{},
	}
}

// note follows one of the tracker's facts, once the other stages have had it.
func (r *record) note(f events.Fact) {
	if body, ok := f.Body.(events.Transition); ok {
		if body.Request == f.Cause.Seq {
			r.requests[body.Request] = *r.inHand.Message
		} else if !body.State.Live() && body.State != events.StateDelegated {
			delete(r.requests, body.Request)
		}
	}
}

func (r *record) Message(_ context.Context, seq uint64) (events.Message, error) {
	if seq == r.inHand.Seq {
		return *r.inHand.Message, nil
	}
	return r.requests[seq], nil
}

func (r *record) HadMessage(_ context.Context, channel string, before uint64) (bool, error) {
	return commitment.Spoke(r.state, commitment.Past{Filter: listing.Filter{Channel: channel}, Before: before}), nil
}

func (r *record) History(_ context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return commitment.History(r.state, p), nil
}

func (r *record) Artefact(_ context.Context, name string, _ uint64) (digest string, err error) {
	if r.artefacts == nil {
		return "", fmt.Errorf("%w (--artefacts names a folder)", attest.ErrUnverified)
	}
	digest, ok := r.digests[name]
	if !ok {
		digest, err = digestOf(r.artefacts, path.Clean(name))
		r.digests[name] = digest
	}
	return digest, err
}

// digestOf returns "" for a name that is no file in the folder, or leads outside it.
func digestOf(folder fs.FS, name string) (string, error) {
	info, err := fs.Stat(folder, name)
	if errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("read the artefact: %w", err)
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", nil // It is missing, whichever way the name went astray.
	}
	file, err := folder.Open(name)
	if err != nil {
		return "", fmt.Errorf("read the artefact: %w", err)
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return "", fmt.Errorf("read the artefact %s: %w", name, err)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
