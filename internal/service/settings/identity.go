package settings

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/rules/identity"
)

// Identity is the verifier's settings. They judge no message, and are not recorded.
type Identity struct {
	HoldoutShare float64
	// AskInterval is the least time between checks of one agent that others ask for.
	AskInterval events.Duration
	// Embeddings takes the place of the hashing embedding, if it has a URL.
	Embeddings probe.Endpoint
	// Agents says how to reach those that others may ask to have verified.
	Agents map[string]probe.Target
}

func defaultIdentity() Identity {
	return Identity{HoldoutShare: identity.DefaultHoldoutShare, AskInterval: events.Duration(time.Hour)}
}

func identityKeys(s *Identity) []key {
	return []key{
		{"identity.holdout_share", "share of an enrolment that is held out", confidence{&s.HoldoutShare}},
		{"identity.ask_interval", "least time between checks of one agent that other agents ask for", span{&s.AskInterval, false}},
		{"embeddings.url", "OpenAI-compatible endpoint that embeds for prediction; it is sent holdouts", text{&s.Embeddings.URL, checkURL}},
		{"embeddings.model", "model to ask the embeddings endpoint for", text{&s.Embeddings.Model, anyText}},
	}
}

// IdentityFlags adds a flag for each of the verifier's settings.
func (src *Loader) IdentityFlags(flags *pflag.FlagSet) {
	addFlags(flags, identityKeys(new(defaultIdentity())))
}

func (s *Identity) readAgents(parsed any) error {
	s.Agents = map[string]probe.Target{}
	return eachTable("agents", parsed, func(agent, prefix string, t table) error {
		var target probe.Target
		var overNATS bool
		err := readTable(prefix, t, map[string]setter{
			prefix + "exec": text{&target.Exec, anyText}, prefix + "nats": toggle{&overNATS}, prefix + "chat": text{&target.URL, checkURL},
			prefix + "model": text{&target.Model, anyText}, prefix + "system": text{&target.System, anyText},
			prefix + "key_env": text{&target.KeyEnv, anyText}, prefix + "timeout": span{(*events.Duration)(&target.Timeout), false},
		})
		ways := 0
		for _, given := range []bool{target.Exec != "", target.URL != "", overNATS} {
			if given {
				ways++
			}
		}
		if err == nil && ways != 1 {
			err = fmt.Errorf("agents.%s must have exactly one of exec, chat and nats = true", agent)
		}
		s.Agents[agent] = target
		return err
	})
}

func anyText(string) error { return nil }

func checkURL(text string) error {
	if CheckWebhookURL(text) != nil {
		return errors.New("must be a URL such as http://localhost:11434/v1")
	}
	return nil
}
