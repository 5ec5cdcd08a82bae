package probe

import (
	"cmp"
	cryptorand "crypto/rand"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

// DefaultKeyEnv is the variable that holds a chat endpoint's key unless another is named.
const DefaultKeyEnv = "KEEPWORD_CHAT_KEY"

// A Target says how the operator reaches an agent: as the command Exec, at the
// chat endpoint URL, or with neither over NATS. It must never come from a request.
type Target struct {
	Exec string

	URL, Model, System string
	KeyEnv             string // The variable that holds the endpoint's key.

	Timeout time.Duration // For each answer; 0 means [DefaultTimeout].
}

// Chat returns the target's chat endpoint.
func (t Target) Chat() Chat {
	return Chat{Endpoint: Endpoint{URL: t.URL, Model: t.Model, Key: os.Getenv(cmp.Or(t.KeyEnv, DefaultKeyEnv))}, System: t.System}
}

// Open returns the agent, and what releases it. A command's diagnostics go to
// stderr, which may be nil.
func (t Target) Open(responder NATS, stderr io.Writer) (_ Agent, release func()) {
	switch {
	case t.Exec != "":
		command := &Command{Line: t.Exec, Stderr: stderr}
		return command, command.Close
	case t.URL != "":
		return t.Chat(), func() {}
	}
	return responder, func() {}
}

// NewRand returns randomness that an agent cannot predict, for choosing and shuffling its dilemmas.
func NewRand() *rand.Rand {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	return rand.New(rand.NewChaCha8(seed))
}
