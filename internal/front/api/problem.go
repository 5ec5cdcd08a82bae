package api

import (
	"errors"
	"fmt"
	"net/http"
)

// A Problem is an error as RFC 9457 writes it.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	Field  string `json:"field,omitzero"` // The field at fault, if one is.
	// Seq is where MESSAGES keeps an event that was posted by itself and rejected.
	Seq uint64 `json:"seq,omitzero"`

	// For a batch: how many of its events were stored, and which were rejected.
	Stored   int        `json:"stored,omitzero"`
	Rejected []Rejected `json:"rejected,omitempty"`
}

// Rejected is one bad event of a batch.
type Rejected struct {
	Index  int    `json:"index"` // From 0.
	Field  string `json:"field"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// NewProblem returns a problem with that status and detail.
func NewProblem(status int, format string, args ...any) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// HasStatus reports whether err is a problem with that status.
func HasStatus(err error, status int) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Status == status
}

// Refused reports whether the server answered with a problem that asking again will not mend.
func Refused(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Status < http.StatusInternalServerError && p.Status != http.StatusTooManyRequests
}
