package cathedraltest

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

func (a *Account) list(r *http.Request) answer {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "20"))
	if err != nil || limit < 1 || limit > 50 {
		return invalid("limit", query.Get("limit"))
	}
	if text := query.Get("search"); text != "" {
		return a.search(text, limit)
	}
	found, ok := a.after(query.Get("cursor"), cmp.Or(query.Get("sort"), "recent"))
	if !ok {
		return answer{status: http.StatusInternalServerError}
	}
	found = slices.DeleteFunc(found, excludedBy(query))
	var next any
	if len(found) >= limit {
		next = found[limit-1].ID
	}
	return pageOf(found, limit, next)
}

func pageOf(found []cathedral.Memory, limit int, next any) answer {
	return success(http.StatusOK, object{
		"memories": render(found[:min(limit, len(found))]), "total": len(found), "limit": limit, "next_cursor": next,
	})
}

// after returns the memories that follow the cursor in the given order. An
// unknown cursor starts from the beginning.
func (a *Account) after(cursor, order string) (found []cathedral.Memory, ok bool) {
	found = slices.Clone(a.memories)
	switch order {
	case "oldest":
	case "recent":
		slices.Reverse(found)
	case "importance":
		slices.Reverse(found)
		slices.SortStableFunc(found, func(x, y cathedral.Memory) int { return cmp.Compare(y.Importance, x.Importance) })
	case "accessed":
		return found, true // This order never advances.
	default:
		return found, a.server.version == Oldest
	}
	i := slices.IndexFunc(found, func(m cathedral.Memory) bool { return m.ID == cursor })
	if order == "importance" && i >= 0 {
		last := found[i] // This order skips its ties.
		return slices.DeleteFunc(found[i:], func(m cathedral.Memory) bool {
			return m.Importance == last.Importance && m.CreatedAt.Equal(last.CreatedAt)
		}), true
	}
	return found[i+1:], true
}

// excludedBy applies a listing's filters. A tag is an SQL LIKE pattern over the
// tag list as ASCII JSON.
func excludedBy(query url.Values) func(cathedral.Memory) bool {
	category := query.Get("category")
	least, _ := strconv.ParseFloat(query.Get("importance_min"), 64)
	var tag *regexp.Regexp
	if like := query.Get("tag"); like != "" {
		tag = regexp.MustCompile("(?i)" + strings.NewReplacer("_", ".", "%", ".*").Replace(regexp.QuoteMeta(strings.ToValidUTF8(like, "?"))))
	}
	return func(m cathedral.Memory) bool {
		return category != "" && m.Category != category || m.Importance < least || tag != nil && !tag.MatchString(canonicalList(m.Tags))
	}
}

// search ignores every filter and cannot page. A memory must have all the
// words, and shorter ones rank first.
func (a *Account) search(text string, limit int) answer {
	if a.server.version == Oldest && strings.ContainsAny(text, ":-") {
		return answer{status: http.StatusInternalServerError}
	}
	found := a.where(func(m cathedral.Memory) bool {
		have := words(m.Content + " " + strings.Join(m.Tags, " ") + " " + m.Category)
		return !slices.ContainsFunc(words(text), func(w string) bool { return !slices.Contains(have, w) })
	})
	slices.SortStableFunc(found, func(x, y cathedral.Memory) int { return len(words(x.Content)) - len(words(y.Content)) })
	return pageOf(found[:min(limit, len(found))], limit, nil)
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func canonicalList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.QuoteToASCII(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
