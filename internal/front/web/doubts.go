package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// drawEvery gives the share that `keepword review` draws at random by default.
	drawEvery = 4
	// maxSkipped is how many DONEs the address remembers having skipped.
	maxSkipped = 300
)

// A queue is the DONEs that nobody has looked at, one at a time. Its address holds
// how many have been shown and which were skipped.
type queue struct {
	Ranking    part[api.Doubts]
	Skipped    int
	Barred     int // Those that are the visitor's own, or whose id has been used again.
	Head       *doubt.Doubt
	Drawn      bool
	Task       timeline
	Judges     bool   // The visitor may review.
	Next, Skip string // Where a verdict leads, and where a skip does.
	Again      string // The start.
}

func (v liveVisit) doubts() view {
	f := v.filter()
	f.Limit = listing.MaxLimit
	// The first ranking reads every run, which takes longer than a page may.
	ctx, cancel := context.WithTimeout(v.request.Context(), actionTime)
	defer cancel()
	v.ctx = ctx
	shown, skipped := numberIn(v.query, "shown"), strings.Fields(v.query.Get("skipped"))
	q := queue{Ranking: ask(v.visit, views.Attestor, v.Doubts, f), Skipped: len(skipped), Judges: v.role&speakers != 0, Again: v.with("shown", "", "skipped", "")}
	rows := q.Ranking.Value.Rows
	if q.Drawn = q.Judges && v.rules >= events.Rules2 && shown%drawEvery == 1 && len(q.Ranking.Value.Drawn) > 0; q.Drawn {
		rows = q.Ranking.Value.Drawn
	}
	for _, d := range rows {
		id := strconv.FormatUint(d.Commitment, 10)
		if slices.Contains(skipped, id) {
			continue
		}
		task := partOf(v.reviewable(d))
		if q.Ranking.Missing = task.Missing; task.Missing != "" {
			break
		}
		if task.Value == nil {
			q.Barred++
			continue
		}
		next := strconv.FormatUint(shown+1, 10)
		q.Head, q.Task, q.Next = &d, *task.Value, v.with("shown", next)
		q.Skip = v.with("shown", next, "skipped", strings.Join(append(skipped[max(len(skipped)-maxSkipped, 0):], id), " "))
		break
	}
	if unknown, ok := v.unknownIn(f, q.Ranking.Value.Ranked == 0); ok {
		return unknown
	}
	return view{
		template: "doubts", title: "Doubts", section: "/doubts", still: true, form: v.form(v.nameFields()...), data: q,
		about: "The DONEs that no check or review bears out, the most doubtful first",
	}
}

// reviewable returns a DONE's timeline, or nil if a REVIEW by the visitor would not count or would be about later work.
func (v liveVisit) reviewable(d doubt.Doubt) (*timeline, error) {
	if d.Agent == v.who.name() {
		return nil, nil
	}
	work, err := v.Work(v.ctx, d.Commitment)
	if err != nil || !work.Reviewable {
		return nil, err
	}
	all, err := v.timelines(v.ctx, d.Ref)
	if t, found := first(all, func(t timeline) bool { return t.Commitment.ID == d.Commitment }); found {
		return &t, nil
	}
	return nil, err
}

func (d *Dashboard) review(ctx context.Context, who Visitor, form url.Values) (string, error) {
	id := numberIn(form, "commitment")
	client := query.NewClient(d.bus)
	work, err := client.Work(ctx, id)
	if err != nil {
		return "", err
	}
	if !work.Reviewable {
		return "", api.NewProblem(http.StatusConflict, "its id has been used again meanwhile, and a review would be about the later work")
	}
	m := events.Message{
		Word: events.WordReview, Channel: form.Get("channel"), CorrelationID: form.Get("correlation_id"),
		Verdict: events.Opinion(form.Get("verdict")), Drawn: form.Has("drawn"), Content: typed(form, "text"),
	}
	earlier, err := listing.Collect(ctx, listing.Filter{Channel: m.Channel, CorrelationID: m.CorrelationID}, client.Attestations)
	if err != nil {
		return "", err
	}
	if a, found := first(earlier, func(a events.Attestation) bool { return a.Commitment == id && a.Reviewer == who.name() }); found {
		return "", api.NewProblem(http.StatusConflict, "you have already reviewed that DONE, as %s, so nothing more was sent", a.Verdict)
	}
	findings, err := d.say(ctx, who, id, m)
	return fmt.Sprintf("Sent your review of %s: %s.%s", m.CorrelationID, m.Verdict, findings), err
}
