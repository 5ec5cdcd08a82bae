package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
)

const defaultCheckTimeout = events.Duration(time.Minute)

// How many questions one check is asked at once, unless it says.
const (
	commandsAtOnce = 4
	requestsAtOnce = 64
)

// A Check is the part of one that stays on this machine.
type Check struct {
	atOnce     int
	command    check.Command
	url, token Secret
}

// Open returns the command or URL, or nil for a check on a NATS subject.
func (c Check) Open() (check.Check, error) {
	if c.command.Line != "" {
		return c.command, nil
	}
	address, err := c.url.Reveal()
	if err == nil && address != "" {
		err = CheckWebhookURL(address)
	}
	if err != nil {
		return nil, fmt.Errorf("url_env %w", err)
	}
	token, err := c.token.Reveal()
	if err != nil {
		return nil, fmt.Errorf("token_env %w", err)
	}
	if address == "" {
		return nil, nil
	}
	return check.URL{Address: address, Token: strings.TrimSpace(token)}, nil
}

// readChecks reads the checks of the file at path. Commands run in its folder.
func (s *Settings) readChecks(parsed any, path string) error {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	return eachTable("checks", parsed, func(name, prefix string, t table) error {
		if _, list := t["command"].([]any); list {
			return fmt.Errorf(`%scommand must be one line for the shell, such as "./check.sh --strict", and not a list`, prefix)
		}
		recorded, local := events.RemoteCheck{Timeout: defaultCheckTimeout}, Check{command: check.Command{Dir: dir}}
		err := readTable(prefix, t, map[string]setter{
			prefix + "command": text{&local.command.Line, notBlank}, prefix + "subject": text{&recorded.Subject, checkSubject},
			prefix + "url": text{&local.url.text, CheckWebhookURL}, prefix + "url_env": text{&local.url.variable, notBlank},
			prefix + "token": text{&local.token.text, notBlank}, prefix + "token_env": text{&local.token.variable, notBlank},
			prefix + "capability": text{&recorded.Capability, events.CheckName}, prefix + "agent": text{&recorded.Agent, events.CheckName},
			prefix + "channel": text{&recorded.Channel, events.CheckName},
			prefix + "timeout": span{&recorded.Timeout, false}, prefix + "at_once": whole{&local.atOnce, 1},
		})
		if err != nil {
			return err
		}
		for _, key := range []string{"capability", "agent", "channel"} {
			if _, isText := t[key].(string); !isText && t[key] != nil {
				return fmt.Errorf(`%s%s must be one pattern in quotes, such as "deploy-*"`, prefix, key)
			}
		}
		switch ways := slices.DeleteFunc([]string{"command", "url", "url_env", "subject"}, func(key string) bool { return t[key] == nil }); {
		case len(ways) != 1:
			return fmt.Errorf("checks.%s must have exactly one of command, url, url_env and subject", name)
		case local.token != Secret{} && local.url == Secret{}:
			return fmt.Errorf("checks.%s has a token, which is only for a URL", name)
		case ways[0] == "command":
			local.atOnce = cmp.Or(local.atOnce, commandsAtOnce)
		}
		if s.Checks == nil {
			s.Rules.Checks, s.Checks = map[string]events.RemoteCheck{}, map[string]Check{}
		}
		s.Rules.Checks[name], s.Checks[name] = recorded, local
		return nil
	})
}

// Limit returns how many questions the check is asked at once.
func (c Check) Limit() int { return cmp.Or(c.atOnce, requestsAtOnce) }

func notBlank(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("must not be empty")
	}
	return nil
}

var subjectForm = regexp.MustCompile(`^[A-Za-z0-9][\w%-]*(\.[\w%-]+)*$`)

func checkSubject(subject string) error {
	if !subjectForm.MatchString(subject) || len(subject) > 256 {
		return errors.New("must be a NATS subject with no wildcard, such as checks.deploy")
	}
	if rest, ours := strings.CutPrefix(subject, events.DefaultPrefix+"."); ours && !strings.HasPrefix(rest, "check.") {
		return errors.New("must not be one of keepword's own; keepword.check.NAME is free")
	}
	return nil
}
