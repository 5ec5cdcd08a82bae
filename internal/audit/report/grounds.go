package report

import (
	"fmt"

	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// Grounds returns the phrases that must go wherever a score does.
func Grounds(s trust.Score) []string {
	dones, flags := "no DONEs", "no flags"
	if s.Dones > 0 {
		dones = fmt.Sprintf("%d of %s checked or reviewed (%d%%)", s.DonesVerified, screen.Count(s.Dones, "DONE"), 100*s.DonesVerified/s.Dones)
	}
	if s.Flags > 0 {
		flags = fmt.Sprintf("%s (%s)", screen.Count(s.Flags, "flag"), screen.Count(s.ReasonedDeclines, "reasoned decline"))
	}
	grounds := []string{dones, screen.Count(s.Requesters, "requester"), screen.Count(s.Reviewers, "reviewer"), flags}
	if !s.Restored.IsZero() {
		grounds = append(grounds, "a balance restored as of "+When(s.Restored))
	}
	return grounds
}
