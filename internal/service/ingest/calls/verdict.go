package calls

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

// judgementTime is how long an outcome or a receipt waits for the attestor, beside any remote check.
const judgementTime = 10 * time.Second

// checksFor returns the remote checks that a DONE of c's obligor would now be put to.
func checksFor(tx *state.Tx, c events.Commitment) map[string]events.RemoteCheck {
	return judge.ChecksFor(terms.Settings(tx, 0), c)
}

// The grounds of a DONE's verdict are its remote checks or, if it has no check, its subtasks'.
type grounds struct {
	hasRemoteChecks bool
	subtasks        []commitment.Support
	longest         time.Duration // How long the slowest of all those checks may take.
}

func groundsOf(tx *state.Tx, c events.Commitment) (g grounds) {
	if c.State != events.StateFulfilled || len(terms.Settings(tx, 0).Checks) == 0 {
		return g
	}
	g.hasRemoteChecks = len(checksFor(tx, c)) > 0
	g.subtasks = commitment.RestsOn(tx, c, func(c events.Commitment) bool {
		checks := checksFor(tx, c)
		for _, check := range checks {
			g.longest = max(g.longest, time.Duration(check.Timeout))
		}
		return c.Verifiable || len(checks) > 0
	})
	return g
}

// addVerdict asks the attestor about a fulfilled request, once it has had the tracker's facts through a sequence.
func (s *server) addVerdict(ctx context.Context, o *events.Resolution, g grounds, through uint64, patience time.Duration) {
	patience = cmp.Or(patience, g.longest+judgementTime)
	limit := min(max(time.Until(o.Commitment.Ended.Add(patience)), 2*laterStageTime), judgementTime)
	if o.Commitment.Kind == events.WordQuery {
		limit = laterStageTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ruling, err := s.services.Ruling(ctx, judge.RulingQuery{Commitment: o.Commitment, Through: through})
	o.Findings, o.Attestation, o.Checks = ruling.Findings, ruling.Attestation, ruling.Checks
	if err == nil {
		o.Judgement, o.Why = ruling.Judgement(g.hasRemoteChecks)
	}
	if o.Judgement == events.JudgementKept && len(g.subtasks) > 0 {
		err = s.addSubtasks(ctx, o, g.subtasks)
	}
	o.Unjudged = err != nil || o.Judgement == events.JudgementPending
	switch {
	case o.Commitment.Kind == events.WordQuery:
		o.Judgement, o.Why = events.JudgementKept, "" // The answer is in the wrong word, but it has no verdict to wait for.
	case err == nil:
	case o.Reply.Word == events.WordResponse:
		o.Judgement, o.Why = events.JudgementBroken, "It was answered with RESPONSE, which does not say whether it was done."
	default:
		o.Judgement, o.Why = events.JudgementPending, "The attestor does not answer; see `keepword status`."
	}
	if o.Judgement == events.JudgementPending && time.Since(o.Commitment.Ended) >= patience {
		o.Judgement, o.Why = events.JudgementOverdue, fmt.Sprintf("It was not judged in time (%s). %s", events.Duration(patience), o.Why)
	}
}

var troubles = map[events.Judgement]string{
	events.JudgementBroken:     "Its DONE rests on the subtask %q, whose own DONE has since proved false.",
	events.JudgementPending:    "Its DONE rests on the subtask %q, which waits for a check.",
	events.JudgementUnverified: "Its DONE rests on the subtask %q, which is unverified.",
}

// addSubtasks keeps a request from being kept over a subtask that is not. No attestation changes.
func (s *server) addSubtasks(ctx context.Context, o *events.Resolution, subtasks []commitment.Support) error {
	worst, err := views.WorstSubtask.AskAlone(ctx, s.services.Reader, subtasks)
	if err != nil || worst.Judgement == "" {
		return err
	}
	subtask, err := s.commitment(worst.Commitment)
	if err == nil {
		o.Judgement, o.Why = worst.Judgement, fmt.Sprintf(troubles[worst.Judgement], subtask.CorrelationID)
	}
	return err
}
