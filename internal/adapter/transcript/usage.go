package transcript

import "github.com/keepword/keepword/events"

// A usage is what one call of a model took, in Anthropic's words or OpenAI's.
type usage struct {
	Input      float64 `json:"input_tokens"`
	CacheWrite float64 `json:"cache_creation_input_tokens"`
	CacheRead  float64 `json:"cache_read_input_tokens"`
	Output     float64 `json:"output_tokens"`
	Prompt     float64 `json:"prompt_tokens"`
	Completion float64 `json:"completion_tokens"`
	Cost       float64 `json:"cost"`
}

func (u usage) total() events.Usage {
	sane := func(x float64) float64 { return min(max(x, 0), 1e9) }
	return events.Usage{
		InputTokens:  int64(sane(max(u.Prompt, u.Input+u.CacheWrite+u.CacheRead))),
		OutputTokens: int64(sane(max(u.Completion, u.Output))),
		Cost:         sane(u.Cost),
	}
}
