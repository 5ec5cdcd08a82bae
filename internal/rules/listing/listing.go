// Package listing keeps rows that people page through and filter: commitments,
// findings, attestations and rejections.
package listing

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"
)

// The size of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000

	// maxLooked bounds the work of one page. A page that reaches it comes back
	// short, with a cursor.
	maxLooked = 20000
	// maxPageBytes bounds the text of a page likewise.
	maxPageBytes = 2 << 20
)

// A Filter selects rows. Its zero fields select everything.
type Filter struct {
	Agent         string    `json:"agent,omitzero"`
	Pool          string    `json:"pool,omitzero"`
	Channel       string    `json:"channel,omitzero"`
	CorrelationID string    `json:"correlation_id,omitzero"` // Needs Channel.
	State         string    `json:"state,omitzero"`
	Kind          string    `json:"kind,omitzero"`
	Since         time.Time `json:"since,omitzero"` // Inclusive.
	Until         time.Time `json:"until,omitzero"` // Exclusive.

	Details bool `json:"details,omitzero"` // Findings come with their Detail.
	// Seek finds a window of commitments without looking at the rest. It takes their
	// times to rise with their ids, which a server's clock that is set back breaks.
	Seek bool `json:"seek,omitzero"`

	Newest bool   `json:"newest,omitzero"` // Newest first.
	After  string `json:"after,omitzero"`  // The Next of the page before.
	Limit  int    `json:"limit,omitzero"`
}

// During reports whether t is in the filter's span.
func (f Filter) During(t time.Time) bool {
	return (f.Since.IsZero() || !t.Before(f.Since)) && (f.Until.IsZero() || t.Before(f.Until))
}

// Allows reports whether one of a filter's fields selects a value.
func Allows[S ~string](want string, value S) bool { return want == "" || want == string(value) }

// PageSize returns how many rows a page has, given the limit that was asked for.
func PageSize(limit int) int {
	if limit <= 0 {
		return DefaultLimit
	}
	return min(limit, MaxLimit)
}

// A Page is some rows. There may be more until Next is empty, even after a
// page that is short or has no rows.
type Page[V any] struct {
	Rows []V    `json:"rows"`
	Next string `json:"next,omitzero"`
}

// Take makes the page that f asks for from rows in order, of which match
// selects some, or if it is nil all.
func Take[V any](rows iter.Seq2[string, V], f Filter, match func(V) bool) Page[V] {
	return TakeLarge(rows, f, match, func(V) int { return 0 })
}

// TakeLarge is [Take] for rows that may hold much text, whose bytes size counts.
func TakeLarge[V any](rows iter.Seq2[string, V], f Filter, match func(V) bool, size func(V) int) (page Page[V]) {
	var looked, bytes int
	var last string
	for key, v := range rows {
		matches := match == nil || match(v)
		if looked == maxLooked || matches && (len(page.Rows) == PageSize(f.Limit) || bytes >= maxPageBytes) {
			page.Next = last
			break
		}
		if matches {
			page.Rows, bytes = append(page.Rows, v), bytes+size(v)
		}
		looked, last = looked+1, key
	}
	return page
}

// Map yields what convert makes of each row, under the same key.
func Map[K, V, W any](rows iter.Seq2[K, V], convert func(K, V) W) iter.Seq2[K, W] {
	return func(yield func(K, W) bool) {
		for key, v := range rows {
			if !yield(key, convert(key, v)) {
				return
			}
		}
	}
}

// While yields rows up to the first whose key is not wanted.
func While[K, V any](rows iter.Seq2[K, V], wanted func(K) bool) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, v := range rows {
			if !wanted(key) || !yield(key, v) {
				return
			}
		}
	}
}

// Merge makes one page of the same filter's pages from several lists, whose
// rows have the keys that key returns.
func Merge[V any](f Filter, key func(V) string, pages ...Page[V]) (merged Page[V]) {
	order := strings.Compare
	if f.Newest {
		order = func(a, b string) int { return strings.Compare(b, a) }
	}
	for _, page := range pages {
		merged.Rows = append(merged.Rows, page.Rows...)
		if page.Next != "" && (merged.Next == "" || order(page.Next, merged.Next) < 0) {
			merged.Next = page.Next
		}
	}
	// Past the earliest cursor, some list has rows that were not seen.
	merged.Rows = slices.DeleteFunc(merged.Rows, func(v V) bool { return merged.Next != "" && order(key(v), merged.Next) > 0 })
	slices.SortFunc(merged.Rows, func(a, b V) int { return order(key(a), key(b)) })
	if limit := PageSize(f.Limit); len(merged.Rows) > limit {
		merged.Rows, merged.Next = merged.Rows[:limit], key(merged.Rows[limit-1])
	}
	return merged
}

// A Fetch returns the page that a filter asks for.
type Fetch[V any] = func(context.Context, Filter) (Page[V], error)

// All yields every row that f selects, asking for one page at a time. An error
// ends it.
func All[V any](ctx context.Context, f Filter, fetch Fetch[V]) iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		for f := f; ; {
			p, err := fetch(ctx, f)
			if err != nil {
				var none V
				yield(none, err)
				return
			}
			for _, v := range p.Rows {
				if !yield(v, nil) {
					return
				}
			}
			f.After = p.Next
			if p.Next == "" {
				return
			}
		}
	}
}

// Collect gathers every row that f selects.
func Collect[V any](ctx context.Context, f Filter, fetch Fetch[V]) ([]V, error) {
	f.Limit = MaxLimit
	var rows []V
	for v, err := range All(ctx, f, fetch) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, v)
	}
	return rows, nil
}
