package cathedral

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	fullPage  = 50
	smallPage = 10
	// maxPages is ten passes over the largest account. It ends a listing that
	// deletions keep sending back to its first page.
	maxPages = 2000
)

type page struct {
	Memories []Memory `json:"memories"`
	Total    int      `json:"total"`
	Next     string   `json:"next_cursor"`
}

// List returns the account's memories, oldest first. While others write, it
// returns all that exist as its last page is read, and perhaps some that were
// deleted on the way.
func (c *Client) List(ctx context.Context) ([]Memory, error) {
	memories, _, err := c.list(ctx, "oldest", fullPage, time.Time{})
	return memories, err
}

// ListSince returns the memories created at or after t by the server's clock,
// newest first, and how many the account holds in all. It reads no further
// back than it must.
func (c *Client) ListSince(ctx context.Context, t time.Time) (memories []Memory, total int, err error) {
	return c.list(ctx, "recent", smallPage, t)
}

// list pages until the end, or until a memory older than stop.
func (c *Client) list(ctx context.Context, order string, limit int, stop time.Time) (memories []Memory, total int, err error) {
	query := url.Values{"sort": {order}, "limit": {strconv.Itoa(limit)}}
	// When the memory that a cursor names is deleted, the server starts again.
	seen := map[string]bool{}
	for n := range maxPages {
		p, err := call[page](ctx, c, request{routeMemories, http.MethodGet, "/memories?" + query.Encode(), nil})
		if err != nil {
			return nil, 0, err
		}
		if n == 0 {
			total = p.Total
		}
		for _, m := range p.Memories {
			if m.CreatedAt.Before(stop) {
				return memories, total, nil
			}
			if !seen[m.ID] {
				seen[m.ID] = true
				memories = append(memories, m)
			}
		}
		if p.Next == "" {
			return memories, total, nil
		}
		query.Set("cursor", p.Next)
		query.Set("limit", strconv.Itoa(fullPage))
	}
	return nil, 0, fmt.Errorf("cathedral: %w: the listing did not end within %d pages", ErrUnavailable, maxPages)
}
