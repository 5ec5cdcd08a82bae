package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/web"
)

// maxFormBytes leaves room for the longest answer, percent-encoded.
const maxFormBytes = 3 * events.MaxSize

// pages returns a dashboard's handlers with those that sign a visitor in and out, by pattern.
func (s *server) pages(d *web.Dashboard) map[string]web.Handler {
	pages := d.Pages()
	pages["GET /signin"] = func(w http.ResponseWriter, r *http.Request, who web.Visitor) error {
		if !r.URL.Query().Has("code") {
			return d.SignIn(w, r, who)
		}
		return s.followLink(w, r, who)
	}
	pages["POST /signin"] = func(w http.ResponseWriter, r *http.Request, _ web.Visitor) error {
		who, err := s.signIn(w, r)
		if err == nil {
			http.Redirect(w, r, d.Back(r, who.visitor()), http.StatusSeeOther)
		}
		return err
	}
	pages["POST /signout"] = func(w http.ResponseWriter, r *http.Request, _ web.Visitor) error { //nolint:unparam // It is a web.Handler.
		endSession(w, r)
		http.Redirect(w, r, "/signin", http.StatusSeeOther)
		return nil
	}
	return pages
}

// addPages routes the dashboard, which decides for itself what each visitor may see and do.
func (s *server) addPages(mux *http.ServeMux) {
	d := web.NewDashboard(s.Bus, web.Front{Closed: s.Closed, Amend: s.applyAmendment, Doubts: s.rank, Say: s.say, Archive: s.keeper.Status})
	for pattern, handle := range s.pages(d) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if err := s.checkOrigin(r); err != nil {
				writeProblem(w, err) // This is no visitor's doing.
				return
			}
			visitor := s.visitor(r).visitor()
			if err := withForm(handle)(w, r, visitor); err != nil {
				d.Refuse(w, r, visitor, problemOf(err))
			}
		})
	}
}

func withForm(handle web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request, who web.Visitor) error {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
			return err
		} else if err != nil {
			return api.NewProblem(http.StatusBadRequest, "the address or the form is not well formed: %v", err)
		}
		return handle(w, r, who)
	}
}

func (s *server) followLink(w http.ResponseWriter, r *http.Request, who web.Visitor) error {
	if s.Link.use(r.URL.Query().Get("code"), time.Now()) {
		s.startSession(w, r, principal{operator: true})
	} else if !who.Operator {
		return api.NewProblem(http.StatusUnauthorized, "that link has been used, or is over %.0f minutes old; sign in with a token", LinkTime.Minutes())
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) (principal, error) {
	who := s.holder(strings.TrimSpace(r.PostFormValue("token")))
	switch {
	case who.Role == events.RoleRelay:
		return who, api.NewProblem(http.StatusUnauthorized, "that token is a relay's, which has no pages")
	case who.Role == "" && !who.operator:
		return who, api.NewProblem(http.StatusUnauthorized, "that token is not in force: it is mistyped, or has been revoked or replaced")
	}
	s.startSession(w, r, who)
	return who, nil
}

func (p principal) visitor() web.Visitor {
	return web.Visitor{Grant: p.Grant, Operator: p.operator, Ended: p.ended}
}

// say stores a visitor's message as a POST of theirs would, and returns what came of it.
func (s *server) say(ctx context.Context, visitor web.Visitor, m events.Message) (receipt events.Receipt, _ error) {
	rules, err := s.Bus.Rules(ctx)
	if err != nil {
		return receipt, err
	}
	text, err := m.Encode()
	if err != nil {
		return receipt, api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	p := post{s, principal{Grant: visitor.Grant, operator: visitor.Operator}, rules, nats.Header{}, bill{}}
	if via := p.who.via(); via != "" {
		p.header.Set("ce-via", via)
	}
	msg, why, err := p.prepare(text)
	if why != nil {
		return receipt, badField(why.Field, "%s", why.Reason)
	}
	if err == nil {
		err = s.pay(p.bill)
	}
	var seq uint64
	if err == nil {
		seq, err = s.Bus.Publish(ctx, msg)
	}
	if err != nil {
		return receipt, err
	}
	request, _ := json.Marshal(events.ReceiptRequest{Seq: seq}) // It never fails.
	answer, err := s.Call(ctx, events.CallReceipt, bus.Caller{Name: m.Sender, Via: p.who.via()}, request)
	if err != nil {
		return receipt, api.NewProblem(http.StatusServiceUnavailable, "it is stored as message %d, but what came of it is not known yet: %v", seq, err)
	}
	return receipt, json.Unmarshal(answer, &receipt)
}
