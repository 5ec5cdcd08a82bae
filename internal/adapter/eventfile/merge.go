package eventfile

import (
	"errors"
	"io"
	"iter"
)

// Merge yields the entries of several files by time, each file keeping its own
// order. An entry with no time goes as soon as its turn in its file comes, and
// a tie goes to the earlier file. An error ends it.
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
		for {
			next := -1
			for i := range heads {
				if !ended[i] && (next < 0 || heads[i].Message.Time.Before(heads[next].Message.Time)) {
					next = i
				}
			}
			if next < 0 || !yield(heads[next], nil) || !refill(next) {
				return
			}
		}
	}
}
