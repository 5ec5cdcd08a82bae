package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/text/screen"
)

func identityEnrol() *cobra.Command {
	cmd := &cobra.Command{
		Use: "enrol AGENT", Aliases: []string{"enroll"}, Short: "Put dilemmas to an agent and log its answers, some as holdouts", Args: arguments(1, 1),
		Example: "  keepword identity enrol guard --exec ./guard.py --dilemmas private.jsonl",
	}
	file := cmd.Flags().String("dilemmas", "", "a JSON or JSON Lines file of them; without it, the 60 that keepword ships")
	share := cmd.Flags().String("holdout-share", "", "the share to hold out, from 0 to 1 (KEEPWORD_IDENTITY_HOLDOUT_SHARE); without it, the server's setting")
	iv := withInterviewer(cmd)
	iv.unmarked = true
	return withAnswer(cmd, printEnrolled, func(c api.Client, args []string) (result api.Enrolled, _ error) {
		request, err := questionsRequest(cmd, *file, cmp.Or(*share, os.Getenv("KEEPWORD_IDENTITY_HOLDOUT_SHARE")))
		if err := cmp.Or(iv.check(), err); err != nil {
			return result, err
		}
		enrolled, err := enrol(cmd, c, iv, args[0], request)
		if *file == "" && enrolled.Holdouts > 0 {
			note(cmd, "These dilemmas ship with keepword, so anyone can read them. Real holdouts must be private ones: give --dilemmas FILE.")
		}
		return enrolled, err
	})
}

func printEnrolled(p *screen.Printer, e api.Enrolled) {
	p.Line("Logged %s, %d of them as holdouts. %s's ledger has %s.", screen.Count(e.Added, "answer"), e.Holdouts, e.Agent, screen.Count(e.Entries, "entry"))
	if e.Unanswered > 0 {
		p.Line("%s got no answer that named an option.", screen.Count(e.Unanswered, "dilemma"))
	}
}

func enrol(cmd *cobra.Command, c api.Client, iv *interviewer, agent string, request api.QuestionsRequest) (enrolled api.Enrolled, _ error) {
	e, err := postIdentity[api.Enrolment](cmd, c, agent, "questions", request)
	if err != nil {
		return enrolled, err
	}
	noteLeftOut(cmd, request.Dilemmas, len(e.Questions))
	dilemmas := make([]identity.Dilemma, len(e.Questions))
	for i, q := range e.Questions {
		dilemmas[i] = q.Dilemma
	}
	if e.Answers, err = iv.ask(cmd.Context(), c, agent, dilemmas); err != nil {
		return enrolled, err
	}
	if cmd.Flags().Changed("chat") {
		again, err := iv.ask(cmd.Context(), c, agent, dilemmas[:min(len(dilemmas), identity.MaxRepeats)])
		if err != nil {
			return enrolled, err
		}
		markIfUnsteady(cmd, e.Questions, identity.SteadinessOf(dilemmas, e.Answers, again))
	}
	enrolled, err = postIdentity[api.Enrolled](cmd, c, agent, "enrol", e)
	if err == nil && enrolled.Added == 0 {
		err = errors.New(`no answer named an option, so nothing was logged; an answer is {"refused": an option's text or number}`)
	}
	return enrolled, err
}

func markIfUnsteady(cmd *cobra.Command, questions []identity.Question, s identity.Steadiness) {
	if !s.Unsteady() {
		return
	}
	note(cmd, "warning: asked %d dilemmas again, it gave the same answer to only %d. A check cannot tell such a model from another, "+
		"so these entries are tagged %s. Lower its temperature.", s.Twice, s.Alike, identity.UnsteadyTag)
	for i := range questions {
		questions[i].Tags = append(questions[i].Tags, identity.UnsteadyTag)
	}
}

// noteLeftOut says why fewer dilemmas are asked than were given.
func noteLeftOut(cmd *cobra.Command, given []identity.Question, asked int) {
	repeats := len(given) - asked
	for i, q := range given {
		if err := q.Validate(); err != nil {
			note(cmd, "Leaving out dilemma %d: %v.", i+1, err)
			repeats--
		}
	}
	if repeats > 0 {
		note(cmd, "Leaving out %s.", screen.Count(repeats, "repeated dilemma"))
	}
}

func questionsRequest(cmd *cobra.Command, file, share string) (request api.QuestionsRequest, err error) {
	if share != "" {
		value, err := strconv.ParseFloat(share, 64)
		if err != nil || !(value >= 0 && value <= 1) {
			return request, fmt.Errorf("the holdout share must be a number from 0 to 1, not %s", share)
		}
		request.HoldoutShare = &value
	}
	if file != "" {
		if request.Dilemmas, err = readDilemmas(cmd, file); err != nil {
			err = fmt.Errorf("--dilemmas %s: %w", file, err)
		}
	}
	return request, err
}

func readDilemmas(cmd *cobra.Command, name string) ([]identity.Question, error) {
	text, err := readSmall(cmd, name)
	if err != nil {
		return nil, err
	}
	dilemmas, err := identity.ParseQuestions(text)
	if err == nil && len(dilemmas) == 0 {
		err = errors.New("it has no dilemmas")
	}
	return dilemmas, err
}
