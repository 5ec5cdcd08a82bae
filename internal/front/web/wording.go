package web

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// wording is how the templates spell values.
var wording = template.FuncMap{
	"text":        text,
	"lines":       lines,
	"number":      number,
	"count":       count,
	"title":       titleOfKind,
	"when":        report.When,
	"usage":       report.Usage,
	"asked":       report.Asked,
	"took":        func(c events.Commitment) string { return roughly(c.Ended.Sub(report.Asked(c))) },
	"stamp":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"percent":     percent,
	"less":        func(a, b float64) float64 { return a - b },
	"minus":       func(a, b int) int { return a - b },
	"grounds":     report.Grounds,
	"heldAgainst": report.HeldAgainst,
	"unheard":     report.Unheard,
	"causes":      causes,
	"hasEvidence": hasEvidence,
	"isFinding":   isFinding,
	"amendment":   amendmentOf,
	"tabs":        func() []tab { return tabs },
	"findingTone": findingTone,
	"scoreTone":   scoreTone,
}

// lines is [text] that keeps line breaks and indents.
func lines(s string) string {
	all := strings.Split(strings.ReplaceAll(s, "\t", "    "), "\n")
	for i, line := range all {
		all[i] = screen.Safe(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(all, "\n")
}

// sentence makes one of an error's text.
func sentence(s string) string {
	if s != "" && 'a' <= s[0] && s[0] <= 'z' {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// text returns an agent's words on one line, with nothing that could reorder
// or hide those around them. The templates escape the markup.
func text(s string) string { return screen.Safe(strings.Join(strings.Fields(s), " ")) }

// number writes a whole number with its thousands apart.
func number(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n any, noun string) string {
	if number(n) == "1" {
		return "1 " + noun
	}
	return number(n) + strings.TrimPrefix(screen.Count(2, noun), "2")
}

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) + "%" }

// roughly writes a span in the largest unit of which it has a couple.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

// A tone is the colour of a state, as the style sheet names it.
type tone string

const (
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
	busy  tone = "busy"
	plain tone = "plain"
)

// scoreTone is good only where the whole range is above the score that everyone starts with.
func scoreTone(s trust.Score) tone {
	switch {
	case s.Lower() < 0.4:
		return bad
	case s.Lower() > 0.6 && s.Low > 0.5:
		return good
	}
	return plain
}
