// Package web is the dashboard, and the same view of an audited file as one page.
//
// A page is HTML made from a few bounded questions to a [Viewer]. It carries its
// own style and script and loads nothing else, and its policy allows only those
// two. Nothing here asks for a holdout.
package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/url"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

// A Viewer is a running system or an audited file.
type Viewer interface {
	report.Lister
	Trace(context.Context, events.Ref) ([]commitment.Task, error)
	Explain(ctx context.Context, agent string) (trust.Explanation, error)
	Course(ctx context.Context, agent string) ([]trust.Point, error)
	Words(ctx context.Context, agent string) (map[events.Word]uint64, error)
	Rows(context.Context, ledger.View) (listing.Page[ledger.Row], error)
	Verdicts(context.Context, listing.Filter) (listing.Page[events.IdentityVerdict], error)
}

var (
	//go:embed assets/*.html
	templates embed.FS
	//go:embed assets/style.css
	style string
	//go:embed assets/live.js
	script string
)

// The content security policies.
var (
	reportPolicy    = "default-src 'none'; base-uri 'none'; img-src data:; style-src " + digest(style)
	dashboardPolicy = reportPolicy + "; script-src " + digest(script) + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// AgentPath returns the address of an agent's page. Names go in the query,
// since a browser would resolve one such as ".." in a path.
func AgentPath(name string) string { return "/agent?" + url.Values{"name": {name}}.Encode() }

// TaskPath returns the address of a correlation id's timeline.
func TaskPath(ref events.Ref) string {
	return "/task?" + url.Values{"channel": {ref.Channel}, "id": {ref.CorrelationID}}.Encode()
}

// A site is where pages are shown: on the dashboard or in a report.
type site struct {
	live bool
	now  func() time.Time
	// link returns where a page is from within the site, or "" if it is not there.
	link func(path string) string
}

// A renderer fills in the templates for one site. It is safe for concurrent use.
type renderer struct{ set *template.Template }

func (s site) renderer() renderer {
	return renderer{template.Must(template.New("").Funcs(wording).Funcs(s.funcs()).ParseFS(templates, "assets/*.html"))}
}

func (s site) funcs() template.FuncMap {
	return template.FuncMap{
		"live":      func() bool { return s.live },
		"link":      s.link,
		"agentLink": func(name string) string { return s.link(AgentPath(name)) },
		"taskLink":  func(ref events.Ref) string { return s.link(TaskPath(ref)) },
		"age":       func(t time.Time) string { return roughly(s.now().Sub(t)) },
		"until":     func(t time.Time) string { return roughly(t.Sub(s.now())) },
		"style":     func() template.CSS { return template.CSS(style) },
		"script":    func() template.JS { return template.JS(script) },
	}
}

func (r renderer) render(name string, data any) (template.HTML, error) {
	var out bytes.Buffer
	if err := r.set.ExecuteTemplate(&out, name, data); err != nil {
		return "", fmt.Errorf("make the page: %w", err)
	}
	return template.HTML(out.String()), nil
}

// A frame is what surrounds a page.
type frame struct {
	Title   string
	Section string   // The path of the tab that it is under.
	Notices []string // Why some of it is missing.
	Search  string
	Policy  string // For a page that has no headers to carry it.
	Body    template.HTML
}
