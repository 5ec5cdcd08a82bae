package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

// maxBatches bounds the batches in memory, and keeps those open on a stream
// under the server's limit of 50.
const maxBatches = 8

// A post is one request to store events.
type post struct {
	*server
	who    principal
	rules  events.Rules
	header nats.Header // Stored with each event.
	bill   bill
}

// postEvents stores one event or a batch. A bad event is kept with its reason
// and holds up no other.
func (s *server) postEvents(w http.ResponseWriter, r *http.Request) error {
	rules, err := s.Bus.Rules(r.Context())
	if err != nil {
		return err
	}
	p := post{s, s.principal(r), rules, nats.Header{}, bill{}}
	if via := p.who.via(); via != "" {
		p.header.Set("ce-via", events.EscapeName(via))
	}
	body := bufio.NewReaderSize(r.Body, 512)
	if isBatch(r.Header, body) {
		if mark, _ := body.Peek(3); string(mark) == "\uFEFF" {
			_, _ = body.Discard(len(mark))
		}
		return p.storeBatch(w, r, http.MaxBytesReader(w, io.NopCloser(body), api.MaxBatchBytes))
	}
	for name, values := range r.Header {
		if name = strings.ToLower(name); (name == "content-type" || strings.HasPrefix(name, "ce-")) && p.header[name] == nil {
			p.header[name] = values
		}
	}
	text, err := io.ReadAll(io.LimitReader(body, events.MaxSize+1))
	if err != nil {
		return api.NewProblem(http.StatusBadRequest, "read the body: %v", err)
	}
	msg, why, err := p.prepare(text)
	if err == nil {
		err = s.pay(p.bill)
	}
	if err != nil {
		return err
	}
	seq, err := s.Bus.PublishShared(r.Context(), msg)
	if err != nil || why == nil {
		return writeJSON(w, http.StatusAccepted, api.Stored{Stored: 1, Seq: seq}, err)
	}
	problem := badField(why.Field, "%s", why.Reason)
	problem.Seq = seq
	if len(text) > events.MaxSize {
		problem.Status, problem.Title = http.StatusRequestEntityTooLarge, http.StatusText(http.StatusRequestEntityTooLarge)
	}
	return problem
}

// isBatch also knows a batch that was sent without its content type.
func isBatch(header http.Header, body *bufio.Reader) bool {
	contentType := strings.ToLower(header.Get("Content-Type"))
	if strings.HasPrefix(contentType, "application/cloudevents-batch") {
		return true
	}
	if strings.HasPrefix(contentType, "application/cloudevents") || header.Get("ce-specversion") != "" {
		return false
	}
	start, _ := body.Peek(body.Size())
	return bytes.HasPrefix(bytes.TrimLeft(start, " \t\r\n\uFEFF"), []byte("["))
}

// prepare returns the record to store for an event, and why it is rejected if it
// is. It fails for a message that is not the poster's to send.
func (p post) prepare(text []byte) (msg *nats.Msg, why *events.InvalidError, _ error) {
	m, err := p.rules.Decode(p.header, text)
	if errors.As(err, &why) {
		p.addTo(p.bill, p.who, events.Message{}, len(text))
		return p.Bus.Rejected(p.header, text, why), why, nil
	}
	p.addTo(p.bill, p.who, m, len(text))
	return &nats.Msg{Subject: m.Subject(p.Bus.Prefix), Header: p.header, Data: text}, nil, p.maySay(p.who, m)
}

func (p post) storeBatch(w http.ResponseWriter, r *http.Request, body io.Reader) error {
	release, err := p.holdBatch(r.Context(), p.who)
	if err != nil {
		return err
	}
	defer release()
	var msgs []*nats.Msg
	var rejected []api.Rejected
	for text, err := range elements(body) {
		if err != nil {
			return err
		}
		if len(msgs) == api.MaxBatchEvents {
			return api.NewProblem(http.StatusRequestEntityTooLarge, "a batch holds at most %d events; nothing was stored", api.MaxBatchEvents)
		}
		msg, why, err := p.prepare(text)
		if err != nil {
			return api.NewProblem(http.StatusForbidden, "the event at index %d: %v; nothing was stored", len(msgs), err)
		}
		if why != nil {
			rejected = append(rejected, api.Rejected{Index: len(msgs), Field: why.Field, Detail: why.Error()})
		}
		msgs = append(msgs, msg)
	}
	if err := p.pay(p.bill); err != nil {
		return err
	}
	stored := len(msgs) - len(rejected)
	if err := p.storeAll(r.Context(), msgs); err != nil || len(rejected) == 0 {
		return writeJSON(w, http.StatusAccepted, api.Stored{Stored: stored}, err)
	}
	first := rejected[0]
	problem := api.NewProblem(http.StatusBadRequest, "%d of %d events were rejected and the rest stored; the first is at index %d: %s",
		len(rejected), len(msgs), first.Index, first.Detail)
	problem.Field, problem.Stored, problem.Rejected = first.Field, stored, rejected
	return problem
}

// elements yields the values of a JSON array. If the array itself is broken,
// where its events begin is a guess, so it ends with an error.
func elements(body io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		// These are faults of one event, which the decoder will name.
		err := eachElement(jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), yield)
		if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
			err = badField("batch", "must be one valid JSON array; nothing was stored")
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func eachElement(in *jsontext.Decoder, yield func([]byte, error) bool) error {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '[' {
		return cmp.Or(err, errNotOneArray)
	}
	for in.PeekKind() != ']' {
		text, err := in.ReadValue()
		if err != nil || !yield(text[:min(len(text), events.MaxSize+1)].Clone(), nil) {
			return err
		}
	}
	_, _ = in.ReadToken() // The bracket that was peeked.
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errNotOneArray)
	}
	return nil
}

var errNotOneArray = errors.New("not one array")

// storeAll stores messages in each stream's order, many to each write to disk.
func (s *server) storeAll(ctx context.Context, msgs []*nats.Msg) error {
	var messages, refusals []*nats.Msg
	for _, msg := range msgs {
		if strings.HasPrefix(msg.Subject, s.Bus.Subject("refusal", "")) {
			refusals = append(refusals, msg)
		} else {
			messages = append(messages, msg)
		}
	}
	if err := s.Bus.PublishAll(ctx, messages); err != nil {
		return err
	}
	return s.Bus.PublishAll(ctx, refusals)
}
