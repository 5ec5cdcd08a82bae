package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/text/screen"
)

// rerankEvery is after how many DONEs the queue is ranked again, with what has been learnt.
const rerankEvery = 10

func reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "review", Short: "Go through the DONEs that nobody has checked, and endorse or challenge each", Args: arguments(0, 0),
		Long: "Go through the DONEs that nobody has checked, the most doubtful first, and endorse, challenge or skip each with one key.\n" +
			"A share of them is drawn at random, which gives each agent an estimated rate of false DONEs.",
		Example: "  keepword review --agent ada\n  keepword review --agent ada --of support --random 0.5",
	}
	r := &reviewer{seen: map[uint64]bool{}}
	name := withAgent(cmd, `who reviews, by default "operator"`)
	cmd.Flags().StringVar(&r.filter.Agent, "of", "", "only this agent's DONEs")
	cmd.Flags().Float64Var(&r.share, "random", 0.25, "the share of the queue that is drawn at random, from 0 to 1")
	return withRemote(cmd, func(c api.Client, _ []string) error {
		r.Agent, r.p, r.in = api.Agent{Client: c, Name: cmp.Or(*name, "operator")}, screen.New(cmd.OutOrStdout()), cmd.InOrStdin()
		if !(r.share >= 0 && r.share <= 1) {
			return errors.New("--random must be from 0 to 1, such as 0.25")
		}
		rules, err := c.Rules(cmd.Context())
		if err == nil && rules < events.Rules2 && r.share > 0 {
			err = errors.New("rules 1 cannot record that a review was drawn at random: run `keepword upgrade`, or give --random 0")
		}
		if err = cmp.Or(checkFlag("agent", r.Name), err); err != nil {
			return err
		}
		if err := r.run(cmd.Context()); !errors.Is(err, io.EOF) {
			return err
		}
		return cmp.Or(r.sumUp(cmd.Context()), r.p.Err())
	})
}

// A reviewer is a person at a terminal.
type reviewer struct {
	api.Agent
	filter listing.Filter
	share  float64
	in     io.Reader
	p      *screen.Printer

	seen                        map[uint64]bool
	shown, drawn                int
	endorsed, challenged, skips int
	agents                      []string // Whose DONEs were reviewed.
}

// run ends with [io.EOF] when the queue is empty or the person stops.
func (r *reviewer) run(ctx context.Context) error {
	r.filter.Limit = listing.MaxLimit
	for {
		queue, err := r.Client.Doubts(ctx, r.filter)
		if err != nil {
			return err
		}
		if r.shown == 0 && queue.Ranked > 0 {
			r.p.Line("%s with no check or review. %.0f%% of those that you see are drawn at random.", screen.Count(queue.Ranked, "DONE"), 100*r.share)
			r.p.Line("%s", queue.Quality.Text)
		}
		for end := r.shown + rerankEvery; r.shown < end; {
			rows, draw := queue.Rows, float64(r.drawn)+0.5 <= r.share*float64(r.shown+1)
			if draw {
				rows = queue.Drawn
			}
			i := slices.IndexFunc(rows, func(d doubt.Doubt) bool { return !r.seen[d.Commitment] && d.Agent != r.Name })
			if i < 0 {
				r.p.Heading("Nothing is left for you to review.")
				printLeftOut(r.p, queue)
				return io.EOF
			}
			if err := r.review(ctx, rows[i], draw); err != nil {
				return err
			}
		}
	}
}

func (r *reviewer) review(ctx context.Context, d doubt.Doubt, draw bool) error {
	r.seen[d.Commitment] = true
	work, err := r.Client.Work(ctx, d.Commitment)
	if err != nil || !work.Reviewable { // Its id has been used again, and a REVIEW would be about the later work.
		return err
	}
	r.shown++
	r.p.Heading("%d. %s's DONE for %q in %s, at %s", r.shown, d.Agent, d.CorrelationID, d.Channel, report.When(d.Time))
	if draw { // Its doubt is not shown, which could sway the estimate.
		r.drawn++
		r.p.Line("It was drawn at random. Skipping those that are hard to judge would bias the estimate.")
	} else {
		r.p.Line("Its doubt is %.2f. %s", d.Doubt, strings.Join(d.Reasons, " "))
	}
	printWork(r.p, work, false)
	verdict, err := r.ask(work)
	if err != nil || verdict == "" {
		return err
	}

	if work, err = r.Client.Work(ctx, d.Commitment); err == nil && !work.Reviewable {
		r.p.Line("Not recorded, since %q has been done again meanwhile.", d.CorrelationID)
		return nil
	}
	var receipt events.Receipt
	if err == nil {
		receipt, err = r.Send(ctx, events.Message{ID: rand.Text(), Word: events.WordReview, Channel: d.Channel, CorrelationID: d.CorrelationID, Verdict: verdict, Drawn: draw})
	}
	switch invalid := slices.IndexFunc(receipt.Findings, func(f events.Finding) bool { return f.Kind == events.FindingInvalidReview }); {
	case err != nil:
		return err
	case receipt.Rejection != nil:
		return fmt.Errorf("the review was rejected: %s", receipt.Rejection.Reason)
	case invalid >= 0:
		r.p.Line("It does not count: %s", receipt.Findings[invalid].Text)
		return nil
	case verdict == events.Endorse:
		r.endorsed++
		r.p.Line("Endorsed.")
	default:
		r.challenged++
		r.p.Line("Challenged.")
	}
	r.agents = append(r.agents, d.Agent)
	return nil
}

// ask returns the person's verdict, or none for a skip.
func (r *reviewer) ask(work views.Work) (events.Opinion, error) {
	const keys = "Was it done? [e] endorse  [c] challenge  [s] skip  [w] show it whole  [q] quit"
	r.p.Heading(keys)
	for {
		switch key, err := screen.ReadKey(r.in); {
		case err != nil:
			return "", err
		case key == 'q':
			return "", io.EOF
		case key == 'e':
			return events.Endorse, nil
		case key == 'c':
			return events.Challenge, nil
		case key == 's':
			r.skips++
			return "", nil
		case key == 'w':
			printWork(r.p, work, true)
			r.p.Heading(keys)
		}
	}
}

func (r *reviewer) sumUp(ctx context.Context) error {
	r.p.Heading("You endorsed %d, challenged %d and skipped %d.", r.endorsed, r.challenged, r.skips)
	slices.Sort(r.agents)
	for _, agent := range slices.Compact(r.agents) {
		e, err := r.Client.Explain(ctx, trust.Question{Agent: agent})
		if err != nil {
			return err
		}
		if e.FalseRate != nil {
			r.p.Line("%s: %s.", agent, report.FalseRate(e.Score))
		}
	}
	return nil
}
