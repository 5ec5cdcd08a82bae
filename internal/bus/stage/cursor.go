package stage

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
)

// A cursor is how far a stage has come. It is committed with the state.
type cursor struct {
	In  string // The ids of the streams that the sequences are in.
	Out string
	// Read is the sequence up to which every output has been applied.
	Read       uint64
	Partitions [bus.Partitions]Progress
}

// Progress is how far one partition has come.
type Progress struct {
	Done    uint64 // The sequence of the last input wholly decided.
	Written uint64 // The sequence of the last output, which the next one names as its fence.
	Count   uint64 // How many outputs there have been.
}

var cursors = state.Named[cursor]("cursor")

// done returns the input sequence up to which every partition is decided.
func (c *cursor) done() uint64 {
	least := c.Partitions[0].Done
	for _, p := range c.Partitions {
		least = min(least, p.Done)
	}
	return least
}

// positions returns the input sequence up to which each partition is decided.
func (c *cursor) positions() (done [bus.Partitions]uint64) {
	for partition, p := range c.Partitions {
		done[partition] = p.Done
	}
	return done
}

// furthest returns the greatest input and output sequences of any partition.
func (c *cursor) furthest() (done, written uint64) {
	for _, p := range c.Partitions {
		done, written = max(done, p.Done), max(written, p.Written)
	}
	return done, written
}

// advance notes that every input of a share, up to seq, has been read.
func (c *cursor) advance(share bus.Share, seq uint64) {
	for partition, owned := range share.Owns {
		if owned {
			c.Partitions[partition].Done = max(c.Partitions[partition].Done, seq)
		}
	}
}

// marks returns how far a share has come.
func (c *cursor) marks(share bus.Share) (marks []bus.Mark) {
	for partition, owned := range share.Owns {
		if owned {
			p := c.Partitions[partition]
			marks = append(marks, bus.Mark{Partition: partition, Done: p.Done, Written: p.Written})
		}
	}
	return marks
}

// applyMarks moves past the inputs that other replicas found to give no output, once
// every output before them is applied. It reports whether that moved anything.
func (c *cursor) applyMarks(marks []bus.Mark) (moved bool) {
	for _, m := range marks {
		if p := &c.Partitions[m.Partition]; p.Written >= m.Written && p.Done < m.Done {
			p.Done, moved = m.Done, true
		}
	}
	return moved
}

// outputID names a partition's nth output.
func outputID(partition int, n uint64) string {
	return strconv.Itoa(partition) + "-" + strconv.FormatUint(n, 10)
}

// cursorAfter returns where a partition stood after a recorded output.
func cursorAfter(r bus.Record, id string) (m Progress, err error) {
	_, count, _ := strings.Cut(id, "-")
	if m.Count, err = strconv.ParseUint(count, 10, 64); err == nil {
		m.Done, err = strconv.ParseUint(r.Header.Get(bus.DoneHeader), 10, 64)
	}
	if err != nil {
		return m, bus.Permanent(fmt.Errorf("record %d on %s was not written by keepword", r.Seq, r.Subject))
	}
	m.Written = r.Seq
	return m, nil
}

// checkStreams fails permanently unless the cursor belongs to the streams as they are.
func (l *loop) checkStreams(ctx context.Context) error {
	done, written := l.cursor.furthest()
	for _, s := range []struct {
		stream
		lane bus.Lane
		id   string
		seq  uint64
	}{{l.in, l.stage.In, l.cursor.In, done}, {l.out, l.stage.Out, l.cursor.Out, written}} {
		end, reached, err := s.Reaches(ctx, s.seq)
		switch {
		case err != nil:
			return err
		case s.id != s.lane.ID:
			return bus.Permanent(fmt.Errorf(
				"the store in %s was built from another stream %s, so that stream was made again or this is another server; "+
					"restore the stream from a backup, or move the store away to accept the loss", l.db.Dir, s.lane.Name))
		case !reached:
			return bus.Permanent(fmt.Errorf(
				"stream %s ends at %d, but its record %d was seen before, so its tail is lost or an older backup was put back; "+
					"restore every stream from one backup, and move the store in %s away", s.lane.Name, end.Seq, s.seq, l.db.Dir))
		}
	}
	return l.checkWhole(ctx)
}

// Recorded returns the sequence of the last output that a snapshot of the stage's store has.
func (r *Runner) Recorded(tx *state.Tx) uint64 {
	at, _ := cursors.Get(tx, r.stage.Name)
	_, written := at.furthest()
	return written
}
