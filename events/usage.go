package events

import (
	"github.com/go-json-experiment/json"
)

// Usage is what the sender's model calls took for one request, since its last
// message that said so. It changes no judgment.
type Usage struct {
	InputTokens  int64   `json:"input_tokens,omitzero"`
	OutputTokens int64   `json:"output_tokens,omitzero"`
	Cost         float64 `json:"cost,omitzero"` // In US dollars.
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.OutputTokens + v.OutputTokens, u.Cost + v.Cost}
}

// readUsage ignores one that is not valid.
func readUsage(o *object, _ *Message, key string) (u Usage) {
	const most = 1e12 // Sums then stay far from overflow.
	if o.get(key).Kind() != '{' || json.Unmarshal(o.get(key), &u) != nil {
		return Usage{}
	}
	if in, out := float64(u.InputTokens), float64(u.OutputTokens); min(in, out, u.Cost) < 0 || max(in, out, u.Cost) > most {
		return Usage{}
	}
	return u
}
