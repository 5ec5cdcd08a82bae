package verifier

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// embedEntries is how many entries are embedded at once, and so the most work
// that is lost when a request runs out of time.
const embedEntries = 32

// A predictor keeps every ledger embedded in memory. It embeds an entry when a
// prediction first needs it, so a system that never predicts pays nothing.
type predictor struct {
	query.State
	endpoint probe.Endpoint // Without a URL, the hashing embedding is used.

	adding sync.Mutex   // Held by the one goroutine that may add to index.
	mu     sync.RWMutex // Guards index, and is not held while the endpoint is asked.
	index  identity.Index
}

func (p *predictor) predict(ctx context.Context, r query.PredictRequest) (identity.Prediction, error) {
	q := r.Query
	q.Private = r.Private
	if err := q.Validate(); err != nil {
		return identity.Prediction{}, bus.Errorf(http.StatusBadRequest, "%v", err)
	}
	if err := p.catchUp(ctx); err != nil {
		return identity.Prediction{}, err
	}
	embed, err := p.embedder(ctx, q.Texts())
	if err != nil {
		return identity.Prediction{}, err
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.index.Predict(q, time.Now(), embed)
}

// catchUp adds the entries that the index lacks.
func (p *predictor) catchUp(ctx context.Context) error {
	if _, err := p.Sync(ctx); err != nil {
		return err
	}
	p.adding.Lock()
	defer p.adding.Unlock()
	heads, err := store.View(p.Store, ledger.AllHeads)
	for _, head := range heads {
		for err == nil && uint64(p.index.Len(head.Agent)) < head.Entries {
			err = p.addPage(ctx, ledger.Span{Agent: head.Agent, From: uint64(p.index.Len(head.Agent))})
		}
	}
	return err
}

func (p *predictor) addPage(ctx context.Context, span ledger.Span) error {
	page, err := store.View(p.Store, func(tx *state.Tx) []refusal.Record { return ledger.Read(tx, span) })
	if err != nil {
		return err
	}
	for records := range slices.Chunk(page, embedEntries) {
		var texts []string
		for _, r := range records {
			texts = append(texts, identity.EntryTexts(r.Entry.Content)...)
		}
		embed, err := p.embedder(ctx, texts)
		if err != nil {
			return err
		}
		p.mu.Lock()
		for _, r := range records {
			p.index.Add(span.Agent, r, embed)
		}
		p.mu.Unlock()
	}
	return ctx.Err()
}

// embedder returns an embedding that knows texts.
func (p *predictor) embedder(ctx context.Context, texts []string) (identity.Embedder, error) {
	if p.endpoint.URL == "" {
		return identity.Embed, nil
	}
	rows, err := probe.Embeddings{Endpoint: p.endpoint}.Embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	return identity.Table(texts, rows)
}
