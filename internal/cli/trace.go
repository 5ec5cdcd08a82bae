package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/text/screen"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trace CHANNEL ID", Short: "Show one request's timeline, with its hand-offs and sub-tasks", Args: arguments(2, 2),
		Example: "  keepword trace shop job-1",
	}
	return withAnswer(cmd, printTrace, func(c api.Client, args []string) (api.Trace, error) {
		return api.Get[api.Trace](cmd.Context(), c, api.Path("/v1/trace", args...), nil)
	})
}

func printTrace(p *screen.Printer, trace api.Trace) {
	for i, task := range trace.Tasks {
		if i > 0 {
			p.Line("")
		}
		start := task.Steps[0].Time
		p.Line("%s", report.When(start))
		printBranch(p, taskBranch(task, start), "", "")
	}
}

// A branch is one line of a tree, with the lines under it.
type branch struct {
	seq      uint64
	text     string
	branches []branch
}

func taskBranch(task commitment.Task, start time.Time) branch {
	c := task.Commitment
	b := branch{seq: c.Request, text: fmt.Sprintf("%s %s, owed by %s to %s: %s", c.Kind, c.CorrelationID, report.Holder(c), c.Requester, report.State(c))}
	if !c.Ended.IsZero() {
		b.text += " after " + report.Elapsed(c.Ended.Sub(task.Steps[0].Time))
	}
	if usage := report.Usage(task.Usage); usage != "" {
		b.text += ", " + usage
	}
	for _, step := range task.Steps {
		b.branches = append(b.branches, branch{seq: step.Seq, text: fmt.Sprintf("#%d +%s  %s", step.Seq, report.Span(step.Time.Sub(start)), stepText(step))})
	}
	for _, sub := range task.Subtasks {
		b.branches = append(b.branches, taskBranch(sub, start))
	}
	slices.SortStableFunc(b.branches, func(x, y branch) int { return cmp.Compare(x.seq, y.seq) })
	if task.Cut {
		b.branches = append(b.branches, branch{text: "(some steps or sub-tasks are left out)"})
	}
	if c.WaitingOn != "" {
		b.branches = append(b.branches, branch{text: c.WaitingOn})
	}
	for _, r := range task.Checks {
		b.branches = append(b.branches, branch{text: report.Check(r)})
	}
	for _, a := range task.Attestations {
		b.branches = append(b.branches, branch{text: fmt.Sprintf("%s: %s (%s)", a.Agent, verdict(a), why(a))})
	}
	for _, f := range task.Findings {
		b.branches = append(b.branches, branch{text: fmt.Sprintf("! %s: %s", f.ID, f.Text)})
	}
	return b
}

func stepText(s commitment.Step) string {
	text := s.Agent + " " + string(s.Word)
	switch s.Word {
	case "":
		if s.State == events.StateExpired {
			return "expired"
		}
		return "cancelled by " + s.Agent
	case events.WordCommand, events.WordQuery, events.WordHandoff:
		text += " → " + cmp.Or(s.Holder, "anyone")
	}
	if s.Inferred {
		text += " (inferred)"
	}
	if content := strings.Join(strings.Fields(s.Content), " "); content != "" {
		text += fmt.Sprintf(": %.100s", content)
	}
	return text
}

func printBranch(p *screen.Printer, b branch, first, rest string) {
	p.Line("%s%s", first, b.text)
	for i, under := range b.branches {
		if i < len(b.branches)-1 {
			printBranch(p, under, rest+"├─ ", rest+"│  ")
		} else {
			printBranch(p, under, rest+"└─ ", rest+"   ")
		}
	}
}
