package listing

import (
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// DropsFinding reports whether the message or commitment goes that a finding's id names. No REFUSAL ever does.
func DropsFinding(c terms.Cull, id string) bool {
	seq, _ := strconv.ParseUint(id[strings.LastIndexByte(id, '-')+1:], 10, 64)
	return c.Drops(seq) && !strings.Contains(id, "-refusals-")
}

// Sweeps returns those of what every stage lists. A concern goes with its finding, open or not.
func Sweeps(c terms.Cull) []state.Sweep {
	dropsFinding := func(_ *state.Tx, _ string, f events.Finding) bool { return c.DropsAt(f.Time, f.Commitment) }
	return slices.Concat(inbox.Sweeps(c), []state.Sweep{
		concerns.Sweep(func(tx *state.Tx, _ string, open concern) bool {
			if c.DropsAt(open.Time, open.Commitment) {
				open.close(tx)
			}
			return false
		}),
		pastConcerns.Sweep(func(_ *state.Tx, _ string, p pastConcern) bool {
			return c.DropsAt(p.Concern.Time, p.Concern.Commitment)
		}),
		nonFindings.Sweep(dropsFinding),
		findings.Sweep(dropsFinding),
		findingsBy.Sweep(func(tx *state.Tx, key string, _ struct{}) bool {
			key = key[strings.LastIndex(key, state.Key("", ""))+1:]
			return key < TimeKey(c.Before) && !findings.Has(tx, key)
		}),
		foreignAcks.Sweep(func(_ *state.Tx, id string, _ struct{}) bool { return DropsFinding(c, id) }),
		rejections.Sweep(func(_ *state.Tx, _ string, r events.Rejection) bool { return r.Seq <= c.Through }),
	})
}

// IndexSweeps returns those of the list's indexes, given which rows go.
func (l List[V]) IndexSweeps(drops func(tx *state.Tx, id uint64) bool) []state.Sweep {
	drop := func(tx *state.Tx, _ string, id uint64, _ struct{}) bool { return drops(tx, id) }
	return []state.Sweep{l.byRef.Sweep(drop), l.byChannel.Sweep(drop), l.byAgent.Sweep(drop)}
}
