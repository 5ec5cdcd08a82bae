package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

func checksCommand() *cobra.Command {
	return group("checks", "Work on the checks in the settings", checksTry())
}

// A trial is what came of putting a past DONE to a check.
type trial struct {
	Check    string         `json:"check"`
	Question check.Question `json:"question"`
	check.Answer
	// Chosen says that the check's patterns fit this DONE.
	Chosen bool `json:"chosen"`
}

func checksTry() *cobra.Command {
	cmd := &cobra.Command{
		Use: "try NAME CHANNEL ID", Short: "Run one check against a past DONE, and record nothing", Args: arguments(3, 3),
		Long: "Run one check against a past DONE, from this machine, and record nothing. It reads the settings file afresh.\n\n" +
			"Exit status 1: the check failed. 2: it gave no answer.",
		Example: "  keepword checks try deploy shop job-1 --settings settings.toml",
	}
	var source settings.Loader
	source.FileFlag(cmd.Flags())
	server := cmd.Flags().String("nats", cmp.Or(os.Getenv("KEEPWORD_NATS"), nats.DefaultURL), "where NATS is, for a check on a subject (KEEPWORD_NATS)")
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, args []string) error {
		s, err := source.Load(daemon.Folder(cmd.Flag("data").Value.String()).Path(settings.File))
		if err != nil {
			return err
		}
		t := trial{Check: args[0]}
		recorded, ok := s.Rules.Checks[t.Check]
		if !ok {
			return fmt.Errorf("the settings have no check %q, but have %q; --settings names their file", t.Check, slices.Sorted(maps.Keys(s.Checks)))
		}
		target, err := s.Checks[t.Check].Open()
		if err != nil {
			return fmt.Errorf("checks.%s.%w", t.Check, err)
		}
		if t.Question, err = api.Get[check.Question](cmd.Context(), c, api.Path("/v1/questions", args[1:]...), nil); err != nil {
			return err
		}
		if target == nil {
			conn, err := nats.Connect(*server, nats.Token(c.Token))
			if err != nil {
				return fmt.Errorf("--nats: %w", err)
			}
			defer conn.Close()
			target = check.Subject{Conn: conn, Name: recorded.Subject}
		}
		q := t.Question
		_, t.Chosen = judge.ChecksFor(s.Rules, events.Commitment{Ref: q.Ref, Obligor: q.Agent, Capability: q.Capability})[t.Check]
		if t.Answer, err = check.Ask(cmd.Context(), target, q, recorded.Timeout); err != nil {
			return err
		}
		err = show(out, t, against(t.Outcome == events.Failed), printTrial)
		if t.Outcome == events.Unanswered {
			err = fmt.Errorf("the check %q %s", t.Check, t.Why)
		}
		return err
	})
}

func printTrial(p *screen.Printer, t trial) {
	result := map[events.CheckOutcome]string{
		events.Passed: "passes", events.Failed: "fails, so that DONE would be false", events.Unanswered: "gives no answer, so that DONE would be unverified",
	}
	p.Line("On %s's DONE for %q, the check %q %s.", t.Question.Agent, t.Question.CorrelationID, t.Check, result[t.Outcome])
	for line := range strings.Lines(t.Output) {
		p.Line("  %s", strings.TrimRight(line, "\r\n"))
	}
	if !t.Chosen {
		p.Line("It would not be asked about that DONE, whose capability is %q, agent %q and channel %q.", t.Question.Capability, t.Question.Agent, t.Question.Channel)
	}
}
