package terms

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/internal/state"
)

// Forgetting has two halves. A record in the log moves each partition's horizon, and from
// there on no decision reads what lies behind it. The rows are swept some time later,
// and no fact depends on when.

var horizons = state.NewTable[Horizon]("horizon", strconv.Itoa) // By partition.

// A Horizon is where forgetting has come to. The zero value forgets nothing.
type Horizon struct {
	Through uint64    `json:"through"` // The last sequence of MESSAGES that is forgotten.
	Before  time.Time `json:"before"`  // What was stored from then on is not.
}

// HorizonOf returns the horizon in force in a partition.
func HorizonOf(tx *state.Tx, partition int) Horizon {
	h, _ := horizons.Get(tx, partition)
	return h
}

// A Cull says which rows a sweep drops: all that are behind a horizon, but for those of
// the commitments that live work rested on there.
type Cull struct {
	Horizon
	Spared []uint64 `json:"spared"` // In order.
}

// Drops reports whether the commitment or the message with that sequence goes.
func (c Cull) Drops(seq uint64) bool { return seq <= c.Through && !c.Spares(seq) }

// Spares reports whether a commitment stays although it opened behind the horizon.
func (c Cull) Spares(commitment uint64) bool {
	_, spared := slices.BinarySearch(c.Spared, commitment)
	return spared
}

// DropsAt reports whether something goes that happened at a time, about a commitment or for 0 about none.
func (c Cull) DropsAt(t time.Time, commitment uint64) bool {
	return t.Before(c.Before) && c.Drops(commitment)
}

// ByKey returns the sweep of a table whose keys start with a commitment.
func ByKey[K comparable, V any](c Cull, t state.Table[K, V]) state.Sweep {
	return t.Sweep(func(_ *state.Tx, key string, _ V) bool {
		id, _, _ := strings.Cut(key, state.Key("", ""))
		return c.Drops(state.ParseNum(id))
	})
}

// ByValue returns the sweep of a table of commitments' ids.
func ByValue[K comparable](c Cull, t state.Table[K, uint64]) state.Sweep {
	return t.Sweep(func(_ *state.Tx, _ string, id uint64) bool { return c.Drops(id) })
}

// LeastHorizon returns the sequence up to which all of so many partitions have forgotten.
func LeastHorizon(tx *state.Tx, partitions int) uint64 {
	least := HorizonOf(tx, 0).Through
	for partition := range partitions {
		least = min(least, HorizonOf(tx, partition).Through)
	}
	return least
}

// swept is a service's own note, which no snapshot has.
var swept = state.Named[uint64]("swept")

// Swept returns the horizon that a store has been swept to.
func Swept(tx *state.Tx) uint64 {
	through, _ := swept.Get(tx, "")
	return through
}

// NoteSwept sets it.
func NoteSwept(tx *state.Tx, through uint64) { swept.Put(tx, "", through) }
