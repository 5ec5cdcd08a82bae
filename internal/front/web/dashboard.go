package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	pageRows = 100
	// pageTime bounds the making of a page. What is not there by then is left out.
	pageTime = 5 * time.Second
	// farBehind is how many records a service may have to read and still be waited for.
	farBehind = 50000
)

// A Handler answers a request, or returns why it could not, having written nothing.
type Handler = func(http.ResponseWriter, *http.Request) error

// Dashboard returns the dashboard's handlers, by [http.ServeMux] pattern.
func Dashboard(b *bus.Bus) map[string]Handler {
	d := dashboard{b, site{live: true, now: time.Now, link: func(path string) string { return path }}.renderer()}
	handlers := map[string]Handler{"GET /system": d.serve(liveVisit.system), "GET /search": d.serve(liveVisit.search)}
	for path, page := range pages {
		if path == "/" {
			path = "/{$}"
		}
		handlers["GET "+path] = d.serve(func(v liveVisit) view { return page(v.visit) })
	}
	return handlers
}

type dashboard struct {
	bus *bus.Bus
	renderer
}

func (d dashboard) serve(page func(liveVisit) view) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), pageTime)
		defer cancel()
		v := d.begin(ctx, r)
		shown := page(v)
		if shown.template == "welcome" {
			shown.data = frontAddressOf(r)
		}
		body, err := d.render(shown.template, shown.data)
		if err == nil {
			body, err = d.render("frame", frame{
				Title: shown.title, Section: shown.section, Notices: v.notices, Rules: v.rules, Search: v.query.Get("q"), Body: body,
			})
		}
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", dashboardPolicy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if shown.notFound {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, string(body)) // If the browser has gone, there is nobody to tell.
		return nil
	}
}

// A frontAddress is how a visitor's terminal would reach the front.
type frontAddress struct {
	URL    string
	Closed bool // The browser showed a credential, so one is needed.
}

func frontAddressOf(r *http.Request) frontAddress {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return frontAddress{scheme + r.Host, r.Header.Get("Authorization") != ""}
}

// A liveVisit is a visit to a running system.
type liveVisit struct {
	visit
	client  query.Client
	pulses  []query.Liveness
	notices []string
	rules   events.Rules // In force; 0 if that is not known.
}

// begin finds out which services can answer, so that no page waits for one that cannot.
func (d dashboard) begin(ctx context.Context, r *http.Request) liveVisit {
	v := liveVisit{client: query.NewClient(d.bus), pulses: make([]query.Liveness, len(views.Services))}
	var asking sync.WaitGroup
	for i, service := range views.Services {
		asking.Go(func() { v.pulses[i] = v.client.Liveness(ctx, service) })
	}
	if rules, err := d.bus.Rules(ctx); err == nil {
		v.rules = rules
	}
	asking.Wait()
	absent := map[string]string{}
	for _, pulse := range v.pulses {
		if why := trouble(pulse); why != "" {
			absent[pulse.Service], v.notices, v.client.Omit = why, append(v.notices, why), append(v.client.Omit, pulse.Service)
		}
	}
	v.visit = visit{Reader: v.client.Reader, ctx: ctx, query: r.URL.Query(), rows: pageRows, absent: absent}
	return v
}

// trouble says why a service is not to be waited for, or returns "".
func trouble(p query.Liveness) string {
	if !p.Running {
		return fmt.Sprintf("The %s service is not answering.", p.Service)
	}
	for _, lag := range p.Lags {
		if lag.HeldUp != "" {
			return fmt.Sprintf("The %s is held up: %s.", lag.Consumer, lag.HeldUp)
		}
		if lag.Behind > farBehind {
			return fmt.Sprintf("The %s service is catching up, with %s to go.", p.Service, count(lag.Behind, "record"))
		}
	}
	return ""
}

// matches are the tasks and the agent that have one name.
type matches struct {
	Name     string
	Tasks    part[commitment.Found]
	IsAgent  bool
	Channels int // How many were looked in, at most.
}

func (v liveVisit) search() view {
	m := matches{Name: v.query.Get("q"), Channels: commitment.MaxChannels}
	if events.CheckName(m.Name) == nil {
		m.Tasks = ask(v.visit, views.Ingest, views.Find.Of(v.Reader), m.Name)
		// An agent that never spoke may still owe something.
		party := ask(v.visit, views.Ingest, v.Commitments, listing.Filter{Agent: m.Name, Limit: 1})
		m.IsAgent = len(party.Value.Rows)+len(ask(v.visit, views.Ingest, views.Words.Of(v.Reader), m.Name).Value) > 0
	}
	return view{template: "search", title: "Search", data: m}
}
