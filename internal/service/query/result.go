package query

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/artefact"
)

// maxResultBytes is the largest stored result that a check is sent.
const maxResultBytes = 8 << 20

// ErrNotWhole says that a check cannot be sent a reply's result, and so must not judge it.
var ErrNotWhole = errors.New("the whole result cannot be sent")

// excerptNote starts the content that the clients send for a result that is too large for a message.
var excerptNote = regexp.MustCompile(`^The whole result is the artefact (results/[0-9a-f]{64})(, in JSON)?\. Part of it:\n`)

// WholeReply returns the data of the reply at seq as a check is sent it. If its
// content is an excerpt of a stored result, that result takes its place.
func WholeReply(ctx context.Context, b *bus.Bus, reply events.Message, seq uint64) (jsontext.Value, error) {
	data, note := check.DataOf(reply), excerptNote.FindStringSubmatch(reply.Content)
	if note == nil {
		return data, nil
	}
	name, isJSON, excerpt := note[1], note[2] != "", reply.Content[len(note[0]):]
	whole, err := readResult(ctx, artefact.Store{Bus: b}, name, seq)
	cited := slices.ContainsFunc(reply.Artefacts, func(a events.Artefact) bool { return a.Name == name })
	switch {
	case errors.Is(err, artefact.ErrNotFound):
		return data, nil // The note is false, and must not spare the reply its checks.
	case err != nil:
		return nil, err
	case !cited && !bytes.Contains(whole, []byte(excerpt)):
		return data, nil // It does not just pass a subtask's result on, but says more.
	}

	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(data, &fields, lenient); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotWhole, err)
	}
	fields["content"] = whole
	if !isJSON || !fields["content"].IsValid(jsontext.AllowInvalidUTF8(true)) {
		fields["content"], _ = jsontext.AppendQuote(nil, whole) // It fails only to say that it replaced invalid UTF-8.
	}
	return json.Marshal(fields, lenient, json.Deterministic(true))
}

// readResult returns the body that was stored under a name before a sequence.
func readResult(ctx context.Context, store artefact.Store, name string, before uint64) ([]byte, error) {
	stored, seq, err := store.Find(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case seq > before:
		return nil, artefact.ErrNotFound
	case stored.Size > maxResultBytes:
		return nil, fmt.Errorf("%w: it is over %d MiB", ErrNotWhole, maxResultBytes>>20)
	}
	var whole []byte
	_, body, err := store.Open(ctx, name)
	if err == nil {
		defer body.Close()
		whole, err = io.ReadAll(body)
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		err = fmt.Errorf("%w: its artefact is gone or damaged", ErrNotWhole)
	}
	return whole, err
}
