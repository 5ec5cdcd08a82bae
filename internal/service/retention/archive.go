package retention

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
)

// segmentBytes ends a segment, counted before compression. A redaction writes one anew.
const segmentBytes = 64 << 20

// An ArchiveRequest asks for what was stored before a time to be archived.
type ArchiveRequest struct {
	Before time.Time `json:"before"`
	To     string    `json:"to,omitzero"` // A folder or bucket, in place of the last or the settings'.
}

// Archived says what a job archived, and how the archive then stands.
type Archived struct {
	Records uint64 `json:"records"`
	Status  Status `json:"status"`
}

// Archive moves old records out of JetStream, and makes a snapshot.
func (k *Keeper) Archive(ctx context.Context, request ArchiveRequest) (Archived, error) {
	return k.archive(ctx, request, true)
}

func (k *Keeper) archive(ctx context.Context, request ArchiveRequest, snapshot bool) (done Archived, err error) {
	j, err := k.begin(ctx)
	if err != nil {
		return done, err
	}
	defer j.Release()
	if done.Records, err = j.archiveBefore(ctx, request); err != nil {
		return done, err
	}
	if snapshot && j.Archived(events.StreamMessages) > 0 {
		err = j.snapshot(ctx)
	}
	if err = cmp.Or(err, j.Collect(ctx)); err != nil {
		return done, err
	}
	done.Status, err = k.Status(ctx)
	return done, err
}

func (j *job) archiveBefore(ctx context.Context, request ArchiveRequest) (records uint64, err error) {
	// What follows from the old messages is to go with them, so it must be there.
	if _, err := j.sign(ctx); err != nil {
		return 0, err
	}
	through, due := map[string]uint64{}, false
	for _, stream := range bus.Archivable() {
		if through[stream], err = j.Bus.Stream(stream).LastBefore(ctx, request.Before); err != nil {
			return 0, err
		}
		due = due || through[stream] > j.Archived(stream) && stream != bus.Checkpoints
	}
	if !due {
		return 0, j.Trim(ctx)
	}
	if err := j.choosePlace(ctx, request.To); err != nil {
		return 0, err
	}
	// A stage's fence is its last fact in a partition, so each needs one that stays.
	if err := j.mark(ctx, "archiving", events.Archiving{Before: request.Before}); err != nil {
		return 0, err
	}
	return j.archiveThrough(ctx, through)
}

// mark stores a control in every partition.
func (j *job) mark(ctx context.Context, name string, body events.Body) error {
	msgs, err := j.Bus.ForEachPartition(name, body)
	if err == nil {
		_, err = j.Bus.Publish(ctx, msgs...)
	}
	return err
}

// archiveThrough archives each stream up to a sequence, which a mark must follow.
func (j *job) archiveThrough(ctx context.Context, through map[string]uint64) (records uint64, _ error) {
	if err := j.awaitConsumers(ctx, through); err != nil {
		return 0, err
	}
	needed, err := j.needed(ctx)
	if err != nil {
		return 0, err
	}
	heads, err := j.sign(ctx)
	if err != nil {
		return 0, err
	}
	for _, stream := range bus.Archivable() {
		for j.Archived(stream) < through[stream] {
			s, err := j.writeSegment(ctx, stream, through[stream])
			if err == nil && stream != bus.Checkpoints { // Each of those has its own signature.
				err = j.checkSegment(ctx, s, heads[stream])
			}
			if err == nil && stream == events.StreamMessages {
				err = j.KeepCopies(ctx, s, needed)
			}
			if err == nil {
				err = j.Commit(ctx, bus.Change{Segments: []bus.Segment{s}})
			}
			if err != nil {
				return records, err
			}
			records += s.Count
		}
	}
	return records, cmp.Or(j.Trim(ctx), j.DropCopies(ctx, needed))
}

// awaitConsumers gives the users' durable consumers a moment to acknowledge what is to leave
// JetStream, and fails if one does not. The server would skip those records without a word.
func (j *job) awaitConsumers(ctx context.Context, through map[string]uint64) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		for stream, last := range through {
			consumers, err := j.Bus.Stream(stream).Durables(ctx)
			if err != nil {
				return none, err
			}
			for _, c := range consumers {
				if c.Behind > 0 && c.Done < last && last > j.Archived(stream) {
					return none, refusal("the consumer %q of %s is %d records behind, and would lose those that leave; let it catch up, or delete it", c.Name, stream, c.Behind)
				}
			}
		}
		return none, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(3*time.Second))
	return err
}

// needed returns what selects the messages that a worker or a check may yet read.
func (j *job) needed(ctx context.Context) (func(seq uint64) bool, error) {
	seqs := map[uint64]bool{}
	for c, err := range listing.All(ctx, listing.Filter{State: commitment.Live, Limit: listing.MaxLimit}, views.Commitments.Of(j.services.Reader)) {
		if err != nil {
			return nil, err
		}
		seqs[c.Request], seqs[c.ID] = true, true
	}
	// This waits for the attestor, so whatever has closed meanwhile is judged or is among them.
	pending, err := views.Pending.Ask(ctx, j.services.Reader, views.None{})
	for _, p := range pending {
		seqs[p.Request], seqs[p.Reply] = true, true
	}
	return func(seq uint64) bool { return seqs[seq] }, err
}

// writeSegment writes a stream's next, which ends at a sequence unless it is full sooner.
func (j *job) writeSegment(ctx context.Context, stream string, through uint64) (bus.Segment, error) {
	first, last := j.Archived(stream)+1, through
	var records iter.Seq2[bus.Record, error] = func(yield func(bus.Record, error) bool) {
		bytes := 0
		for r, err := range j.Bus.Stream(stream).Read(ctx, ">", first) {
			if err == nil && r.Seq > through || !yield(r, err) {
				return
			}
			if bytes += len(r.Data); bytes >= segmentBytes {
				last = r.Seq
				return
			}
		}
	}
	s, err := j.WriteSegment(ctx, bus.Segment{Stream: stream, First: first}, records)
	s.Last = last
	return s, err
}

// checkSegment reads a segment back, and holds it to a signed head.
func (j *job) checkSegment(ctx context.Context, s bus.Segment, head proof.Head) error {
	return j.checkSigned(ctx, head, s.First, func(add func(proof.Subtree)) error {
		for leaf, err := range j.source.LeavesOf(ctx, s.Stream, j.Bus.Archive.Records(ctx, s, s.First), s.First, s.Last) {
			if err != nil {
				return err
			}
			add(proof.Subtree{Count: 1, Hash: leaf.Hash()})
		}
		return nil
	})
}
