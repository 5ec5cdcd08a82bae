package cathedraltest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

const (
	maxContent = 4096 // In code points.
	maxTags    = 20
	maxTag     = 100
)

var (
	categories = []string{"general", "identity", "skill", "relationship", "goal", "experience"}
	bracketed  = regexp.MustCompile(`<[^>]+>`)
)

// fields is the body of a POST or PATCH. A PATCH changes only the content.
type fields struct {
	Content    string   `json:"content"`
	Category   string   `json:"category"`
	Tags       []string `json:"tags"`
	Importance float64  `json:"importance"`
}

func (f fields) tooLong() bool { return utf8.RuneCountInString(f.Content) > maxContent }

// wrong names a field whose value is not allowed, if there is one.
func (f fields) wrong() string {
	switch {
	case f.Content == "":
		return "content"
	case f.Category != "" && !slices.Contains(categories, f.Category):
		return "category"
	case f.Importance < 0 || f.Importance > 1:
		return "importance"
	}
	return ""
}

func (s *Server) clean(text string) string {
	text = strings.ReplaceAll(text, "\x00", "")
	if s.version == Oldest {
		text = bracketed.ReplaceAllString(text, "")
	}
	return strings.TrimSpace(text)
}

func (s *Server) newMemory(f fields, now time.Time) cathedral.Memory {
	m := cathedral.Memory{
		ID: newID(), Content: s.clean(f.Content), CreatedAt: now,
		Category: cmp.Or(f.Category, "general"), Importance: cmp.Or(f.Importance, 0.5),
	}
	for _, tag := range f.Tags[:min(len(f.Tags), maxTags)] {
		m.Tags = append(m.Tags, cut(s.clean(tag), maxTag))
	}
	if s.lifetime > 0 {
		m.ExpiresAt = now.Add(s.lifetime)
	}
	return m
}

func cut(text string, n int) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), n)])
}

func (a *Account) create(r *http.Request) answer {
	var f fields
	if json.UnmarshalRead(r.Body, &f) != nil {
		return invalid("body", nil)
	}
	if f.tooLong() && a.server.version == Newest {
		return failure(http.StatusRequestEntityTooLarge, "The memory is too long for this tier")
	}
	ids, refusal := a.store([]fields{f})
	if ids == nil {
		return refusal
	}
	m := a.memories[len(a.memories)-1]
	return success(http.StatusCreated, object{
		"memory_id": m.ID, "stored_at": stamp(m.CreatedAt), "expires_at": stamp(m.ExpiresAt),
		"category": m.Category, "importance": m.Importance, "memory_count": len(a.memories),
	})
}

func (a *Account) createAll(r *http.Request) answer {
	var body struct {
		Memories []fields `json:"memories"`
	}
	if json.UnmarshalRead(r.Body, &body) != nil || len(body.Memories) > cathedral.MaxBulk {
		return invalid("memories", nil)
	}
	ids, refusal := a.store(body.Memories)
	if ids == nil {
		return refusal
	}
	return success(http.StatusCreated, object{"stored": len(ids), "memory_ids": ids, "stored_at": stamp(a.server.clock)})
}

// store adds all the memories under one timestamp, or returns nil and why not.
// The newest server checks sizes only on its route for single memories.
func (a *Account) store(all []fields) (ids []string, refusal answer) {
	for _, f := range all {
		if field := f.wrong(); field != "" {
			return nil, invalid(field, f.Content)
		}
		if f.tooLong() && a.server.version == Oldest {
			return nil, invalid("content", f.Content)
		}
	}
	if len(a.memories)+len(all) > a.quota {
		return nil, failure(http.StatusTooManyRequests, "The account has no room for more memories")
	}
	now, before := a.server.tick(), len(a.memories)
	ids = []string{}
	for _, f := range all {
		m := a.server.newMemory(f, now)
		a.memories, ids = append(a.memories, m), append(ids, m.ID)
	}
	slices.SortFunc(a.memories[before:], func(x, y cathedral.Memory) int { return cmp.Compare(x.ID, y.ID) })
	return ids, answer{}
}

func noMemory() answer { return failure(http.StatusNotFound, "No such memory") }

func (a *Account) get(r *http.Request) answer {
	i := find(a.memories, r.PathValue("id"))
	if i < 0 {
		return noMemory()
	}
	return success(http.StatusOK, object{"memory": render(a.memories[i : i+1])[0]})
}

func (a *Account) patch(r *http.Request) answer {
	var f fields
	if json.UnmarshalRead(r.Body, &f) != nil || f.tooLong() || f.wrong() != "" {
		return invalid("body", f.Content)
	}
	i := find(a.memories, r.PathValue("id"))
	if i < 0 {
		return noMemory()
	}
	a.memories[i].Content = a.server.clean(f.Content)
	return success(http.StatusOK, object{"memory_id": r.PathValue("id")})
}

func (a *Account) delete(r *http.Request) answer {
	i := find(a.memories, r.PathValue("id"))
	if i < 0 {
		return noMemory()
	}
	a.memories = slices.Delete(a.memories, i, i+1)
	return success(http.StatusOK, object{"deleted": r.PathValue("id")})
}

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
