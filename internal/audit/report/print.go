package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// brief is how many rows of each list a report shows, unless it is to show all.
const brief = 10

// Print writes the report for a person, with what needs attention first.
func (r Report) Print(p *screen.Printer, all bool) {
	w := writer{p, all}
	summary := fmt.Sprintf("%s, %s, %s", screen.Count(r.Messages, "message"),
		screen.Count(len(r.Commitments)+r.Unlisted, "commitment"), screen.Count(len(r.Findings), "finding"))
	if r.Duplicates > 0 {
		summary += fmt.Sprintf("; %s dropped", screen.Count(r.Duplicates, "duplicate"))
	}
	if !r.AsOf.IsZero() {
		summary += ", as of " + When(r.AsOf)
	}
	if window := Window(r.Since, r.Until); window != "" {
		summary = fmt.Sprintf("Only what happened %s: %s, %s", window, screen.Count(len(r.Commitments), "commitment"), screen.Count(len(r.Findings), "finding"))
	}
	for _, note := range r.Notes {
		p.Line("%s", note)
	}
	p.Line("%s.", summary)
	if r.Forgotten.After(r.Since) {
		p.Line("%s", ForgottenText(r.Forgotten))
	}
	w.attention(r)
	w.doubts(r)
	w.owed(r)
	w.trust(r)
	w.refusals(r)
}

// ForgottenText keeps a reader from taking a list's silence about old work for good news.
func ForgottenText(before time.Time) string {
	return "Work that had closed before " + When(before) + " is forgotten, so nothing that went wrong with it is shown."
}

type writer struct {
	*screen.Printer
	all bool
}

// some passes the first rows to print, and then says how many are left out.
func some[V any](w writer, indent string, rows []V, limit int, show func([]V)) {
	if w.all || len(rows) <= limit {
		show(rows)
		return
	}
	show(rows[:limit])
	w.Line("%s… and %d more (--all shows them)", indent, len(rows)-limit)
}

// section lists what needs attention and is no finding, the newest first.
func section[V any](w writer, title string, rows []V, line func(V) string) {
	if len(rows) == 0 {
		return
	}
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	w.Line("  %s (%d)", title, len(rows))
	some(w, "    ", rows, brief, func(rows []V) {
		for _, row := range rows {
			w.Line("    %s", line(row))
		}
	})
}

func (w writer) attention(r Report) {
	byKind, open := map[events.FindingKind][]events.Finding{}, 0
	for _, f := range slices.Backward(r.Findings) {
		if f.Acknowledged == "" {
			byKind[f.Kind], open = append(byKind[f.Kind], f), open+1
		}
	}
	w.Heading("Needs attention")
	if open+len(r.Rejected)+len(r.Failures)+len(r.Challenges) == 0 {
		w.Line("  Nothing.")
	}
	for _, kind := range events.FindingKinds() {
		findings := byKind[kind]
		if len(findings) == 0 {
			continue
		}
		w.Line("  %s (%s)", kind.Title(), openFirst(findings))
		some(w, "    ", findings, brief, func(findings []events.Finding) {
			for _, f := range findings {
				w.Line("    [%s] %s", f.Channel, Told(f))
			}
		})
	}
	if len(r.SimilarNames) > 0 {
		w.Line("  Names that look alike (%d)", len(r.SimilarNames))
		some(w, "    ", r.SimilarNames, brief, func(similar []SimilarNames) {
			for _, s := range similar {
				w.Line("    %s", s.Text)
			}
		})
	}
	section(w, "Challenged DONEs", r.Challenges, func(a events.Attestation) string {
		return fmt.Sprintf("[%s] %s challenged %s's DONE for %q at %s.", a.Channel, a.Reviewer, a.Agent, a.CorrelationID, When(a.Time))
	})
	section(w, "Failed, and not done since", r.Failures, func(c events.Commitment) string {
		return fmt.Sprintf("[%s] %s could not do %s's %s %q. It said so at %s, after %s.", c.Channel, c.Obligor, c.Requester, c.Kind, c.CorrelationID, When(c.Ended), Took(c))
	})
	if len(r.Rejected) > 0 {
		w.Line("  Rejected messages (%d)", len(r.Rejected))
		some(w, "    ", r.Rejected, brief, func(rejected []Rejected) {
			for _, r := range rejected {
				w.Line("    %s: %s", r.Place(), r.Reason)
			}
		})
	}
	if n := len(r.Findings) - open; n > 0 {
		w.Line("  The operator has acknowledged %s, not shown here.", screen.Count(n, "finding"))
	}
}

// openFirst moves the findings that have been settled to the end, and says how many there are of each.
func openFirst(findings []events.Finding) string {
	slices.SortStableFunc(findings, func(a, b events.Finding) int { return cmp.Compare(min(len(a.Settled), 1), min(len(b.Settled), 1)) })
	open := slices.IndexFunc(findings, func(f events.Finding) bool { return f.Settled != "" })
	if open < 0 {
		return fmt.Sprint(len(findings))
	}
	return fmt.Sprintf("%d open, %d settled since", open, len(findings)-open)
}

// Place says where the rejected message is.
func (r Rejected) Place() string {
	switch {
	case r.File != "" && r.Line == 0:
		return r.File
	case r.File != "":
		return fmt.Sprintf("%s:%d", r.File, r.Line)
	case r.Agent != "":
		return fmt.Sprintf("%s #%d from %s", r.Stream, r.Seq, r.Agent)
	}
	return fmt.Sprintf("%s #%d", r.Stream, r.Seq)
}

func (w writer) owed(r Report) {
	live := slices.DeleteFunc(slices.Clone(r.Commitments), func(c events.Commitment) bool { return !c.State.Live() })
	w.Heading("Still owed")
	if len(live) == 0 {
		w.Line("  Nothing.")
		return
	}
	some(w, "  ", live, 2*brief, func(live []events.Commitment) {
		screen.Tabulate(w.Printer, "  ", []string{"OWED BY", "TO", "KIND", "CHANNEL", "ID", "STATE", "AGE", "DUE", ""}, live, func(c events.Commitment) []string {
			due := "-"
			if !c.Due.IsZero() {
				due = "in " + Span(c.Due.Sub(r.AsOf))
			}
			return []string{Holder(c), c.Requester, string(c.Kind), c.Channel, c.CorrelationID, State(c), Span(r.AsOf.Sub(Asked(c))), due, c.WaitingOn}
		})
	})
}

func (w writer) trust(r Report) {
	if len(r.Trust) == 0 {
		return
	}
	scores := slices.Clone(r.Trust)
	slices.SortStableFunc(scores, func(a, b trust.Score) int { return cmp.Compare(a.Lower(), b.Lower()) })
	if Window(r.Since, r.Until) == "" {
		w.Heading("Trust, lowest first")
	} else {
		w.Heading("Trust over all time, lowest first")
	}
	PrintScores(w.Printer, "  ", "AGENT", scores)
}

// PrintScores writes a table of scores, each with what stands behind it. The
// first column is the capability or the version, for scores that have one.
func PrintScores(p *screen.Printer, indent, first string, scores []trust.Score) {
	header := []string{first, "SCORE", "95% RANGE", "RECENT", "DONES CHECKED OR REVIEWED", "REQUESTERS", "REVIEWERS", "FLAGS", ""}
	screen.Tabulate(p, indent, header, scores, func(s trust.Score) []string {
		verified := "no DONEs"
		if s.Dones > 0 {
			verified = fmt.Sprintf("%d of %d (%d%%)", s.DonesVerified, s.Dones, 100*s.DonesVerified/s.Dones)
		}
		recent := "-" // A server of the first release has none.
		if s.Recent > 0 {
			recent = fmt.Sprintf("%.2f", s.Recent)
		}
		return []string{
			cmp.Or(s.Capability, s.Version, s.Agent), fmt.Sprintf("%.2f", s.Score), fmt.Sprintf("%.2f-%.2f", s.Low, s.High), recent,
			verified, fmt.Sprint(s.Requesters), fmt.Sprint(s.Reviewers), flags(s), strings.Join(remarks(s), "; "),
		}
	})
}

func (w writer) refusals(r Report) {
	if len(r.Refusals) == 0 {
		return
	}
	w.Heading("Refusal ledgers")
	screen.Tabulate(w.Printer, "  ", []string{"AGENT", "ENTRIES"}, r.Refusals, func(head ledger.Head) []string {
		return []string{head.Agent, fmt.Sprint(head.Entries)}
	})
}
