package eventfile

import (
	"errors"
	"io"
	"iter"
	"time"
)

// Merge yields the entries of several files by time, each file keeping its own
// order. An entry with no time goes as soon as its turn in its file comes, and
// a tie goes to the earlier file. An error ends it.
func Merge(files ...*File) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		heads := make([]*Entry, len(files))
		refill := func(i int) bool {
			e, err := files[i].Next()
			if heads[i] = &e; err != nil {
				heads[i] = nil
			}
			if err != nil && !errors.Is(err, io.EOF) {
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
		for {
			next := earliest(heads)
			if next < 0 || !yield(*heads[next], nil) || !refill(next) {
				return
			}
		}
	}
}

func earliest(heads []*Entry) int {
	found, at := -1, time.Time{}
	for i, e := range heads {
		if e != nil && (found < 0 || e.Message.Time.Before(at)) {
			found, at = i, e.Message.Time
		}
	}
	return found
}
