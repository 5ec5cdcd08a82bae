package commitment

import (
	"cmp"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// loads has a row for every agent and pool that has ever owed anything. What anyone may take is under "".
var loads = state.Named[Load]("load")

// A Load is the live work of an agent or a pool.
type Load struct {
	Open    int `json:"open"`
	Resumed int `json:"resumed"` // Those that stalled and then had a STATUS.
}

func (r *record) load() (holder string, l Load) {
	if r.State.Live() {
		l.Open = 1
		if !r.LastStatus.IsZero() {
			l.Resumed = 1
		}
	}
	return cmp.Or(r.Obligor, r.Pool), l
}

func moveLoad(tx *state.Tx, before, after *record) {
	from, less := before.load()
	to, more := after.load()
	if from == to && less == more {
		return
	}
	if less.Open > 0 {
		loads.Update(tx, from, func(l Load) Load { return Load{l.Open - less.Open, l.Resumed - less.Resumed} })
	}
	loads.Update(tx, to, func(l Load) Load { return Load{l.Open + more.Open, l.Resumed + more.Resumed} })
}

// Loads is all the live work, and that of the first [listing.MaxNames] who hold any.
type Loads struct {
	Load
	Holders int             `json:"holders"`
	Of      map[string]Load `json:"of"`
}

// CountLoads counts the live work.
func CountLoads(tx *state.Tx) Loads {
	all := Loads{Of: map[string]Load{}}
	for holder, l := range loads.Scan(tx, state.Range{}) {
		if l.Open == 0 {
			continue
		}
		all.Open, all.Resumed, all.Holders = all.Open+l.Open, all.Resumed+l.Resumed, all.Holders+1
		if len(all.Of) < listing.MaxNames {
			all.Of[holder] = l
		}
	}
	return all
}
