package server

import (
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// mirrorNoteTime is all that the front's readiness waits for the persister,
// which need not be running.
const mirrorNoteTime = 250 * time.Millisecond

// persisterReady answers 200 while the persister runs and no condition holds.
func (s *server) persisterReady(w http.ResponseWriter, r *http.Request) error {
	health, err := query.MirrorHealth.Ask(r.Context(), s.Bus, views.None{})
	if err == nil {
		err = health.Err()
	}
	if err == nil {
		_, err = w.Write([]byte("ready\n"))
	}
	return err
}

// mirrorNote returns a line that names the mirror's conditions, if any hold.
func (s *server) mirrorNote(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, mirrorNoteTime)
	defer cancel()
	if health, _ := query.MirrorHealth.Ask(ctx, s.Bus, views.None{}); health.Err() != nil {
		return health.Err().Error() + "\n"
	}
	return ""
}

func (s *server) mirrorStatus(r *http.Request) (query.Mirror, error) {
	return query.MirrorStatus.Ask(r.Context(), s.Bus, views.None{})
}

func (s *server) startJob(w http.ResponseWriter, r *http.Request) error {
	var request api.JobRequest
	if err := readJSON(w, r, &request, maxRequestBytes); err != nil {
		return err
	}
	job, err := query.StartJob.Ask(r.Context(), s.Bus, request.Task)
	if err == nil {
		w.Header().Set("Location", api.Path("/v1/mirror/jobs", job.ID))
	}
	return writeJSON(w, http.StatusAccepted, job, err)
}

func (s *server) getJob(r *http.Request) (query.Job, error) {
	return s.Job(r.Context(), r.PathValue("id"))
}
