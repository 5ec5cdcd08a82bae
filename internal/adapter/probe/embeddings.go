package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	batchTexts    = 32
	maxBatchBytes = 32 << 20
	batchTimeout  = 2 * time.Minute

	// A token is at least a byte, so maxTextBytes fits the common limit of 8,192 tokens.
	maxTextBytes = 8000
	// A text of minTextBytes is too long for no model.
	minTextBytes = 128
)

// Embeddings fetches vectors from an embeddings endpoint. It is safe for concurrent use.
type Embeddings struct{ Endpoint }

// Embed returns a vector for each text, in order and all of one size. A blank
// text, which endpoints refuse, gets zeros. Texts go 32 to a request, and each
// request has two minutes.
//
// No one text can make it fail. A long one is cut until the endpoint takes it,
// and one that it refuses at any length, while it takes others, gets zeros.
func (e Embeddings) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	var places []int
	var inputs []string
	for i, text := range texts {
		if text = cut(text, maxTextBytes); text != "" {
			places, inputs = append(places, i), append(inputs, text)
		}
	}
	var fetched [][]float32
	for batch := range slices.Chunk(inputs, batchTexts) {
		rows, err := e.fetchCutting(ctx, batch)
		if err != nil {
			return nil, fmt.Errorf("fetch embeddings: %w", err)
		}
		fetched = append(fetched, rows...)
	}
	vectors, size := make([][]float32, len(texts)), 0
	for i, row := range fetched {
		if size = len(fetched[0]); size == 0 || len(row) != size {
			return nil, errors.New("fetch embeddings: the vectors are missing or differ in size")
		}
		vectors[places[i]] = row
	}
	for i := range vectors {
		if vectors[i] == nil {
			vectors[i] = make([]float32, size)
		}
	}
	return vectors, nil
}

// cut returns the start of a text, as valid UTF-8 with no space around it.
func cut(text string, bytes int) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), bytes)], ""))
}

// fetchCutting halves a batch that is refused, and then the text at fault, since
// endpoints do not publish their limits.
func (e Embeddings) fetchCutting(ctx context.Context, texts []string) ([][]float32, error) {
	rows, err := e.fetch(ctx, texts)
	switch {
	case !errors.Is(err, errBadInput):
		return rows, err
	case len(texts) > 1:
		first, err := e.fetchCutting(ctx, texts[:len(texts)/2])
		if err != nil {
			return nil, err
		}
		second, err := e.fetchCutting(ctx, texts[len(texts)/2:])
		return append(first, second...), err
	case len(texts[0]) > minTextBytes:
		return e.fetchCutting(ctx, []string{cut(texts[0], len(texts[0])/2)})
	}
	// If a plain word is refused too, the fault is in the settings and not in the text.
	if rows, err = e.fetch(ctx, []string{"word"}); err == nil {
		clear(rows[0])
	}
	return rows, err
}

// fetch returns a row for each text, which is nil if the reply lacks it.
func (e Embeddings) fetch(ctx context.Context, texts []string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	request := struct {
		Model string   `json:"model,omitempty"`
		Input []string `json:"input"`
	}{e.Model, texts}
	return post(ctx, e.Endpoint, "/embeddings", request, maxBatchBytes, func(data []byte) ([][]float32, error) { return rowsIn(data, len(texts)) })
}

func rowsIn(data []byte, texts int) ([][]float32, error) {
	var reply struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if json.Unmarshal(data, &reply) != nil {
		return nil, errNotOpenAI
	}
	rows := make([][]float32, texts)
	for at, item := range reply.Data {
		if item.Index != nil {
			at = *item.Index
		}
		if at < 0 || at >= texts {
			return nil, fmt.Errorf("a vector numbered %d for %d texts", at, texts)
		}
		rows[at] = item.Embedding
	}
	return rows, nil
}
