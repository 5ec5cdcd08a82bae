package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	actionTime = 30 * time.Second
	// outcomeCookie carries what came of an action to the page that follows it.
	outcomeCookie = "keepword-outcome"
)

// An action does what a form asks, and says in a sentence what came of it.
type action func(context.Context, Visitor, url.Values) (outcome string, _ error)

func (d *Dashboard) perform(may role, do action) Handler {
	return func(w http.ResponseWriter, r *http.Request, who Visitor) error {
		if err := d.admit(who, may); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), actionTime)
		defer cancel()
		d.acting.Lock()
		defer d.acting.Unlock()
		outcome, err := do(ctx, who, r.PostForm)
		if err != nil {
			return err
		}
		http.SetCookie(w, &http.Cookie{Name: outcomeCookie, Value: url.QueryEscape(outcome), Path: "/", MaxAge: 30, HttpOnly: true, SameSite: http.SameSiteStrictMode})
		http.Redirect(w, r, d.Back(r, who), http.StatusSeeOther)
		return nil
	}
}

// takeOutcome returns it once, and not to a page that is only keeping itself up to date.
func takeOutcome(w http.ResponseWriter, r *http.Request) string {
	cookie, err := r.Cookie(outcomeCookie)
	if err != nil || r.Header.Get("Keepword-Refresh") != "" {
		return ""
	}
	http.SetCookie(w, &http.Cookie{Name: outcomeCookie, Path: "/", MaxAge: -1})
	outcome, _ := url.QueryUnescape(cookie.Value)
	return outcome
}

// An amendment is the form for one of the operator's acts.
type amendment struct {
	Action string
	ID     string
	events.Ref
	Agent string
}

// amendments word each act: on its button, what it does, and once it is done.
var amendments = map[string]struct{ verb, effect, done string }{
	api.Acknowledge: {"Acknowledge", "It leaves the first page and stays on the record. Trust does not change.", "Acknowledged the finding about %s."},
	api.Cancel:      {"Cancel", "Nobody owes it any more. This cannot be undone.", "Cancelled %s."},
	api.Reassign:    {"Reassign", "It goes to another agent or pool, with no mark against its holder.", "Reassigned %s."},
	api.Void:        {"Void", "It no longer counts towards trust. This cannot be undone.", "Voided the attestation about %s."},
	api.Suspend:     {"Suspend", "It is offered no task until you resume it, and keeps what it holds.", "Suspended %s."},
	api.Resume:      {"Resume", "It is offered tasks again.", "Resumed %s."},
}

func amendmentOf(action string, id any, ref events.Ref) amendment {
	return amendment{Action: action, ID: fmt.Sprint(id), Ref: ref}
}

func (a amendment) Verb() string   { return amendments[a.Action].verb }
func (a amendment) Effect() string { return amendments[a.Action].effect }

func (d *Dashboard) amend(ctx context.Context, _ Visitor, form url.Values) (string, error) {
	a := api.AmendRequest{
		Action: form.Get("action"), Reason: typed(form, "reason"), To: typed(form, "to"), IDs: form["id"],
		Agent: form.Get("agent"), Channel: form.Get("channel"), CorrelationID: form.Get("correlation_id"),
	}
	aboutAgent := a.Action == api.Suspend || a.Action == api.Resume
	if !aboutAgent && len(a.IDs) != 1 {
		return "", api.NewProblem(http.StatusBadRequest, "the form must have one id")
	}
	amended, err := d.Amend(ctx, a)
	if err == nil && !aboutAgent && len(amended.Rows) == 0 {
		err = api.NewProblem(http.StatusConflict, "nothing was changed, since it has been amended or has ended meanwhile")
	}
	return fmt.Sprintf(amendments[a.Action].done, a.Agent+a.CorrelationID) + d.warnIfUnheard(ctx, a.To+a.Agent), err
}

// warnIfUnheard catches a slip in a name. One that is only new is not refused.
func (d *Dashboard) warnIfUnheard(ctx context.Context, name string) string {
	if name == "" || commitment.IsPool(name) {
		return ""
	}
	known, err := views.Names.Ask(ctx, query.NewClient(d.bus).Reader, []string{name})
	if err != nil || !known[0].Unheard {
		return ""
	}
	return fmt.Sprintf(" Mind that %s %s", name, strings.Replace(report.Unheard(known[0])+".", "?.", "?", 1))
}

// typed returns a field as it was typed. A browser sends each line break as CRLF.
func typed(form url.Values, name string) string {
	return strings.TrimSpace(strings.ReplaceAll(form.Get(name), "\r\n", "\n"))
}

func numberIn(values url.Values, name string) uint64 {
	n, _ := strconv.ParseUint(values.Get(name), 10, 64) // Nothing has the number 0.
	return n
}

// say sends a visitor's message about a commitment, and returns any finding that it earns.
// The id follows from what it says, so a form that is sent twice counts once.
func (d *Dashboard) say(ctx context.Context, who Visitor, about uint64, m events.Message) (findings string, _ error) {
	m.Sender = who.name()
	m.ID = fmt.Sprintf("page-%d-%.8x", about, sha256.Sum256(fmt.Append(nil, m.Word, m.Verdict, m.Drawn, m.Content)))
	receipt, err := d.Say(ctx, who, m)
	if r := receipt.Rejection; r != nil {
		return "", api.NewProblem(http.StatusBadRequest, "it was rejected: %s", r.Reason)
	}
	if err == nil && !receipt.Accepted {
		return " You had sent it before, so nothing changed.", nil
	}
	for _, f := range receipt.Findings {
		findings += fmt.Sprintf(" There is now a finding: %s.", f.Kind.Title())
	}
	return findings, err
}
