package audit

import (
	"iter"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/state/memstore"
)

// An entry is one of a file's, with what its reader knows of the messages before it.
type entry struct {
	eventfile.Entry
	sighting dedupe.Sighting
}

// A heldMessage is as much of an entry as the stages need later. It lets the entry's text be freed.
type heldMessage struct {
	message  events.Message
	sighting dedupe.Sighting
}

// sighted finds the repeats. A file has no grants, so every valid message that is new is accepted.
func sighted(entries iter.Seq2[eventfile.Entry, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		seen := memstore.New()
		for read, err := range entries {
			var sighting dedupe.Sighting
			if err == nil && read.Invalid == nil {
				sighting = dedupe.Sight(seen.Tx, &read.Message)
			}
			if !yield(entry{read, sighting}, err) {
				return
			}
		}
	}
}
