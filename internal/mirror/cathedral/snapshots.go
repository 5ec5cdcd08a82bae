package cathedral

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Snapshot is a copy of an account's identity memories that cannot be deleted.
type Snapshot struct {
	ID        string    `json:"id"`
	Label     string    `json:"label"`
	CreatedAt time.Time `json:"created_at"`
}

// Drift is the server's comparison of the identity memories with the newest
// snapshot. Any update counts as a change, so it is no check for tampering.
type Drift struct {
	HasSnapshot bool    `json:"has_snapshot"`
	SnapshotID  string  `json:"snapshot_id,omitempty"`
	Score       float64 `json:"divergence_score"`
	Flagged     bool    `json:"flagged"`
	Changes     struct {
		Added    count `json:"added"`
		Removed  count `json:"removed"`
		Modified count `json:"modified"`
	} `json:"changes"`
}

// TakeSnapshot takes a snapshot, or returns ErrNoSnapshots. The server cuts
// the label to 64 characters, and other accounts can read it.
func (c *Client) TakeSnapshot(ctx context.Context, label string) (Snapshot, error) {
	body := struct {
		Label string `json:"label"`
	}{label}
	answer, err := call[struct {
		ID        string    `json:"snapshot_id"`
		Label     string    `json:"label"`
		CreatedAt time.Time `json:"created_at"`
	}](ctx, c, request{routeSnapshot, http.MethodPost, "/snapshot", body})
	return Snapshot(answer), unsupported(err)
}

// Snapshots lists the snapshots, newest first, or returns ErrNoSnapshots.
func (c *Client) Snapshots(ctx context.Context) ([]Snapshot, error) {
	answer, err := call[struct {
		Snapshots []Snapshot `json:"snapshots"`
	}](ctx, c, request{routeSnapshots, http.MethodGet, "/snapshots", nil})
	return answer.Snapshots, unsupported(err)
}

// SnapshotMemories returns the memories that a snapshot copied, or ErrNotFound.
func (c *Client) SnapshotMemories(ctx context.Context, id string) ([]Memory, error) {
	answer, err := call[page](ctx, c, request{routeSnapshots, http.MethodGet, "/snapshot/" + url.PathEscape(id), nil})
	return answer.Memories, err
}

// Drift returns the server's drift report, or ErrNoSnapshots.
func (c *Client) Drift(ctx context.Context) (Drift, error) {
	answer, err := call[Drift](ctx, c, request{routeDrift, http.MethodGet, "/drift", nil})
	return answer, unsupported(err)
}

// unsupported reads a 404 on a route that takes no id as the route's absence.
func unsupported(err error) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("cathedral: %w", ErrNoSnapshots)
	}
	return err
}

// A count is a number whose form differs between servers. A list counts as its
// length, and a word such as "unlimited" as 0.
type count int

// UnmarshalJSON implements json.Unmarshaler.
func (n *count) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '0':
		return json.Unmarshal(data, (*int)(n))
	case '[':
		var items []jsontext.Value
		err := json.Unmarshal(data, &items)
		*n = count(len(items))
		return err
	}
	*n = 0
	return nil
}
