package views

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
)

// How much of a text is shown.
const (
	StepBytes     = 300
	activityBytes = 2000
	detailBytes   = 300
	// MaxDetailed bounds the findings of one page that come with their detail.
	MaxDetailed = 100
)

// These stand for a text that is not to be had.
const (
	Redacted   = "[redacted]"
	Unreadable = "[in an archive that cannot be read now]"
)

// Texts are kept once, in MESSAGES, and read for whoever asks.
type Texts interface {
	// Message returns an accepted message, or one that says that it was redacted. One that
	// says that it is unreadable comes with the archive's error, and a list may go on without it.
	Message(ctx context.Context, seq uint64) (events.Received, error)
	// Output returns what a check said, or [Redacted] or [Unreadable].
	Output(ctx context.Context, seq uint64) (string, error)
}

// Excerpt returns the start of a message's text.
func Excerpt(m events.Received, bytes int) string {
	text := m.Content
	switch {
	case m.Redacted:
		return Redacted
	case m.Unreadable:
		return Unreadable
	case m.Word == events.WordReview:
		text = strings.TrimSuffix(string(m.Verdict)+": "+text, ": ")
	case m.Tool != nil && m.Tool.OK:
		text = strings.TrimSuffix("called "+m.Tool.Name+": "+cmp.Or(text, string(m.Tool.Arguments)), ": ")
	case m.Tool != nil:
		text = strings.TrimSuffix("called "+m.Tool.Name+", which failed: "+cmp.Or(text, string(m.Tool.Result)), ": ")
	}
	return Shorten(text, bytes)
}

// Shorten returns a text, or if it has more bytes than that, its start and an ellipsis.
func Shorten(text string, bytes int) string {
	if len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return text
}

// Activity returns a page of what an agent has said.
func (r Reader) Activity(ctx context.Context, f listing.Filter) (listing.Page[commitment.Said], error) {
	page, err := activity.Ask(ctx, r, f)
	for i := range page.Rows {
		said := &page.Rows[i]
		m, err := r.Texts.Message(ctx, said.Seq)
		if err != nil && !m.Unreadable {
			return page, err
		}
		said.Word, said.Channel, said.CorrelationID = m.Word, m.Channel, m.CorrelationID
		said.Target, said.Inferred, said.Content = m.Target, m.Inferred, Excerpt(m, activityBytes)
	}
	return page, err
}

// Ruling returns what the attestor holds about a commitment that has closed, with
// what each check expected or said. The tracker must have caught up with it.
func (r Reader) Ruling(ctx context.Context, q judge.RulingQuery) (judge.Ruling, error) {
	c := q.Commitment
	ruled, err := ruling.AskAlone(ctx, r, q)
	if err != nil || len(ruled.Checks) == 0 || r.Texts == nil {
		return ruled, err
	}
	request, err := r.Texts.Message(ctx, c.Request)
	if request.Unreadable {
		err = nil
	}
	expected := map[string]string{}
	for _, x := range judge.Expectations(request.Expect) {
		expected[x.Name] = Shorten(x.Value, detailBytes)
	}
	ruled.Checks = slices.Clone(ruled.Checks)
	for i := range ruled.Checks {
		switch check := &ruled.Checks[i]; {
		case err != nil:
		case check.Output != 0:
			check.Detail, err = r.Texts.Output(ctx, check.Output)
		case !check.Remote && (request.Redacted || request.Unreadable):
			check.Detail = Excerpt(request, detailBytes)
		case !check.Remote:
			check.Detail = expected[check.Name]
		}
	}
	for i, f := range ruled.Findings {
		if restsOnChecks(f) {
			ruled.Findings[i].Detail = detailOf(ruled.Checks)
		}
	}
	return ruled, err
}

func restsOnChecks(f events.Finding) bool {
	return f.Kind == events.FindingFalseDone || f.Kind == events.FindingUnverified
}

// detailOf says what a finding's own text may not: the text that a DONE lacked,
// and the end of what each check that it did not pass said.
func detailOf(checks []events.CheckResult) string {
	var sentences []string
	for _, check := range checks {
		switch said := check.Detail; {
		case check.Outcome == events.Passed || said == "":
		case check.Remote:
			if len(said) > detailBytes {
				said = "…" + strings.ToValidUTF8(said[len(said)-detailBytes:], "")
			}
			sentences = append(sentences, fmt.Sprintf("The check %q said (#%d): %s", check.Name, check.Output, strings.Join(strings.Fields(said), " ")))
		case check.Name == judge.ExpectContains && (said == Redacted || said == Unreadable):
			sentences = append(sentences, fmt.Sprintf("The text that it expects is %s.", said))
		case check.Name == judge.ExpectContains:
			sentences = append(sentences, fmt.Sprintf("The text that it expects is %q.", said))
		}
	}
	return strings.Join(sentences, " ")
}

func (r Reader) addDetails(ctx context.Context, findings []events.Finding) error {
	var places []int
	var ids []uint64
	for i, f := range findings {
		if restsOnChecks(f) && len(ids) < MaxDetailed {
			places, ids = append(places, i), append(ids, f.Commitment)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	closed, err := ByID.AskAlone(ctx, r, ids)
	for i, c := range closed {
		ruled, err := r.Ruling(ctx, judge.RulingQuery{Commitment: c})
		if err != nil {
			return err
		}
		findings[places[i]].Detail = detailOf(ruled.Checks)
	}
	return err
}
