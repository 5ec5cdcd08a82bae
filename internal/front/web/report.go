package web

import (
	"context"
	"fmt"
	"html/template"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// The most that a report holds, so that it stays a size to attach.
const (
	reportRows   = 1000
	reportTasks  = 300
	reportAgents = 100
)

// A reportPage is one of the dashboard's pages within a report.
type reportPage struct {
	Anchor string
	Body   template.HTML
}

// Report returns the dashboard's view of an audit of files, as one page that
// has no script and needs nothing else.
func Report(ctx context.Context, s views.Reader, files []string) ([]byte, error) {
	totals, err := s.Totals(ctx)
	if err != nil {
		return nil, err
	}
	c, err := contentsOf(ctx, s)
	if err != nil {
		return nil, err
	}
	r := site{now: func() time.Time { return totals.Clock }, link: func(path string) string { return c.anchors[path] }}.renderer()
	var shownPages []reportPage
	for _, address := range c.paths {
		path, rawQuery, _ := strings.Cut(address, "?")
		query, _ := url.ParseQuery(rawQuery) // It was encoded here.
		shown := pages[path](visit{Reader: s, ctx: ctx, query: query, rows: reportRows, ofFiles: true})
		body, err := r.render(shown.template, shown.data)
		if err != nil {
			return nil, err
		}
		shownPages = append(shownPages, reportPage{c.anchors[address][1:], body})
	}
	title := titleOf(files)
	page, err := r.render("report", map[string]any{"Title": title, "Totals": totals, "Pages": shownPages})
	if err == nil {
		page, err = r.render("frame", frame{Title: title, Policy: reportPolicy + "; form-action 'none'", Body: page})
	}
	return []byte(page), err
}

func titleOf(files []string) string {
	name := filepath.Base(files[0])
	if name == "-" {
		name = "standard input"
	}
	if len(files) > 1 {
		name += " and " + count(len(files)-1, "more file")
	}
	return "Audit of " + name
}

// contents are the pages of a report, in order.
type contents struct {
	paths         []string
	anchors       map[string]string // By path.
	tasks, agents int
}

// contentsOf chooses the timelines and agents of a report: first those with a
// finding, then those with open work, then the newest.
func contentsOf(ctx context.Context, s views.Reader) (*contents, error) {
	c := &contents{anchors: map[string]string{}}
	for _, t := range tabs {
		if pages[t.Path] != nil {
			c.add(t.Path, strings.ToLower(t.Name))
		}
	}
	findings, err := s.Findings(ctx, listing.Filter{Newest: true, Limit: reportRows})
	if err != nil {
		return nil, err
	}
	for _, f := range findings.Rows {
		c.addAgents(f.Agent)
		if f.Commitment != 0 {
			c.addTask(f.Ref)
		}
	}
	for _, f := range []listing.Filter{{State: commitment.Live, Limit: reportRows}, {Newest: true, Limit: reportRows}} {
		commitments, err := s.Commitments(ctx, f)
		if err != nil {
			return nil, err
		}
		for _, row := range commitments.Rows {
			c.addTask(row.Ref)
			c.addAgents(row.Obligor, row.Requester)
		}
	}
	return c, c.addKnownAgents(ctx, s)
}

func (c *contents) addKnownAgents(ctx context.Context, s views.Reader) error {
	scores, err := s.Scores(ctx, listing.Filter{Limit: reportAgents})
	if err != nil {
		return err
	}
	for _, score := range scores.Rows {
		c.addAgents(score.Agent)
	}
	heads, err := s.Heads(ctx, listing.Filter{Limit: reportAgents})
	for _, head := range heads.Rows {
		c.addAgents(head.Agent)
	}
	return err
}

func (c *contents) add(path, anchor string) {
	c.paths, c.anchors[path] = append(c.paths, path), "#"+anchor
}

func (c *contents) addTask(ref events.Ref) {
	if path := report.TaskPath(ref); c.anchors[path] == "" && c.tasks < reportTasks {
		c.tasks++
		c.add(path, fmt.Sprint("task-", c.tasks))
	}
}

func (c *contents) addAgents(names ...string) {
	for _, name := range names {
		if path := report.AgentPath(name); name != "" && c.anchors[path] == "" && c.agents < reportAgents {
			c.agents++
			c.add(path, fmt.Sprint("agent-", c.agents))
		}
	}
}
