package query

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/micro"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/views"
)

// Alerts is the part of ingest that calls webhooks.
const Alerts = "alerts"

// healthTime bounds a question that a service answers without catching up.
const healthTime = 2 * time.Second

// A MirrorBrief is how the mirror stands. It names no agent, so anyone may see it.
type MirrorBrief struct {
	On      bool `json:"on"`
	Backlog int  `json:"backlog"`
	// Counted says that the backlog is as of now, and not as of the last sync.
	Counted bool `json:"counted,omitzero"`
	// Retrying says that the latest request to the server failed, or hangs.
	Retrying bool      `json:"retrying,omitzero"`
	Synced   time.Time `json:"synced,omitzero"`
	Health   Health    `json:"health"`
}

// A Webhook is how the alerts to one webhook stand. It holds no address.
type Webhook struct {
	Name      string    `json:"name"`
	Waiting   int       `json:"waiting"` // Alerts that are made and not yet delivered.
	Behind    uint64    `json:"behind"`  // Records that have not been looked at.
	Delivered time.Time `json:"delivered,omitzero"`
	Failing   string    `json:"failing,omitzero"` // Why the last try failed, if it did.
}

// These wait for no server but NATS.
var (
	MirrorInBrief = bus.Query[views.None, MirrorBrief]{Service: Persister, Name: "brief"}
	Webhooks      = bus.Query[views.None, []Webhook]{Service: Alerts, Name: "webhooks"}
)

// Lags is the query for how far a service's stages are behind.
func Lags(service string) bus.Query[views.None, []stage.Lag] {
	return bus.Query[views.None, []stage.Lag]{Service: service, Name: "lags"}
}

// Running reports whether a service answers. Unlike a query, it gives one that
// is missing no time to start.
func (c Client) Running(ctx context.Context, service string) bool {
	ctx, cancel := context.WithTimeout(ctx, healthTime)
	defer cancel()
	subject, err := micro.ControlSubject(micro.PingVerb, c.Bus.Prefix+"-"+service, "")
	if err == nil {
		_, err = c.Bus.Conn.RequestWithContext(ctx, subject, nil)
	}
	return err == nil
}

// A Liveness is whether a service answers, and how far behind it is.
type Liveness struct {
	Service string
	Running bool
	Lags    []stage.Lag
}

// Liveness returns the pulse of a service that has stages.
func (c Client) Liveness(ctx context.Context, service string) Liveness {
	ctx, cancel := context.WithTimeout(ctx, healthTime)
	defer cancel()
	if !c.Running(ctx, service) {
		return Liveness{Service: service}
	}
	lags, err := Lags(service).Ask(ctx, c.Bus, views.None{})
	return Liveness{service, err == nil, lags}
}

// WhyNotSigning returns what keeps the notary from signing. One that does not answer
// is part of a verifier that is missing or held up, which is reported as such.
func (c Client) WhyNotSigning(ctx context.Context) (why string) {
	ctx, cancel := context.WithTimeout(ctx, healthTime)
	defer cancel()
	if c.Running(ctx, Notary) {
		why, _ = NotSigning.Ask(ctx, c.Bus, views.None{})
	}
	return why
}
