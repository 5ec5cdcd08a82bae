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
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// The most that a report holds, so that it stays a size to attach.
const (
	reportRows       = 1000
	reportRowsOfKind = 200
	reportDoubts     = 50
	reportTasks      = 300
	reportAgents     = 100
)

// An Audit is what a report is made from.
type Audit struct {
	Reader views.Reader
	Files  []string
	// Doubts are the highest first. They were not ranked if Quality is nil.
	Doubts  []doubt.Doubt
	Quality *doubt.Quality
	// Notes say what a reader must know to weigh the rest.
	Notes []string
}

// TopDoubts returns the first n.
func (a *Audit) TopDoubts(n int) []doubt.Doubt { return a.Doubts[:min(n, len(a.Doubts))] }

// reportPages are by path.
var reportPages = map[string]func(visit) view{
	"/": visit.overview, "/work": visit.work, "/findings": visit.findingsByKind, "/doubts": visit.ranking,
	"/agents": visit.agents, "/rejected": visit.rejected, "/task": visit.task, "/agent": visit.agent,
}

func (v visit) ranking() view {
	about := fmt.Sprintf("The first %d of the DONEs that no check or review bears out", len(v.audit.TopDoubts(reportDoubts)))
	return view{template: "ranking", title: "Doubts", about: about, data: v.audit.TopDoubts(reportDoubts)}
}

// A sheet is one of the dashboard's pages within a report.
type sheet struct {
	Anchor string
	Body   template.HTML
}

// Report returns the dashboard's view of an audit, as one page that has no script
// and needs nothing else.
func Report(ctx context.Context, a Audit) ([]byte, error) {
	totals, err := a.Reader.Totals(ctx)
	if err != nil {
		return nil, err
	}
	c, err := contentsOf(ctx, &a)
	if err != nil {
		return nil, err
	}
	r := site{now: func() time.Time { return totals.Clock }, link: func(address string) string { return c.anchors[address] }}.renderer()
	whole := struct {
		Title  string
		AsOf   time.Time
		Sheets []sheet
	}{Title: titleOf(a.Files), AsOf: totals.Clock}
	for _, address := range c.addresses {
		parsed, _ := url.Parse(address) // It was encoded here.
		v := newVisit(ctx, a.Reader, parsed, totals.Clock)
		v.rows, v.audit = reportRows, &a
		body, err := r.page(reportPages[v.path](v))
		if err != nil {
			return nil, err
		}
		whole.Sheets = append(whole.Sheets, sheet{c.anchors[address][1:], body})
	}
	page, err := r.render("report", whole)
	if err == nil {
		page, err = r.render("frame", frame{Title: whole.Title, Policy: reportPolicy + "; form-action 'none'", Body: page})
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
	addresses     []string
	anchors       map[string]string // By address.
	tasks, agents int
}

// contentsOf chooses the timelines and agents of a report: first those on its first
// page, then the doubts, the gravest concerns, open work, and the newest.
func contentsOf(ctx context.Context, a *Audit) (*contents, error) {
	c := &contents{anchors: map[string]string{}}
	for _, t := range tabs {
		if reportPages[t.Path] != nil && (t.Path != "/doubts" || len(a.Doubts) > 0) {
			c.add(t.Path, strings.ToLower(t.Name))
		}
	}
	c.add("/work?state="+commitment.Closed, "closed")
	v := newVisit(ctx, a.Reader, &url.URL{}, time.Time{})
	v.audit = a
	for _, score := range v.scores().Rows {
		c.addAgents(score.Agent)
	}
	for _, limit := range []int{glance, reportRowsOfKind} {
		summary, err := a.Reader.Summary(ctx, listing.Filter{Limit: limit})
		if err != nil {
			return nil, err
		}
		for _, t := range v.tallies(summary, "") {
			c.anchors[t.List] = "#" + string(t.Kind)
			for _, f := range summary.Kinds[t.Kind].Newest {
				if f.Commitment != 0 {
					c.addTask(f.Ref)
				}
			}
		}
		for _, d := range a.TopDoubts(reportDoubts) {
			c.addTask(d.Ref)
		}
	}
	for _, f := range []listing.Filter{{State: commitment.Live, Limit: reportTasks}, {Newest: true, Limit: reportRows}} {
		commitments, err := a.Reader.Commitments(ctx, f)
		if err != nil {
			return nil, err
		}
		for _, row := range commitments.Rows {
			c.addTask(row.Ref)
		}
	}
	c.addAgents(v.directory().Value.Agents...)
	return c, nil
}

func (c *contents) add(address, anchor string) {
	c.addresses, c.anchors[address] = append(c.addresses, address), "#"+anchor
}

func (c *contents) addTask(ref events.Ref) {
	if path := report.TaskPath(ref); c.anchors[path] == "" && c.tasks < reportTasks {
		c.tasks++
		c.add(path, fmt.Sprint("task-", c.tasks))
	}
}

func (c *contents) addAgents(names ...string) {
	for _, name := range names {
		if path := report.AgentPath(name); c.anchors[path] == "" && c.agents < reportAgents && !commitment.IsPool(name) {
			c.agents++
			c.add(path, fmt.Sprint("agent-", c.agents))
		}
	}
}
