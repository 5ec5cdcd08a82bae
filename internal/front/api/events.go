package api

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
)

// The limits of one batch.
const (
	MaxBatchEvents = 10000
	MaxBatchBytes  = 16 << 20
)

// maxBatches bounds the batches in memory, and keeps those open on a stream
// under the server's limit of 50.
const maxBatches = 8

// Stored is the answer to events that are all stored.
type Stored struct {
	Stored int `json:"stored"`
	// Seq is where a single event is in its stream.
	Seq uint64 `json:"seq,omitzero"`
}

// postEvents stores one event or a batch. A bad event is kept with its reason
// and holds up no other.
func (s *server) postEvents(w http.ResponseWriter, r *http.Request) error {
	who, header := s.principal(r), nats.Header{}
	if via := who.via(); via != "" {
		header.Set("ce-via", events.EscapeName(via))
	}
	body := bufio.NewReaderSize(r.Body, 512)
	if isBatch(r.Header, body) {
		if mark, _ := body.Peek(3); string(mark) == "\uFEFF" {
			_, _ = body.Discard(len(mark))
		}
		return s.postBatch(w, r, who, header, http.MaxBytesReader(w, io.NopCloser(body), MaxBatchBytes))
	}
	for name, values := range r.Header {
		if name = strings.ToLower(name); (name == "content-type" || strings.HasPrefix(name, "ce-")) && header[name] == nil {
			header[name] = values
		}
	}
	text, err := io.ReadAll(io.LimitReader(body, events.MaxSize+1))
	if err != nil {
		return problem(http.StatusBadRequest, "read the body: %v", err)
	}
	msg, why, err := s.prepare(who, header, text)
	if err != nil {
		return err
	}
	if seq, err := s.Bus.Publish(r.Context(), msg); err != nil || why == nil {
		return writeJSON(w, http.StatusAccepted, Stored{1, seq}, err)
	}
	p := badField(why.Field, "%s", why.Reason)
	if len(text) > events.MaxSize {
		p.Status, p.Title = http.StatusRequestEntityTooLarge, http.StatusText(http.StatusRequestEntityTooLarge)
	}
	return p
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
// is. It fails for a message that is not who's to send.
func (s *server) prepare(who principal, header nats.Header, text []byte) (msg *nats.Msg, why *events.InvalidError, _ error) {
	m, err := events.Decode(header, text)
	if errors.As(err, &why) {
		return s.Bus.Rejected(header, text, why), why, nil
	}
	return &nats.Msg{Subject: m.Subject(s.Bus.Prefix), Header: header, Data: text}, nil, s.maySay(who, m)
}

func (s *server) postBatch(w http.ResponseWriter, r *http.Request, who principal, header nats.Header, body io.Reader) error {
	select {
	case s.batches <- struct{}{}:
		defer func() { <-s.batches }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	var msgs []*nats.Msg
	var rejected []Rejected
	for text, err := range elements(body) {
		if err != nil {
			return err
		}
		if len(msgs) == MaxBatchEvents {
			return problem(http.StatusRequestEntityTooLarge, "a batch holds at most %d events; nothing was stored", MaxBatchEvents)
		}
		msg, why, err := s.prepare(who, header, text)
		if err != nil {
			return problem(http.StatusForbidden, "the event at index %d: %v; nothing was stored", len(msgs), err)
		}
		if why != nil {
			rejected = append(rejected, Rejected{len(msgs), why.Field, why.Error()})
		}
		msgs = append(msgs, msg)
	}
	stored := len(msgs) - len(rejected)
	if err := s.storeAll(r.Context(), msgs); err != nil || len(rejected) == 0 {
		return writeJSON(w, http.StatusAccepted, Stored{Stored: stored}, err)
	}
	first := rejected[0]
	p := problem(http.StatusBadRequest, "%d of %d events were rejected and the rest stored; the first is at index %d: %s",
		len(rejected), len(msgs), first.Index, first.Detail)
	p.Field, p.Stored, p.Rejected = first.Field, stored, rejected
	return p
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
