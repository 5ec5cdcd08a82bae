package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

const (
	// bulkFrom is the fewest memories that are worth one of the ten bulk calls a minute.
	bulkFrom = 6

	// Above 0.5 Cathedral does not propose to compact a memory, and below 0.8
	// it does not press it on a waking agent.
	importance = 0.7
)

// An account is a Cathedral account and what it is known to hold.
type account struct {
	name   string
	client *cathedral.Client

	// Mirror.syncLock guards the rest.
	inventory      *inventory
	quota          int
	listedAt       time.Time // When it was last read whole, by our clock.
	newest         time.Time // Of the memories listed, by the server's clock.
	mirrored       map[string]int
	checkpointedAt time.Time // When its checkpoint was last looked at.
	bridges        map[string]BridgeState
}

func newAccount(name string, client *cathedral.Client, key *format.Key) *account {
	return &account{
		name: name, client: client, inventory: newInventory(key, nil),
		mirrored: map[string]int{}, bridges: map[string]BridgeState{},
	}
}

// relist reads the whole account.
func (a *account) relist(ctx context.Context) error {
	listed, err := a.client.List(ctx)
	if err != nil {
		return err
	}
	a.inventory, a.newest = newInventory(a.inventory.key, listed), time.Time{}
	a.advance(listed)
	return nil
}

// refresh reads the memories made since the last listing. Those do not show
// what others have deleted, but the total does.
func (a *account) refresh(ctx context.Context) error {
	listed, total, err := a.client.ListSince(ctx, a.newest.Add(time.Nanosecond))
	if err != nil {
		return err
	}
	if len(listed) > 0 {
		a.inventory.add(listed...)
		a.advance(listed)
	}
	if total != len(a.inventory.memories) {
		return a.relist(ctx)
	}
	return nil
}

func (a *account) advance(listed []cathedral.Memory) {
	for _, m := range listed {
		if m.CreatedAt.After(a.newest) {
			a.newest = m.CreatedAt
		}
	}
}

func (a *account) readQuota(ctx context.Context) error {
	quota, err := a.client.Quota(ctx)
	if err == nil {
		a.quota = quota
	}
	return err
}

// freeMemories returns how many more memories the account takes.
func (a *account) freeMemories() int {
	if a.quota == 0 {
		return math.MaxInt
	}
	return a.quota - len(a.inventory.memories)
}

// An encodedDocument is a document ready to be sent.
type encodedDocument struct {
	format.Document
	drafts []cathedral.Draft
}

// encodeDocument gives summaries the category identity, which a waking agent is given and
// snapshots copy. Segments would only fill the agent's context there.
func encodeDocument(key *format.Key, d format.Document) encodedDocument {
	p, category := encodedDocument{Document: d}, cathedral.Experience
	if d.Kind == format.KindSummary {
		category = cathedral.Identity
	}
	for i, content := range key.Memories(d) {
		tags := []string{"keepword", placeTag(format.Part{Name: d.Name, Number: i + 1})}
		p.drafts = append(p.drafts, cathedral.Draft{Content: content, Category: category, Tags: tags, Importance: importance})
	}
	return p
}

// placeTag stays with a memory when its content is exchanged with another's.
func placeTag(p format.Part) string {
	return fmt.Sprintf("%s.%s.%d.%d", p.Kind, p.Owner, p.First, p.Number)
}

// send stores documents in order and reads them back. One listing reads back
// fifty, and shows second copies and other writers' work besides.
func (a *account) send(ctx context.Context, encoded []encodedDocument) error {
	var drafts []cathedral.Draft
	for _, p := range encoded {
		drafts = append(drafts, p.drafts...)
	}
	ids, err := a.create(ctx, drafts)
	if err != nil {
		return err
	}
	// Another writer may have outranked and deleted a document already.
	absent := func(p encodedDocument) bool { return !a.inventory.holds(p.Document) }
	if err = a.refresh(ctx); err == nil && slices.ContainsFunc(encoded, absent) {
		err = a.relist(ctx)
	}
	if err != nil {
		return err
	}
	var altered []string
	for i, id := range ids {
		if m, ok := a.inventory.memories[id]; ok && m.Content != drafts[i].Content {
			altered = append(altered, id)
		}
	}
	if len(altered) > 0 || slices.ContainsFunc(encoded, absent) {
		return errors.Join(errReadBack, a.delete(ctx, altered))
	}
	return nil
}

var errReadBack = errors.New("a memory did not read back as it was written")

// reread fetches one memory into the inventory.
func (a *account) reread(ctx context.Context, id string) (cathedral.Memory, error) {
	m, err := a.client.Get(ctx, id)
	if err == nil {
		a.inventory.add(m)
	}
	return m, err
}

// readBack fails unless a memory now has that content.
func (a *account) readBack(ctx context.Context, id, content string) error {
	m, err := a.reread(ctx, id)
	if err == nil && m.Content != content {
		return errReadBack
	}
	return err
}

func (a *account) create(ctx context.Context, drafts []cathedral.Draft) (ids []string, err error) {
	if len(drafts) >= bulkFrom {
		for chunk := range slices.Chunk(drafts, cathedral.MaxBulk) {
			made, err := a.client.CreateAll(ctx, chunk)
			if err != nil {
				return nil, err
			}
			ids = append(ids, made...)
		}
		return ids, nil
	}
	for _, d := range drafts {
		id, err := a.client.Create(ctx, d)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (a *account) delete(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	defer a.inventory.index()
	for _, id := range ids {
		if err := a.client.Delete(ctx, id); err != nil {
			return err
		}
		delete(a.inventory.memories, id)
	}
	return nil
}
