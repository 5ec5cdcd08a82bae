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
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// record implements [pipeline.Record] for files. It keeps a message's text only
// for as long as a rule may ask for it.
type record struct {
	pipeline.Tracked
	artefacts fs.FS

	seq      uint64 // Of the message in hand.
	inHand   *events.Message
	requests map[uint64]*events.Message // Those of live commitments.
	spare    []*events.Message          // Of requests that have ended, to use again.
	subtasks commitment.LiveSubtasks
	digests  map[string]string // Of the artefacts that have been read.
	texts    texts
	runs     runs // Zero unless they are to be kept.
}

func newRecord(states pipeline.States, o Options) *record {
	r := &record{
		Tracked: pipeline.Tracked{Reader: states.Reader(time.Time{})}, artefacts: o.Artefacts,
		requests: map[uint64]*events.Message{}, subtasks: commitment.LiveSubtasks{}, digests: map[string]string{}, texts: newTexts(o.Texts),
	}
	if o.Runs {
		r.runs = runs{map[uint64]*doubt.Recorder{}, map[uint64]*doubt.Run{}}
	}
	return r
}

// take notes the input that is about to be judged.
func (r *record) take(seq uint64, m *events.Message) {
	r.seq, r.inHand = seq, m
	if m != nil {
		r.texts.keep(m, seq, m.Time)
	}
}

// note follows a transition, once the other stages have had it.
func (r *record) note(f events.Fact, t *events.Transition) {
	if r.runs.live != nil {
		r.runs.note(f, t, r.inHand)
	}
	r.subtasks.Follow(t)
	if t.Request == f.Cause.Seq {
		r.requests[t.Request] = r.keepInHand()
	} else if kept := r.requests[t.Request]; kept != nil && commitment.HasEnded(t.State) {
		r.spare = append(r.spare, kept)
		delete(r.requests, t.Request)
	}
}

func (r *record) keepInHand() (kept *events.Message) {
	if n := len(r.spare); n > 0 {
		kept, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		kept = new(events.Message)
	}
	*kept = *r.inHand
	return kept
}

func (r *record) Message(_ context.Context, seq uint64) (m events.Message, _ error) {
	if seq == r.seq {
		m = *r.inHand
	} else if request := r.requests[seq]; request != nil {
		m = *request
	}
	return m, nil
}

func (r *record) Subtasks(_ context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	return listing.Page[commitment.Subtask]{Rows: r.subtasks[q.Request]}, nil
}

// EntryID gives none, since no hash is shown.
func (*record) EntryID(context.Context, uint64) (string, error) { return "", nil }

// Artefact counts the folder's files as stored just before the message in hand,
// since nothing says when they were.
func (r *record) Artefact(_ context.Context, name string, before uint64) (digest string, err error) {
	if r.artefacts == nil {
		return "", fmt.Errorf("%w (--artefacts names a folder)", attest.ErrUnverified)
	}
	if before < r.seq {
		return "", nil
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
