// Package web is the dashboard, and the same view of an audited file as one page.
//
// A page is HTML made from a few bounded questions to a [views.Reader]. It carries its
// own style and script and loads nothing else, and its policy allows only those
// two. Nothing here asks for a holdout.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
)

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
		"agentLink": func(name string) string { return s.link(report.AgentPath(name)) },
		"taskLink":  func(ref events.Ref) string { return s.link(report.TaskPath(ref)) },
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
	Section string       // The path of the tab that it is under.
	Notices []string     // Why some of it is missing.
	Rules   events.Rules // In force; 0 if that is not known.
	Search  string
	Policy  string // For a page that has no headers to carry it.
	Body    template.HTML
}

// Outdated reports whether there are newer rules than those in force.
func (f frame) Outdated() bool { return f.Rules != 0 && f.Rules < events.NewestRules }
