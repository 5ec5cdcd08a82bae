package cathedraltest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
)

func (a *Account) list(r *http.Request) answer {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "20"))
	if err != nil || limit < 1 || limit > 50 {
		return invalid("limit", query.Get("limit"))
	}
	found := slices.Clone(a.memories)
	switch order := cmp.Or(query.Get("sort"), "recent"); order {
	case "oldest":
	case "recent":
		slices.Reverse(found)
	default:
		return invalid("sort", order)
	}
	found = found[find(found, query.Get("cursor"))+1:] // An unknown cursor starts from the beginning.
	var next any
	if len(found) >= limit {
		next = found[limit-1].ID
	}
	return success(http.StatusOK, object{
		"memories": render(found[:min(limit, len(found))]), "total": len(found), "limit": limit, "next_cursor": next,
	})
}
