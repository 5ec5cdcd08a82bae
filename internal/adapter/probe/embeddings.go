package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	batchTexts    = 32
	maxBatchBytes = 32 << 20
	batchTimeout  = 2 * time.Minute
)

// Embeddings fetches vectors from an embeddings endpoint. It is safe for concurrent use.
type Embeddings struct{ Endpoint }

// Embed returns a vector for each text, in order and all of one size. A blank
// text, which endpoints refuse, gets zeros. Texts go 32 to a request, and each
// request has two minutes.
func (e Embeddings) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	var sent []int
	for i, text := range texts {
		if strings.TrimSpace(text) != "" {
			sent = append(sent, i)
		}
	}
	vectors, size := make([][]float32, len(texts)), 0
	for batch := range slices.Chunk(sent, batchTexts) {
		if err := e.fetch(ctx, texts, batch, vectors); err != nil {
			return nil, fmt.Errorf("fetch embeddings: %w", err)
		}
		size = len(vectors[sent[0]])
		if slices.ContainsFunc(batch, func(i int) bool { return size == 0 || len(vectors[i]) != size }) {
			return nil, errors.New("fetch embeddings: the vectors are missing or differ in size")
		}
	}
	for i := range vectors {
		if vectors[i] == nil {
			vectors[i] = make([]float32, size)
		}
	}
	return vectors, nil
}

// fetch sets vectors[i] for each i in batch.
func (e Embeddings) fetch(ctx context.Context, texts []string, batch []int, vectors [][]float32) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	request := struct {
		Model string   `json:"model,omitempty"`
		Input []string `json:"input"`
	}{Model: e.Model}
	for _, i := range batch {
		request.Input = append(request.Input, texts[i])
	}
	var reply struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if err := e.post(ctx, "/embeddings", request, &reply, maxBatchBytes); err != nil {
		return err
	}
	for at, item := range reply.Data {
		if item.Index != nil {
			at = *item.Index
		}
		if at < 0 || at >= len(batch) {
			return fmt.Errorf("a vector numbered %d for %d texts", at, len(batch))
		}
		vectors[batch[at]] = item.Embedding
	}
	return nil
}
