package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus/segment"
)

// New work must go on while the archive cannot be reached. So ARCHIVE has a copy of each
// archived record of MESSAGES that it may need:
//
//	PREFIX.archive.standing.SUBJECT   what stays in force, such as a grant; in order
//	PREFIX.archive.needed.SEQ         a message that live work may yet be judged on

// standing lists the names of the controls that stay in force.
var standing = []string{upgradeToken, "settings", "grant", "artefact", "redaction", "hold", "forgetting"}

// isStanding reports whether a subject or filter is of those.
func isStanding(subject string) bool {
	tokens := strings.SplitN(subject, ".", 6)
	return len(tokens) > 4 && tokens[1] == "log" && tokens[3] == KindControl && slices.Contains(standing, tokens[4])
}

// isFirstStanding leaves out the repeats of a control that every partition has.
func isFirstStanding(subject string) bool {
	return isStanding(subject) && (strings.Contains(subject, ".log.0.") || strings.Contains(subject, ".control.redaction."))
}

func (a *Archive) standingSubject(subject string) string {
	return a.bus.Subject("archive", "standing", subject)
}

func (a *Archive) neededSubject(seq string) string { return a.bus.Subject("archive", "needed", seq) }

func original(copied Record) (Record, error) {
	records, err := segment.Decode(copied.Data)
	if err != nil || len(records) != 1 {
		return Record{}, Permanent(fmt.Errorf("record %d on %s was not written by keepword", copied.Seq, copied.Subject))
	}
	return recordOf(records[0]), nil
}

func (a *Archive) lastCopy(ctx context.Context, filter string) (Record, error) {
	copied, err := a.Stream.Last(ctx, filter)
	if err != nil {
		return Record{}, err
	}
	return original(copied)
}

func (a *Archive) readStanding(ctx context.Context, filter string, from, to uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for r, err := range a.Stream.Read(ctx, a.standingSubject(filter), 1) {
			if err == nil {
				r, err = original(r)
			}
			if err != nil {
				yield(r, err)
			}
			if err != nil || r.Seq > to || r.Seq >= from && !yield(r, nil) {
				return
			}
		}
	}
}

// KeepCopies keeps what new work needs of a segment of MESSAGES: its standing controls, and
// the messages that needed selects. Call it before the segment is committed.
func (c *Claim) KeepCopies(ctx context.Context, s Segment, needed func(seq uint64) bool) error {
	a := c.archive
	last, err := a.lastCopy(ctx, a.standingSubject(">"))
	if err != nil && !errors.Is(err, ErrNoRecord) {
		return err
	}
	var batch []*nats.Msg
	bytes := 0
	for r, err := range a.Records(ctx, s, s.First) {
		subject := a.neededSubject(fmt.Sprint(r.Seq))
		switch {
		case err != nil:
			return err
		case isFirstStanding(r.Subject) && r.Seq > last.Seq: // An attempt that was cut short has the earlier ones.
			subject = a.standingSubject(r.Subject)
		case !needed(r.Seq):
			continue
		}
		batch, bytes = append(batch, &nats.Msg{Subject: subject, Data: r.stored().Encode()}), bytes+len(r.Data)
		if len(batch) == MaxBatch || bytes >= maxBatchBytes {
			if err := c.publish(ctx, batch...); err != nil {
				return err
			}
			batch, bytes = nil, 0
		}
	}
	return c.publish(ctx, batch...)
}

// DropCopies erases those of the archived messages that are no longer needed, and of the
// redactions of messages that are forgotten.
func (c *Claim) DropCopies(ctx context.Context, needed func(seq uint64) bool) error {
	a := c.archive
	copies, err1 := a.Stream.subjectsByNumber(ctx, a.neededSubject("*"))
	redactions, err2 := a.Stream.subjectsByNumber(ctx, a.standingSubject(a.bus.RedactionSubject("*", messages, "*")))
	if err := cmp.Or(err1, err2, c.Confirm(ctx)); err != nil {
		return err
	}
	maps.DeleteFunc(copies, func(seq uint64, _ string) bool { return needed(seq) })
	maps.DeleteFunc(redactions, func(seq uint64, _ string) bool { return seq > c.Forgotten(messages) })
	for _, subject := range slices.AppendSeq(slices.Collect(maps.Values(copies)), maps.Values(redactions)) {
		if err := a.eraseCopies(ctx, subject); err != nil {
			return err
		}
	}
	return nil
}

// eraseCopies erases all under a subject, as an attempt that was cut short may have left a second.
func (a *Archive) eraseCopies(ctx context.Context, subject string) error {
	for {
		copied, err := a.Stream.Last(ctx, subject)
		if errors.Is(err, ErrNoRecord) {
			return nil
		}
		if err == nil {
			err = a.Stream.Erase(ctx, copied.Seq)
		}
		if err != nil {
			return err
		}
	}
}
