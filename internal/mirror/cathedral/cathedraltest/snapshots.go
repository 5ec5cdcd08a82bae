package cathedraltest

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

const maxLabel = 64

type snapshot struct {
	cathedral.Snapshot
	memories []cathedral.Memory
}

func (s snapshot) describe(idField string) object {
	return object{idField: s.ID, "label": s.Label, "created_at": stamp(s.CreatedAt), "memory_count": len(s.memories)}
}

func (a *Account) takeSnapshot(r *http.Request) answer {
	var body struct {
		Label string `json:"label"`
	}
	if json.UnmarshalRead(r.Body, &body) != nil {
		return invalid("body", nil)
	}
	label := cut(cmp.Or(body.Label, "milestone"), maxLabel)
	s := snapshot{cathedral.Snapshot{ID: newID(), Label: label, CreatedAt: a.server.tick()}, a.identity()}
	a.snapshots = append(a.snapshots, s)
	return success(http.StatusCreated, s.describe("snapshot_id"))
}

func (a *Account) listSnapshots(*http.Request) answer {
	list := []object{}
	for _, s := range slices.Backward(a.snapshots) {
		list = append(list, s.describe("id"))
	}
	return success(http.StatusOK, object{"snapshots": list})
}

func (a *Account) getSnapshot(r *http.Request) answer {
	for _, s := range a.snapshots {
		if s.ID == r.PathValue("id") {
			body := s.describe("snapshot_id")
			body["integrity_ok"], body["memories"] = true, render(s.memories)
			return success(http.StatusOK, body)
		}
	}
	return failure(http.StatusNotFound, "No such snapshot")
}

func (a *Account) drift(*http.Request) answer {
	if len(a.snapshots) == 0 {
		return success(http.StatusOK, object{"has_snapshot": false, "divergence_score": nil})
	}
	s, live := a.snapshots[len(a.snapshots)-1], a.identity()
	kept, modified := 0, 0
	for _, then := range s.memories {
		if i := find(live, then.ID); i >= 0 {
			kept++
			if live[i].Content != then.Content {
				modified++
			}
		}
	}
	added, removed := len(live)-kept, len(s.memories)-kept
	score := float64(added+removed+modified) / float64(max(len(s.memories), 1))
	return success(http.StatusOK, object{
		"has_snapshot": true, "snapshot_id": s.ID, "divergence_score": score, "flagged": score > 0.15,
		"changes": object{"added": added, "removed": removed, "modified": modified, "details": []object{}},
	})
}
