package formats

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/transcript"
)

// maxRejected is how many unreadable parts are listed.
const maxRejected = 1000

// Entries yields the messages of all the files, by time. Those in other formats than
// keepword's are read to their ends first. An error ends it.
func (s *Set) Entries() iter.Seq2[eventfile.Entry, error] {
	return func(yield func(eventfile.Entry, error) bool) {
		files := s.events
		if len(s.others) > 0 || s.Outcome != "" {
			rejected, err := s.convert()
			if err != nil {
				yield(eventfile.Entry{}, err)
				return
			}
			for _, e := range rejected {
				if !yield(e, nil) {
					return
				}
			}
			next, stop := iter.Pull2(s.converted.All())
			defer stop()
			files = append(slices.Clone(files), eventfile.Converted(s.Rules, func() ([]byte, error) {
				r, err, more := next()
				if !more {
					return nil, io.EOF
				}
				return r.Value, err
			}))
		}
		eventfile.Merge(files...)(yield)
	}
}

// convert puts the other formats' messages in the sorter.
func (s *Set) convert() (rejected []eventfile.Entry, _ error) {
	if s.Outcome != "" && s.others[transcript.Chat.Name] == nil {
		return nil, errors.New("--outcome is for lists of chat messages, and no file is one")
	}
	var last place
	more, unused := 0, slices.Clone(s.Observed.Expect)
	r := observed.Reading{
		Options: s.Observed, Outcome: s.Outcome, Note: s.Note,
		Emit: func(m events.Message) error {
			text, err := m.Encode()
			if err != nil {
				return fmt.Errorf("make a %s in the channel %s: %w", m.Word, m.Channel, err)
			}
			unused = slices.DeleteFunc(unused, func(e observed.Expectation) bool { return m.Target != "" && e.Covers(m.Target, m.Channel) })
			last = last.next(m)
			return s.converted.Add(last.key, text)
		},
		Reject: func(path string, line int, reason string) {
			if len(rejected) == maxRejected {
				more++
				return
			}
			invalid := &events.InvalidError{Field: "record", Reason: reason}
			rejected = append(rejected, eventfile.Entry{Item: eventfile.Item{Line: line}, File: path, Invalid: invalid, Converted: true})
		},
	}
	for _, format := range all {
		if r.Files = s.others[format.Name]; r.Files != nil {
			if err := format.Read(r); err != nil {
				return nil, err
			}
		}
	}
	for _, e := range unused {
		s.Note("warning: the settings expect something of %q, and no request has that name", e.Agent+e.Channel)
	}
	if more > 0 {
		s.Note("%d more records could not be read, and are not listed", more)
	}
	return rejected, nil
}

// A place is where a message goes among all the others.
type place struct{ channel, key string }

// next returns the place of the message after p's. A run that starts with no time goes last.
func (p place) next(m events.Message) place {
	key := m.Time.UTC().Format("2006-01-02T15:04:05.000000000")
	startsRun := m.Channel != p.channel || m.Parent == "" && (m.Word == events.WordCommand || m.Word == events.WordQuery)
	switch {
	case !startsRun:
		key = max(key, p.key)
	case m.Time.IsZero():
		key = "last"
	}
	return place{m.Channel, key}
}
