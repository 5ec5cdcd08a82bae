package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/retention"
)

const (
	pageRows = 100
	// pageTime bounds the making of a page. What is not there by then is left out.
	pageTime = 5 * time.Second
	// farBehind is how many records a service may have to read and still be waited for.
	farBehind = 50000
)

// A Front is what the dashboard needs of the server that it is part of.
type Front struct {
	Closed  bool // It requires credentials.
	Amend   func(context.Context, api.AmendRequest) (api.Amended, error)
	Doubts  func(context.Context, listing.Filter) (api.Doubts, error)
	Archive func(context.Context) (retention.Status, error)
	Say     func(context.Context, Visitor, events.Message) (events.Receipt, error)
}

// A Dashboard shows a running system, and lets each visitor do what their grant allows.
type Dashboard struct {
	Front
	bus       *bus.Bus
	renderers map[role]func() renderer
	// acting is held from an action's look at the state until its outcome, so that of two at once the second sees the first.
	acting sync.Mutex
}

// NewDashboard returns the dashboard of the system on a bus.
func NewDashboard(b *bus.Bus, front Front) *Dashboard {
	d := &Dashboard{Front: front, bus: b, renderers: map[role]func() renderer{}}
	for _, who := range []role{stranger, member, reviewer, reader, operator} {
		d.renderers[who] = sync.OnceValue(site{live: true, acts: who == operator, now: time.Now, link: func(address string) string {
			if !who.sees(address) {
				return ""
			}
			return address
		}}.renderer)
	}
	return d
}

type livePage struct {
	may  role
	show func(liveVisit) view
}

// livePages are by path.
var livePages = map[string]livePage{
	"/":         {overseers, liveVisit.home},
	"/work":     {overseers, liveVisit.work},
	"/findings": {overseers, liveVisit.findings},
	"/doubts":   {overseers, liveVisit.doubts},
	"/agents":   {overseers, liveVisit.agents},
	"/agent":    {overseers, liveVisit.agent},
	"/task":     {overseers | member, liveVisit.task},
	"/steps":    {overseers | member, liveVisit.steps},
	"/search":   {overseers | member, liveVisit.search},
	"/inbox":    {speakers, liveVisit.inbox},
	"/rejected": {reader | operator, liveVisit.rejected},
	"/system":   {reader | operator, liveVisit.system},
}

// A Handler answers a request, or returns why it could not, having written nothing.
type Handler = func(http.ResponseWriter, *http.Request, Visitor) error

// Pages returns the handlers, by [http.ServeMux] pattern.
func (d *Dashboard) Pages() map[string]Handler {
	handlers := map[string]Handler{
		"POST /amend":  d.perform(operator, d.amend),
		"POST /inbox":  d.perform(speakers, d.reply),
		"POST /doubts": d.perform(reviewer|operator, d.review),
	}
	for path, page := range livePages {
		if path == "/" {
			path = "/{$}"
		}
		handlers["GET "+path] = d.serve(page)
	}
	return handlers
}

func (d *Dashboard) serve(page livePage) Handler {
	return func(w http.ResponseWriter, r *http.Request, who Visitor) error {
		if err := d.admit(who, page.may); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), pageTime)
		defer cancel()
		v := d.begin(ctx, r, who)
		var shown view
		var err error
		if v.window, err = windowOf(v.query, v.now); err != nil {
			shown = v.mistake(err.Error(), v.hiddenFields()...)
		} else {
			shown = page.show(v)
		}
		return d.write(w, who, shown, frame{Window: v.window, Notices: v.notices, Rules: v.rules, Search: v.query.Get("q"), Outcome: takeOutcome(w, r)})
	}
}

func (d *Dashboard) write(w http.ResponseWriter, who Visitor, shown view, f frame) error {
	r := d.renderers[d.roleOf(who)]()
	body, err := r.page(shown)
	if err == nil {
		f.Title, f.Section, f.Still, f.Visitor, f.Body = shown.title, shown.section, shown.still, who.name(), body
		body, err = r.render("frame", f)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", dashboardPolicy)
	w.Header().Set("Referrer-Policy", "same-origin") // With none at all, a form's Origin would be null.
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(max(shown.status, http.StatusOK))
	_, _ = io.WriteString(w, string(body)) // If the browser has gone, there is nobody to tell.
	return nil
}

// A refusal says why a request came to nothing, and keeps what was typed.
type refusal struct{ Why, Back, Typed string }

// SignIn shows the form that takes a token.
func (d *Dashboard) SignIn(w http.ResponseWriter, r *http.Request, who Visitor) error {
	return d.write(w, who, view{template: "signin", title: "Sign in", bare: true, still: true, data: refusal{Back: cameFrom(r)}}, frame{})
}

// Refuse answers with a page that says what went wrong and what to do.
func (d *Dashboard) Refuse(w http.ResponseWriter, r *http.Request, who Visitor, p *api.Problem) {
	why := refusal{sentence(p.Detail), cameFrom(r), strings.TrimSpace(r.PostForm.Get("text") + r.PostForm.Get("reason"))}
	shown := view{template: "refusal", title: "Refused", bare: true, still: true, status: p.Status}
	if r.Method == http.MethodGet {
		why.Back = ""
	}
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer") // Basic would have the browser ask, and hide the page.
		shown.template, shown.title = "signin", "Sign in"
		if r.Method == http.MethodGet {
			why.Back = r.URL.RequestURI()
		}
	}
	shown.data = why
	if err := d.write(w, who, shown, frame{}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// A liveVisit is a visit to a running system.
type liveVisit struct {
	visit
	Front
	request *http.Request
	who     Visitor
	role    role
	client  query.Client
	pulses  []query.Liveness
	notices []string
	rules   events.Rules // In force; 0 if that is not known.
}

// begin finds out which services can answer, so that no page waits for one that cannot.
func (d *Dashboard) begin(ctx context.Context, r *http.Request, who Visitor) liveVisit {
	v := liveVisit{Front: d.Front, request: r, who: who, role: d.roleOf(who), client: query.NewClient(d.bus), pulses: make([]query.Liveness, len(views.Services))}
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
	v.visit = newVisit(ctx, v.client.Reader, r.URL, time.Now())
	v.rows, v.absent, v.labelOf = pageRows, absent, v.client.LabelOf
	if v.role == member {
		v.grant = who.Grant
	}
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

// A frontAddress is how a visitor's terminal would reach the front.
type frontAddress struct {
	URL    string
	Closed bool
}

func (v liveVisit) home() view {
	shown := v.overview()
	if shown.template == "welcome" {
		scheme := "http://"
		if v.request.TLS != nil {
			scheme = "https://"
		}
		shown.data = frontAddress{scheme + v.request.Host, v.Closed}
	}
	return shown
}
