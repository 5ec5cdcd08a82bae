package eventfile

import (
	"errors"
	"io"
	"iter"

	"github.com/keepword/keepword/events"
)

// Merge yields the entries of several files by time, each file keeping its own
// order. An entry with no time goes as soon as its turn in its file comes. A tie
// goes to the earlier file, but from rules 2 on a request goes before a reply.
// An error ends it.
func Merge(files ...*File) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		heads, ended := make([]Entry, len(files)), make([]bool, len(files))
		refill := func(i int) bool {
			var err error
			heads[i], err = files[i].Next()
			ended[i] = errors.Is(err, io.EOF)
			if err != nil && !ended[i] {
				yield(Entry{}, err)
				return false
			}
			return true
		}
		for i := range files {
			if !refill(i) {
				return
			}
		}
		var open asked
		if len(files) > 1 && files[0].rules >= events.Rules2 {
			open = asked{}
		}
		for {
			next := -1
			for i := range heads {
				if !ended[i] && (next < 0 || open.goesBefore(&heads[i].Message, &heads[next].Message)) {
					next = i
				}
			}
			if next < 0 {
				return
			}
			if open != nil {
				open.note(&heads[next].Message)
			}
			if !yield(heads[next], nil) || !refill(next) {
				return
			}
		}
	}
}

// asked is the correlation ids whose request has gone by, and no closing word yet.
type asked map[events.Ref]bool

func refOf(m *events.Message) events.Ref {
	return events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID}
}

func (a asked) note(m *events.Message) {
	switch m.Word {
	case events.WordCommand, events.WordQuery:
		a[refOf(m)] = true
	case events.WordDone, events.WordResponse, events.WordFailure, events.WordDecline, events.WordCancel:
		delete(a, refOf(m))
	}
}

// turn orders messages of equal times: requests go first, and last what is about
// a request that may yet come.
func (a asked) turn(m *events.Message) int {
	switch {
	case m.Word == events.WordCommand || m.Word == events.WordQuery:
		return 0
	case m.Word == events.WordEvent || m.Word == events.WordRefusal || a[refOf(m)]:
		return 1
	}
	return 2
}

// goesBefore reports whether m goes before the head of an earlier file. With a nil
// set, only the times count.
func (a asked) goesBefore(m, head *events.Message) bool {
	if a != nil && m.Time.Equal(head.Time) {
		return a.turn(m) < a.turn(head)
	}
	return m.Time.Before(head.Time)
}
