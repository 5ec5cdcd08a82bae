package report

import (
	"net/url"

	"github.com/keepword/keepword/events"
)

// AgentPath returns the address of an agent's page on the dashboard. Names go
// in the query, since a browser would resolve one such as ".." in a path.
func AgentPath(name string) string { return "/agent?" + url.Values{"name": {name}}.Encode() }

// TaskPath returns the address of a correlation id's timeline.
func TaskPath(ref events.Ref) string {
	return "/task?" + url.Values{"channel": {ref.Channel}, "id": {ref.CorrelationID}}.Encode()
}
