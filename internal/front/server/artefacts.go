package server

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *server) putArtefact(r *http.Request) (answer events.StoredArtefact, _ error) {
	if r.ContentLength > artefact.MaxSize {
		return answer, artefactProblem(artefact.ErrTooLarge)
	}
	if err := s.Bus.CheckRoom(uint64(max(r.ContentLength, 0))); err != nil {
		return answer, err
	}
	stored, err := s.artefacts.Put(r.Context(), r.PathValue("name"), r.Body)
	return stored, artefactProblem(err)
}

func (s *server) getArtefact(w http.ResponseWriter, r *http.Request) error {
	stored, body, err := s.artefacts.Open(r.Context(), r.PathValue("name"))
	if err != nil {
		return artefactProblem(err)
	}
	defer body.Close()
	// A body is anyone's bytes, so a browser must never take it for a page of ours.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Length", strconv.FormatUint(stored.Size, 10))
	w.Header().Set("ETag", strconv.Quote(stored.SHA256))
	if _, err := io.Copy(w, body); err != nil {
		panic(http.ErrAbortHandler) // It is too late for a status, so break the connection.
	}
	return nil
}

func artefactProblem(err error) error {
	for cause, status := range map[error]int{
		artefact.ErrName: http.StatusBadRequest, artefact.ErrNotFound: http.StatusNotFound, artefact.ErrForgotten: http.StatusGone,
		artefact.ErrTaken: http.StatusConflict, artefact.ErrTooLarge: http.StatusRequestEntityTooLarge,
	} {
		if errors.Is(err, cause) {
			return api.NewProblem(status, "%v", err)
		}
	}
	return err
}
