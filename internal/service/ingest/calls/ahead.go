package calls

import (
	"context"
	"errors"
	"time"

	"github.com/keepword/keepword/internal/bus"
)

// The tasks of a long line have left [recentMessages] by the time that their turn comes.
// To read a run of them costs far less than to ask the server for each.
const (
	// aheadBy is how far down a line the requests should be in memory.
	aheadBy = 64
	// A run is within so many records of MESSAGES, and is worth reading if it has leastRun tasks.
	runRecords, leastRun = 1000, 100
	runBytes             = generationBytes / 2
	// runPause follows a run that was not worth it.
	runPause = time.Second
)

// readAhead returns at once. It starts to read a run of a waiter's tasks, if those that soon follow one are not in memory.
func (s *server) readAhead(w *waiter, after uint64) {
	d := s.feed.dispatcher
	soon := d.following(w, after, aheadBy)
	if len(soon) < aheadBy {
		return
	}
	if _, ok := s.feed.recent.get(soon[aheadBy-1]); ok || !s.readingAhead.CompareAndSwap(false, true) {
		return
	}
	var run []uint64
	for _, id := range d.following(w, after, aheadBy+runRecords) {
		if _, ok := s.feed.recent.get(id); !ok && (run == nil || id < run[0]+runRecords) {
			run = append(run, id)
		}
	}
	go func() {
		defer s.readingAhead.Store(false)
		if len(run) < leastRun || s.readRun(run) < leastRun {
			time.Sleep(runPause)
		}
	}()
}

// readRun keeps the records at some sequences, which are in order, and returns how many. It
// drops any error, since a call reads for itself what is not in memory.
func (s *server) readRun(seqs []uint64) (kept int) {
	ctx, cancel := context.WithTimeout(context.Background(), runPause)
	defer cancel()
	b := s.services.Bus
	// The tracker may have applied a redaction before this process began, and its record be yet to be erased.
	redaction, err := b.Messages.Last(ctx, b.RedactionSubject("*", "*", "*"))
	if err != nil && !errors.Is(err, bus.ErrNoRecord) || redaction.Seq >= seqs[0] {
		return 0
	}
	bytes := 0
	for r, err := range b.Messages.Read(ctx, ">", seqs[0]) {
		for len(seqs) > 0 && seqs[0] < r.Seq {
			seqs = seqs[1:]
		}
		if bytes += r.Cost(); err != nil || len(seqs) == 0 || bytes > runBytes {
			break
		}
		if seqs[0] == r.Seq {
			b.Messages.DecodeAhead(r)
			s.feed.recent.keep(r)
			kept++
		}
	}
	return kept
}
