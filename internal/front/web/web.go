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

// A site is where pages are shown, and to whom: on the dashboard or in a report.
type site struct {
	live bool
	acts bool // Its visitor may amend the record.
	now  func() time.Time
	// link returns where a page is from within the site, or "" if it is not there.
	link func(address string) string
}

// A renderer fills in the templates for one site. It is safe for concurrent use.
type renderer struct{ set *template.Template }

func (s site) renderer() renderer {
	return renderer{template.Must(template.New("").Funcs(wording).Funcs(s.funcs()).ParseFS(templates, "assets/*.html"))}
}

// An anchor is a text that leads to a page, if the site has that page.
type anchor struct{ Href, Text string }

func (s site) funcs() template.FuncMap {
	return template.FuncMap{
		"live":      func() bool { return s.live },
		"acts":      func() bool { return s.acts },
		"link":      s.link,
		"to":        func(address, text string) anchor { return anchor{s.link(address), text} },
		"agentLink": func(name string) string { return s.link(report.AgentPath(name)) },
		"taskLink":  func(ref events.Ref) string { return s.link(report.TaskPath(ref)) },
		"age":       func(t time.Time) string { return roughly(s.now().Sub(t)) },
		"until":     func(t time.Time) string { return roughly(t.Sub(s.now())) },
		"style":     func() template.CSS { return template.CSS(style) },
		"script":    func() template.JS { return template.JS(script) },
	}
}

// page renders a view under its heading and its form.
func (r renderer) page(v view) (template.HTML, error) {
	body, err := r.render(v.template, v.data)
	if err != nil {
		return "", err
	}
	return r.render("page", struct {
		Title, About string
		Bare         bool
		Form         form
		Body         template.HTML
	}{v.title, v.about, v.bare, v.form, body})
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
	Window  window       // The tabs keep it.
	Notices []string     // Why some of it is missing.
	Rules   events.Rules // In force; 0 if that is not known.
	Search  string
	Visitor string // Who is signed in, if anyone is.
	Outcome string // What came of the visitor's last action.
	Still   bool   // It does not keep itself up to date.
	Policy  string // For a page that has no headers to carry it.
	Body    template.HTML
}

// Outdated reports whether there are newer rules than those in force.
func (f frame) Outdated() bool { return f.Rules != 0 && f.Rules < events.NewestRules }
