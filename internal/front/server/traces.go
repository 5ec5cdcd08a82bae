package server

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp"
	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
)

const (
	tracesRoute = "POST /v1/traces"
	maxSpans    = 100_000 // In one request.
)

// An export is the spans of one request.
type export struct {
	byTrace  map[string][]traces.Span
	spans    int
	rejected int
	why      string // The first reason for that.
}

func (e *export) reject(spans int, why string) {
	e.rejected, e.why = e.rejected+spans, cmp.Or(e.why, why)
}

// postTraces is the receiver of OTLP over HTTP.
func (s *server) postTraces(w http.ResponseWriter, r *http.Request) error {
	who := s.principal(r)
	if err := s.mayExport(r, who); err != nil {
		return err
	}
	release, err := s.holdBatch(r.Context(), who)
	if err != nil {
		return err
	}
	defer release()
	e, err := readExport(w, r, s.receiver.Options)
	if err != nil {
		return err
	}
	if who.Role != "" {
		s.dropForbidden(e, who)
	}
	if err := s.Bus.CheckRoom(0); err != nil {
		return err
	}
	if err := s.receiver.Accept(r.Context(), who.via(), e.byTrace); err != nil {
		return err
	}
	encoding := encodingOf(r)
	w.Header().Set("Content-Type", string(encoding))
	_, _ = w.Write(encoding.Response(e.rejected, e.why)) // If the exporter has gone, it will send them again.
	return nil
}

func (s *server) mayExport(r *http.Request, who principal) error {
	switch rules, err := s.Bus.Rules(r.Context()); {
	case err != nil:
		return err
	case rules < events.Rules2:
		return api.NewProblem(http.StatusConflict, "traces need rules 2, and this system is on rules %s until the operator runs `keepword upgrade`", rules)
	case who.Role != "" && (who.Role != events.RoleRelay || !s.actsFor(who, observed.User)):
		return forbidden(who, fmt.Sprintf("send traces: that takes a relay for the agents in them and for %q, from `keepword agent add NAME --relay-for`", observed.User))
	}
	return nil
}

// dropForbidden rejects now, while the exporter can be told, the traces that could not be recorded later.
func (s *server) dropForbidden(e *export, who principal) {
	for trace, spans := range e.byTrace {
		telling := traces.Tell(trace, spans, s.receiver.Options, false)
		for _, m := range telling.Messages {
			m.Via = who.via()
			// Until the trace is whole, its channel is a guess.
			if err := s.maySay(who, m); err != nil && (telling.Complete || !s.actsFor(who, m.Sender)) {
				e.reject(len(spans), err.Error())
				delete(e.byTrace, trace)
				break
			}
		}
	}
}

// mayRelay holds a trace's message to the grant that its sender has by the time that it is told.
func (s *server) mayRelay(via string, m events.Message) error {
	if via == "" || via == operatorName {
		return nil
	}
	grant, _ := s.Grants.Get(via)
	grant.Name, grant.Role = via, events.RoleRelay
	return s.maySay(principal{Grant: grant}, m)
}

// encodingOf returns a request's encoding, or "" if it has neither.
func encodingOf(r *http.Request) otlp.Encoding {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if e := otlp.Encoding(mediaType); e == otlp.JSON || e == otlp.Protobuf {
		return e
	}
	return ""
}

func readExport(w http.ResponseWriter, r *http.Request, o observed.Options) (*export, error) {
	encoding := encodingOf(r)
	if encoding == "" {
		return nil, api.NewProblem(http.StatusUnsupportedMediaType, "the Content-Type must be %s or %s", otlp.Protobuf, otlp.JSON)
	}
	body, err := readUnpacked(w, r)
	if err != nil {
		return nil, err
	}
	e, digester := &export{byTrace: map[string][]traces.Span{}}, traces.Digester{Options: o}
	errTooMany := api.NewProblem(http.StatusRequestEntityTooLarge, "a request holds at most %d spans; nothing was stored", maxSpans)
	take := func(span otlp.Span) error {
		e.spans++
		switch {
		case e.spans > maxSpans:
			return errTooMany
		case span.Trace == "" || span.ID == "":
			e.reject(1, "a span must have a trace id of 16 bytes and a span id of 8, neither all zero")
		default:
			e.byTrace[span.Trace] = append(e.byTrace[span.Trace], digester.Digest(span))
		}
		return nil
	}
	if encoding == otlp.Protobuf {
		err = otlp.ReadProto(body, take)
	} else if len(body) > 0 {
		err = otlp.ReadJSON(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))), take)
	}
	if err != nil && !errors.Is(err, errTooMany) {
		err = api.NewProblem(http.StatusBadRequest, "%v; nothing was stored", err)
	}
	return e, err
}

// readUnpacked holds a body to the limit before and after it is unpacked.
func readUnpacked(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	in := http.MaxBytesReader(w, r.Body, otlp.MaxRequest)
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		in, err = gzip.NewReader(in)
	default:
		return nil, api.NewProblem(http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or absent")
	}
	if err == nil {
		// A length that is only claimed gets no more room than this.
		buffer := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 1<<20)+bytes.MinRead))
		_, err = buffer.ReadFrom(http.MaxBytesReader(w, in, otlp.MaxRequest))
		body = buffer.Bytes()
	}
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		err = api.NewProblem(http.StatusBadRequest, "read the body: %v", err)
	}
	return body, err
}

// writeStatus is writeProblem for an exporter, which gives up on any status but a few.
func (s *server) writeStatus(w http.ResponseWriter, r *http.Request, err error) {
	p := problemOf(err)
	if p.Status == http.StatusInsufficientStorage {
		p = api.NewProblem(http.StatusServiceUnavailable, "%s", p.Detail)
	}
	// Few exporters show the reason that they are given.
	s.refusedSpans.Warn().Int("status", p.Status).Str("why", p.Detail).Msg("spans were refused")
	encoding := cmp.Or(encodingOf(r), otlp.JSON)
	writeProblemHeader(w, p.Status, string(encoding), err)
	_, _ = w.Write(encoding.Status(p.Detail))
}

// totals asks the receiver first, so that a trace which is told meanwhile is not missed by both.
func (s *server) totals(ctx context.Context) (listing.Totals, error) {
	waiting := s.receiver.Waiting()
	t, err := s.Totals(ctx)
	t.WaitingTraces = waiting
	return t, err
}
