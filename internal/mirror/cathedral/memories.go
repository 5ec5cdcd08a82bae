package cathedral

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// MaxBulk is the most memories that one call of CreateAll takes.
const MaxBulk = 50

// The categories that keepword stores under.
const (
	// Identity memories are handed to the agent when it wakes, and are the only
	// ones that snapshots copy and drift compares.
	Identity   = "identity"
	Experience = "experience"
)

// A Draft is a memory to be stored. Servers drop NUL and outer white space
// from its content, and old ones everything between angle brackets, without
// saying so: read it back.
type Draft struct {
	Content    string   `json:"content"`
	Category   string   `json:"category,omitempty"`
	Tags       []string `json:"tags,omitempty"`
	Importance float64  `json:"importance,omitzero"`
}

// A Memory is a stored memory.
type Memory struct {
	ID         string    `json:"id"`
	Content    string    `json:"content"`
	Category   string    `json:"category"`
	Tags       []string  `json:"tags"`
	Importance float64   `json:"importance"`
	CreatedAt  time.Time `json:"created_at"`
	// ExpiresAt is zero unless the server's operator has set a lifetime.
	ExpiresAt time.Time `json:"expires_at"`
}

// Create stores d and returns its id. Retries may leave further copies.
func (c *Client) Create(ctx context.Context, d Draft) (string, error) {
	answer, err := call[struct {
		ID string `json:"memory_id"`
	}](ctx, c, request{routeMemories, http.MethodPost, "/memories", d})
	return answer.ID, err
}

// CreateAll stores up to MaxBulk drafts, all or none, and returns their ids in
// order. They list in no particular order. Retries may leave further copies.
func (c *Client) CreateAll(ctx context.Context, drafts []Draft) ([]string, error) {
	body := struct {
		Memories []Draft `json:"memories"`
	}{drafts}
	answer, err := call[struct {
		IDs []string `json:"memory_ids"`
	}](ctx, c, request{routeBulk, http.MethodPost, "/memories/bulk", body})
	if err == nil && len(answer.IDs) != len(drafts) {
		return nil, fmt.Errorf("cathedral: %d memories were sent and %d acknowledged", len(drafts), len(answer.IDs))
	}
	return answer.IDs, err
}

// Get returns one memory, or ErrNotFound.
func (c *Client) Get(ctx context.Context, id string) (Memory, error) {
	answer, err := call[struct {
		Memory Memory `json:"memory"`
	}](ctx, c, request{routeRead, http.MethodGet, memoryPath(id), nil})
	return answer.Memory, err
}

// Update replaces a memory's content. The last update wins.
func (c *Client) Update(ctx context.Context, id, content string) error {
	_, err := call[struct{}](ctx, c, request{routeChange, http.MethodPatch, memoryPath(id), Draft{Content: content}})
	return err
}

// Delete removes a memory. One that is already gone is not an error.
func (c *Client) Delete(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, request{routeChange, http.MethodDelete, memoryPath(id), nil})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Quota returns how many memories the account may hold, or 0 if the server
// names no limit.
func (c *Client) Quota(ctx context.Context) (int, error) {
	answer, err := call[struct {
		Stats struct {
			Old count `json:"limit"`
			New count `json:"memory_limit"`
		} `json:"memory_stats"`
	}](ctx, c, request{routeMe, http.MethodGet, "/me", nil})
	return int(max(answer.Stats.Old, answer.Stats.New)), err
}

func memoryPath(id string) string { return "/memories/" + url.PathEscape(id) }
