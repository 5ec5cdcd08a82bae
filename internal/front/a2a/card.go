package a2a

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/adapter/observed"
)

// cardPaths are where a card is, under an agent's address. Many agents keep the older one too.
var cardPaths = []string{"/.well-known/agent-card.json", "/.well-known/agent.json"}

func cutCardPath(path string) (base string, isCard bool) {
	for _, suffix := range cardPaths {
		if base, ok := strings.CutSuffix(path, suffix); ok {
			return base, true
		}
	}
	return path, false
}

// A card is an agent's card of either version. The SDK's would lose what it does not know.
type card struct {
	Name       string         `json:"name,omitzero"`
	Version    string         `json:"version,omitzero"`
	Supported  []endpoint     `json:"supportedInterfaces,omitzero"`
	URL        string         `json:"url,omitzero"` // This and the next two are of 0.3.
	Preferred  string         `json:"preferredTransport,omitzero"`
	Additional []endpoint     `json:"additionalInterfaces,omitzero"`
	Signatures jsontext.Value `json:"signatures,omitzero"`
	Rest       jsontext.Value `json:",embed"` //nolint:staticcheck // The linter does not know this option yet.
}

type endpoint struct {
	URL       string         `json:"url"`
	Binding   string         `json:"protocolBinding,omitzero"`
	Transport string         `json:"transport,omitzero"` // The binding, in 0.3.
	Rest      jsontext.Value `json:",embed"`             //nolint:staticcheck // As above.
}

const jsonRPC = string(sdk.TransportProtocolJSONRPC)

func (e endpoint) isOther() bool {
	return !strings.EqualFold(cmp.Or(e.Binding, e.Transport, jsonRPC), jsonRPC)
}

// keepJSONRPC drops the other bindings, by which a client would pass the proxy by,
// and returns the addresses that are left.
func (c *card) keepJSONRPC() (addresses []*string) {
	c.Supported, c.Additional = slices.DeleteFunc(c.Supported, endpoint.isOther), slices.DeleteFunc(c.Additional, endpoint.isOther)
	if (endpoint{Transport: c.Preferred}).isOther() {
		c.URL, c.Preferred = "", ""
		if len(c.Additional) > 0 {
			c.URL, c.Preferred = c.Additional[0].URL, jsonRPC
		}
	}
	if c.URL != "" {
		addresses = append(addresses, &c.URL)
	}
	for _, list := range [][]endpoint{c.Supported, c.Additional} {
		for i := range list {
			addresses = append(addresses, &list[i].URL)
		}
	}
	return addresses
}

// rewriteCard returns a card that leads to the proxy, or nil if text is none.
func rewriteCard(text []byte, relocate func(string) string) []byte {
	var c card
	if json.Unmarshal(text, &c, lenient) != nil {
		return nil
	}
	for _, address := range c.keepJSONRPC() {
		*address = relocate(*address)
	}
	c.Signatures = nil                 // They covered the addresses.
	text, _ = json.Marshal(c, lenient) // What was decoded can be encoded.
	return text
}

// rewriteCardResult is rewriteCard for a card in a JSON-RPC response.
func rewriteCardResult(text []byte, relocate func(string) string) []byte {
	var response map[string]jsontext.Value
	if json.Unmarshal(text, &response, lenient) != nil {
		return nil
	}
	c := rewriteCard(response["result"], relocate)
	if c == nil {
		return nil
	}
	response["result"] = c
	text, _ = json.Marshal(response, lenient) // As above.
	return text
}

// ReadCard takes the agent's version from its card, and its name unless it has been
// given one. Only then does it fail for want of a card.
func (p *Proxy) ReadCard(ctx context.Context) error {
	c, err := fetchCard(ctx, p.Agent)
	switch {
	case err != nil && p.Server == "":
		return fmt.Errorf("%w; start the agent first, or name it with --server", err)
	case err != nil:
		p.Warn("keepword: warning: %v", err)
		return nil
	}
	addresses := c.keepJSONRPC()
	if len(addresses) == 0 {
		return fmt.Errorf("the card at %s offers no JSON-RPC, which is all that this proxy can record", p.Agent)
	}
	if u, err := url.Parse(*addresses[0]); err == nil && u.Host != p.Agent.Host {
		p.Warn("keepword: warning: the card names the host %s, but calls will go to %s", u.Host, p.Agent.Host)
	}
	p.Server, p.Version = cmp.Or(p.Server, observed.Name(c.Name)), c.Version
	return nil
}

func fetchCard(ctx context.Context, agent *url.URL) (c card, _ error) {
	address := agent.JoinPath(cardPaths[0]).String()
	status, body, err := fetch(ctx, http.MethodGet, address, http.Header{}, nil)
	switch {
	case err != nil:
		return c, fmt.Errorf("read the agent's card: %w", err)
	case status != http.StatusOK:
		return c, fmt.Errorf("read the agent's card: %s answered %d %s", address, status, http.StatusText(status))
	case json.Unmarshal(body, &c, lenient) != nil || c.Name == "":
		return c, fmt.Errorf("read the agent's card: %s is not one", address)
	}
	return c, nil
}
