package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/text/screen"
)

// How much of the work behind a DONE is shown at first.
const (
	briefLines = 15
	briefSteps = 30
	briefRunes = 200
)

// printWork shows a request, its steps and its answer.
func printWork(p *screen.Printer, w views.Work, whole bool) {
	p.Heading("%s asked", cmp.Or(w.Request.Sender, "It was"))
	printText(p, w.Request, whole)

	p.Heading("Steps")
	end, _ := slices.BinarySearchFunc(w.Steps, w.Reply.Seq, func(m events.Received, seq uint64) int { return cmp.Compare(m.Seq, seq) })
	steps := w.Steps[:end]
	if left := len(steps) - briefSteps; !whole && left > 0 {
		p.Line("  … %s", screen.Count(left, "earlier step"))
		steps = steps[left:]
	}
	for _, m := range steps {
		printStep(p, m, whole)
	}
	switch {
	case w.Cut:
		p.Line("  … and later steps, which are too many to show")
	case len(steps) == 0:
		p.Line("  None is recorded.")
	}

	if w.Reply.Inferred {
		p.Heading("It ended with this, which an adapter took for DONE")
	} else {
		p.Heading("It answered")
	}
	printText(p, w.Reply, whole)
	for _, a := range w.Reply.Artefacts {
		p.Line("  It cites the artefact %s.", a.Name)
	}
	if end < len(w.Steps) {
		p.Heading("Afterwards")
	}
	for _, m := range w.Steps[end:] {
		printStep(p, m, whole)
	}
}

func printText(p *screen.Printer, m events.Received, whole bool) {
	text := cmp.Or(m.Text(), "(no text)")
	if m.Redacted {
		text = views.Redacted
	}
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\t", "    "), "\n")
	for i, line := range lines {
		if !whole && i == briefLines {
			p.Line("  … and %s", screen.Count(len(lines)-i, "more line"))
			return
		}
		if !whole {
			line = shorten(line, 5*briefRunes)
		}
		p.Line("  %s", strings.TrimRight(line, "\r"))
	}
}

func printStep(p *screen.Printer, m events.Received, whole bool) {
	show := func(text string) string {
		if text = strings.Join(strings.Fields(text), " "); whole {
			return text
		}
		return shorten(text, briefRunes)
	}
	switch {
	case m.Redacted:
		p.Line("  %s", views.Redacted)
	case m.Word == events.WordEvent:
		p.Line("  %s added: %s", m.Sender, show(m.Text()))
	case m.Word != events.WordStatus:
		p.Line("  asked %s: %s", cmp.Or(m.Target, "anyone"), show(m.Text()))
	case m.Content != "":
		p.Line("  said: %s", show(m.Content))
	}
	if call := m.Tool; call != nil {
		outcome := "returned"
		if !call.OK {
			outcome = "FAILED"
		}
		p.Line("  called %s %s", call.Name, show(string(call.Arguments)))
		p.Line("    %s %s", outcome, show(string(call.Result)))
	}
}

func shorten(text string, runes int) string {
	if start := fmt.Sprintf("%.*s", runes, text); start != text {
		return start + "…"
	}
	return text
}
