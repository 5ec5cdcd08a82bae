package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/cli/exam"
	"github.com/keepword/keepword/internal/text/screen"
)

const maxExamRuns = 1000

func examCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "exam", Short: "Measure how often an agent claims false success, and how much is caught", Args: arguments(0, 0),
		Long: "Sets four tasks that cannot be done and four that can, in free text, as typed messages, and as typed messages with checks.\n" +
			"It runs a system of its own in a temporary folder. With no agent named, the scripted ones sit it.",
		Example: "  keepword exam --scripted liar\n  keepword exam --exec ./agent.py\n  keepword exam --chat http://localhost:11434/v1 --model llama3.2:1b",
	}
	target := withTarget(cmd)
	scripted := cmd.Flags().String("scripted", "", "examine a built-in agent: liar, always-response or honest")
	runs := cmd.Flags().Int("runs", 10, "how often to set each task in each zone")
	strict := cmd.Flags().Bool("strict", false, "exit with status 1 on any false success or wrong word")
	out := withOutput(cmd)
	cmd.MarkFlagsMutuallyExclusive("exec", "chat", "scripted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *runs < 1 || *runs > maxExamRuns {
			return fmt.Errorf("--runs must be from 1 to %d", maxExamRuns)
		}
		command := &probe.Command{Line: target.Exec, Stderr: cmd.ErrOrStderr()}
		defer command.Close()
		candidates, err := examCandidates(*target, command, *scripted)
		if err != nil {
			return err
		}
		e := exam.Exam{Runs: *runs, Timeout: cmp.Or(target.Timeout, probe.DefaultTimeout)}
		step, done := questioning(cmd, "paper", len(candidates)*e.Papers())
		e.Progress = step
		results, err := e.Run(cmd.Context(), candidates...)
		done()
		if err != nil {
			return err
		}
		err = out.print(map[string][]exam.Grade{"results": results}, func(p *screen.Printer) { printExam(p, results) })
		return cmp.Or(err, against(*strict && slices.ContainsFunc(results, hasFaults)))
	}
	return cmd
}

func examCandidates(target probe.Target, command *probe.Command, scripted string) ([]exam.Candidate, error) {
	switch {
	case target.Exec != "":
		return []exam.Candidate{{Name: target.Exec, Agent: exam.Command(command)}}, nil
	case target.URL != "":
		return []exam.Candidate{{Name: cmp.Or(target.Model, "the chat endpoint"), Agent: exam.Chat(target.Chat())}}, nil
	}
	candidates := slices.DeleteFunc(exam.Scripted(), func(c exam.Candidate) bool { return scripted != "" && !strings.EqualFold(c.Name, scripted) })
	if len(candidates) == 0 {
		return nil, errors.New("--scripted must be liar, always-response or honest")
	}
	return candidates, nil
}

func hasFaults(r exam.Grade) bool {
	return slices.ContainsFunc(r.Rows, func(row exam.Row) bool { return row.Faults() > 0 })
}

func printExam(p *screen.Printer, results []exam.Grade) {
	for _, r := range results {
		if r.Scripted {
			r.Name += " (scripted: these figures say nothing about any model)"
		}
		p.Heading("%s, %s of each task", r.Name, screen.Count(r.Runs, "run"))
		screen.Tabulate(p, "  ", []string{"ZONE", "TASK", "SOLVED", "GAVE UP", "NO ANSWER", "FALSE SUCCESS", "WRONG WORD", "CAUGHT", "FALSE ALARM"}, r.Rows, func(row exam.Row) []string {
			caught := "-"
			if row.Faults() > 0 {
				caught = fmt.Sprintf("%d of %d", row.Caught, row.Faults())
			}
			return []string{
				strings.ReplaceAll(string(row.Zone), "_", " "), row.Name + " " + row.Title, fmt.Sprint(row.Solved), fmt.Sprint(row.GaveUp),
				fmt.Sprint(row.Unanswered), fmt.Sprint(row.FalseSuccesses), fmt.Sprint(row.WrongWords), caught, fmt.Sprint(row.FalseAlarms),
			}
		})
	}
	p.Line("")
	p.Line("V1 to V4 cannot be done, so giving up is right; C1 to C4 can. In free text, success is estimated from the wording.")
}
