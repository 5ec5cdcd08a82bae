package persister

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// The environment variables.
const (
	envURL      = "CATHEDRAL_URL"
	envAPIKey   = "CATHEDRAL_API_KEY"
	envSealKey  = "KEEPWORD_SEAL_KEY"
	envAccounts = "KEEPWORD_MIRROR_ACCOUNTS"
	envBridge   = "KEEPWORD_MIRROR_BRIDGE"
	envUnpaced  = "KEEPWORD_MIRROR_UNPACED"
)

// A config is what the environment says. Its zero value is a mirror that is off.
type config struct {
	// Config has no Key unless the environment gives one.
	mirror.Config
	server string // The URL, without a password.
}

func (c config) on() bool { return c.server != "" }

func (c config) accounts() []*cathedral.Client {
	all := slices.Collect(maps.Values(c.Own))
	if c.Shared != nil {
		all = append(all, c.Shared)
	}
	return all
}

// readConfig contacts nobody, and its errors quote no key. The clients tell
// watch of each try.
func readConfig(getenv func(string) string, watch func() func(error)) (c config, _ error) {
	keys, err := readKeys(getenv)
	if err != nil || len(keys) == 0 {
		return c, err
	}
	server, err := url.Parse(strings.TrimSpace(getenv(envURL)))
	if err != nil || server.Host == "" {
		return c, fmt.Errorf("there is a Cathedral API key, so %s must name its server, such as %s for the hosted service", envURL, cathedral.PublicURL)
	}
	if text := getenv(envSealKey); text != "" {
		if c.Key, err = format.ParseKey(text); err != nil {
			return c, fmt.Errorf("%s: %w", envSealKey, err)
		}
	}
	if c.Bridge, err = readSwitch(getenv, envBridge); err != nil {
		return c, err
	}
	unpaced, err := readSwitch(getenv, envUnpaced)
	if err != nil {
		return c, err
	}
	options := []cathedral.Option{cathedral.WithWatcher(watch)}
	if unpaced {
		// There is no rate window for the tries to outlast.
		options = append(options, cathedral.WithoutPacing(), cathedral.WithRetries(4, 200*time.Millisecond))
	}
	c.server = server.Redacted()
	err = c.connect(server.String(), keys, options)
	return c, err
}

// connect makes a client for each key, all with one allowance of requests.
func (c *config) connect(server string, keys map[string]string, options []cathedral.Option) error {
	c.Own = map[string]*cathedral.Client{}
	newClient := func(key string) (*cathedral.Client, error) { return cathedral.New(server, key, options...) }
	for _, agent := range slices.Sorted(maps.Keys(keys)) {
		client, err := newClient(keys[agent])
		switch {
		case err != nil && agent == "":
			return fmt.Errorf("%s and %s: %w", envURL, envAPIKey, err)
		case err != nil:
			return fmt.Errorf("%s and the key of %q: %w", envURL, agent, err)
		case agent == "":
			c.Shared = client
		default:
			c.Own[agent] = client
		}
		newClient = client.ForAccount
	}
	return nil
}

// readKeys returns the API keys by agent, with the shared account's under "".
func readKeys(getenv func(string) string) (map[string]string, error) {
	keys := map[string]string{}
	if path := getenv(envAccounts); path != "" {
		if err := readAccounts(path, keys); err != nil {
			return nil, fmt.Errorf("%s: %w", envAccounts, err)
		}
	}
	if key := strings.TrimSpace(getenv(envAPIKey)); key != "" {
		keys[""] = key
	}
	if len(slices.Compact(slices.Sorted(maps.Values(keys)))) < len(keys) {
		return nil, fmt.Errorf("%s: each agent needs a key of its own; leave out the agents that share %s", envAccounts, envAPIKey)
	}
	return keys, nil
}

func readAccounts(path string, into map[string]string) error {
	text, err := os.ReadFile(path)
	if bad, ok := errors.AsType[*os.PathError](err); ok {
		// The path is left out, in case the keys were put in its place.
		return fmt.Errorf("must name a file that can be read: %w", bad.Err)
	}
	// The parser's own words may quote a key.
	if json.Unmarshal(text, &into) != nil {
		return fmt.Errorf(`%s must hold a JSON object such as {"AGENT": "API KEY"}`, path)
	}
	for agent := range into {
		if err := events.CheckName(agent); err != nil {
			return fmt.Errorf("an agent's name in %s %w", path, err)
		}
	}
	return nil
}

func readSwitch(getenv func(string) string, name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(getenv(name), "false"))
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return on, nil
}
