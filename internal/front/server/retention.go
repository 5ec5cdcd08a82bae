package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/service/retention"
)

// atLength lets a handler take any time. It stops if the client leaves or the front closes.
func (s *server) atLength(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}) // They fail only if the client has left.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.serving, cancel)()
		return handle(w, r.WithContext(ctx))
	}
}

// checkBefore refuses a time that is yet to come, unless clocks that differ could explain it.
func checkBefore(t time.Time) error {
	switch {
	case t.IsZero():
		return badField("before", "is required")
	case time.Until(t) > time.Minute:
		return badField("before", "%s is yet to come; 0s is now", t.Format(time.RFC3339))
	}
	return nil
}

func (s *server) archive(r *http.Request, request retention.ArchiveRequest) (retention.Archived, error) {
	if err := checkBefore(request.Before); err != nil {
		return retention.Archived{}, err
	}
	return s.keeper.Archive(r.Context(), request)
}

func (s *server) forget(r *http.Request, request retention.ForgetRequest) (retention.Forgotten, error) {
	err := checkBefore(request.Before)
	if !request.DryRun {
		err = cmp.Or(err, checkAct(request.By, request.Reason))
	}
	if err != nil {
		return retention.Forgotten{}, err
	}
	request.By = cmp.Or(request.By, operatorName)
	return s.keeper.Forget(r.Context(), request)
}

func (s *server) hold(r *http.Request, hold events.Hold) (retention.Status, error) {
	if err := checkAct(hold.By, hold.Reason); err != nil {
		return retention.Status{}, err
	}
	hold.By = cmp.Or(hold.By, operatorName)
	return s.keeper.SetHold(r.Context(), hold)
}
