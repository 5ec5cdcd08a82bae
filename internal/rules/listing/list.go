package listing

import (
	"iter"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// A List is a table of rows by id, with indexes by conversation, channel and
// agent. A row is filed under any one name only once.
type List[V any] struct {
	state.Table[uint64, V]
	byRef              state.Series[events.Ref, struct{}]
	byChannel, byAgent state.Series[string, struct{}]
}

// NewList returns the list of that name.
func NewList[V any](name string) List[V] {
	return List[V]{
		Table:     state.Numbered[V](name),
		byRef:     state.NewSeries[struct{}](name+".ref", RefKey),
		byChannel: state.NewSeries[struct{}](name+".channel", state.Name[string]),
		byAgent:   state.NewSeries[struct{}](name+".agent", state.Name[string]),
	}
}

// RefKey spells a conversation as a key.
func RefKey(r events.Ref) string { return state.Key(r.Channel, r.CorrelationID) }

// IndexRef files a row under its conversation.
func (l List[V]) IndexRef(tx *state.Tx, id uint64, ref events.Ref) {
	l.byRef.Add(tx, ref, id, struct{}{})
}

// IndexChannel files a row under its channel.
func (l List[V]) IndexChannel(tx *state.Tx, id uint64, channel string) {
	l.byChannel.Add(tx, channel, id, struct{}{})
}

// IndexAgent files a row under an agent, unless that is empty.
func (l List[V]) IndexAgent(tx *state.Tx, id uint64, agent string) {
	if agent != "" {
		l.byAgent.Add(tx, agent, id, struct{}{})
	}
}

// Candidates yields, in f's order, the rows of the narrowest index that has
// all that f selects.
func (l List[V]) Candidates(tx *state.Tx, f Filter) iter.Seq2[string, V] {
	var ids iter.Seq2[uint64, struct{}]
	switch after := state.ParseNum(f.After); {
	case f.Channel != "" && f.CorrelationID != "":
		ids = l.byRef.Scan(tx, events.Ref{Channel: f.Channel, CorrelationID: f.CorrelationID}, after, f.Newest)
	case f.Channel != "":
		ids = l.byChannel.Scan(tx, f.Channel, after, f.Newest)
	case f.Agent != "":
		ids = l.byAgent.Scan(tx, f.Agent, after, f.Newest)
	default:
		return l.Scan(tx, state.Range{After: f.After, Reverse: f.Newest})
	}
	return Lookup(ids, state.Num, func(id uint64) (V, bool) { return l.Get(tx, id) })
}

// Lookup yields the row of each key of an index, under that key as spell writes it.
func Lookup[K, V any](index iter.Seq2[K, struct{}], spell func(K) string, get func(K) (V, bool)) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for key := range index {
			if v, ok := get(key); ok && !yield(spell(key), v) {
				return
			}
		}
	}
}
