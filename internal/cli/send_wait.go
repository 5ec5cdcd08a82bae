package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/text/screen"
)

// A waiter waits for a request's outcome. Meanwhile it shows, on standard error, the
// request's progress and the questions that are put to the asker for its sake.
type waiter struct {
	cmd   *cobra.Command
	asker api.Agent
	about events.OutcomeRequest
	after string // Where in the asker's inbox the questions may start.

	printing sync.Mutex // It keeps the lines of one message together.
}

// skipPast moves past what the inbox has so far. Call it before the request is sent.
func (w *waiter) skipPast(ctx context.Context) error {
	page, err := w.asker.Inbox(ctx, events.InboxRequest{Paging: events.Paging{After: events.FromNow}})
	w.after = page.Next
	return err
}

func (w *waiter) wait(ctx context.Context) (*events.Resolution, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	open, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		if err := w.showQuestions(open); open.Err() == nil {
			w.print(fmt.Sprintf("Any questions for %s will not be shown here: %v", w.asker.Name, err), "", "")
		}
	})

	about := w.about
	about.Wait, about.Progress = events.Duration(events.MaxWait), true
	for {
		outcome, err := w.asker.Outcome(ctx, about)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("stopped waiting for %q; if it is still open, send cancel withdraws it", about.CorrelationID)
		}
		for _, status := range outcome.Progress {
			about.After = status.Seq
			w.showProgress(status)
		}
		outcome.Progress = nil
		if err != nil || outcome.Judgement.Final() && !outcome.Commitment.State.Live() {
			return &outcome, err
		}
	}
}

func (w *waiter) showProgress(status events.Received) {
	heading := saying(status)
	if call := status.Tool; call != nil {
		heading += ": called " + call.Name
		if !call.OK {
			heading += ", which failed"
		}
	}
	w.print(heading, status.Content, "")
}

// showQuestions returns only with an error.
func (w *waiter) showQuestions(ctx context.Context) error {
	outcome, err := w.asker.Outcome(ctx, w.about)
	if err != nil {
		return err
	}
	for paging := (events.Paging{After: w.after, Wait: events.Duration(events.MaxWait)}); ; {
		page, err := w.asker.Inbox(ctx, events.InboxRequest{Paging: paging})
		if err != nil {
			return err
		}
		paging.After = page.Next
		for _, item := range page.Items {
			question := w.questionIn(item)
			if question != nil && w.serves(ctx, *item.Commitment, outcome.Commitment.Request) {
				w.showQuestion(*question, *item.Commitment)
			}
		}
	}
}

// questionIn returns the QUERY that an item puts or hands to the asker, if that is still owed.
func (w *waiter) questionIn(item events.Item) *events.Received {
	c := item.Commitment
	switch {
	case c == nil || item.Message == nil || c.Kind != events.WordQuery || !c.State.Live() || c.Obligor != w.asker.Name:
		return nil
	case item.Message.Word == events.WordQuery:
		return item.Message
	}
	return item.Request
}

// serves reports whether c is for the sake of a request, through any number of subtasks.
// In doubt it says so, since a question that is not shown may expire.
func (w *waiter) serves(ctx context.Context, c events.Commitment, request uint64) bool {
	if c.Parent == 0 || c.Parent == request || c.Channel != w.about.Channel {
		return c.Parent == request
	}
	trace, err := api.Get[api.Trace](ctx, w.asker.Client, api.Path("/v1/trace", w.about.Channel, w.about.CorrelationID), nil)
	var mayHold func(commitment.Task) bool
	mayHold = func(t commitment.Task) bool {
		return t.Commitment.Request == c.Parent || t.Cut || slices.ContainsFunc(t.Subtasks, mayHold)
	}
	return err != nil || slices.ContainsFunc(trace.Tasks, func(t commitment.Task) bool { return t.Commitment.Request == request && mayHold(t) })
}

func (w *waiter) showQuestion(question events.Received, c events.Commitment) {
	answer := []string{"keepword", "send", "response", "ANSWER", "--agent", w.asker.Name, "--channel", c.Channel, "--re", c.CorrelationID}
	for _, name := range []string{"url", "data"} {
		if flag := w.cmd.Flag(name); flag.Changed {
			answer = append(answer, "--"+name, flag.Value.String())
		}
	}
	for i, word := range answer {
		answer[i] = shellWord(word)
	}
	by := ""
	if !c.Due.IsZero() {
		by = " by " + report.When(c.Due)
	}
	w.print(question.Sender+" asks:", question.Content, "Answer"+by+" with: "+strings.Join(answer, " "))
}

// print indents the content, so that no line of an agent's can pass for one of ours.
func (w *waiter) print(heading, content, footer string) {
	w.printing.Lock()
	defer w.printing.Unlock()
	note(w.cmd, "%s", heading)
	for line := range strings.Lines(content) {
		note(w.cmd, "  %s", strings.TrimRight(line, "\r\n"))
	}
	if footer != "" {
		note(w.cmd, "%s", footer)
	}
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes a text as one word for the shell, in characters that are safe to show.
func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case screen.Safe(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&escaped, `\x%02x`, b)
	}
	return "$'" + escaped.String() + "'"
}
