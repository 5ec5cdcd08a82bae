package transcript

import (
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
)

// A usage is what one call of a model took, in Anthropic's words or OpenAI's.
type usage struct {
	Input      amount `json:"input_tokens"`
	CacheWrite amount `json:"cache_creation_input_tokens"`
	CacheRead  amount `json:"cache_read_input_tokens"`
	Output     amount `json:"output_tokens"`
	Prompt     amount `json:"prompt_tokens"`
	Completion amount `json:"completion_tokens"`
	Cost       amount `json:"cost"`
}

func (u usage) total() events.Usage {
	return events.Usage{
		InputTokens: int64(max(u.Prompt, u.Input+u.CacheWrite+u.CacheRead)), OutputTokens: int64(max(u.Completion, u.Output)), Cost: float64(u.Cost),
	}
}

// An amount is 0 unless it is a likely number, so that a bad one does not cost its record.
type amount float64

func (a *amount) UnmarshalJSON(value []byte) error {
	if x, _ := strconv.ParseFloat(strings.Trim(string(value), `"`), 64); x >= 0 && x <= 1e9 {
		*a = amount(x)
	}
	return nil
}
