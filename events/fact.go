package events

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Fact is an event that keepword itself writes: something derived from a
// message, or an input of its own such as a change of settings. Ledger entries
// aside, a fact never repeats a message's text; Cause says where that is.
type Fact struct {
	ID          string // Unique for its Source.
	Source      string // Who wrote it, such as "keepword/tracker".
	Time        time.Time
	Cause       Cause
	Rules       string // The version of the rules that judged it.
	TraceParent string // Carried over from the message that caused it.
	Body        Body
}

// A Cause names a record by its place in a stream.
type Cause struct {
	Stream string `json:"stream"` // StreamMessages or StreamRefusals.
	Seq    uint64 `json:"seq"`
}

// The streams that hold what agents said, as a [Cause] names them.
const (
	StreamMessages = "MESSAGES"
	StreamRefusals = "REFUSALS"
)

// A Body is what a fact says: a [Transition], a [Finding], an [Attestation] and
// so on. Later releases add more, so a switch on it needs a default.
type Body interface{ factName() string }

// A Ref names the conversation that a fact is about.
type Ref struct {
	Channel       string `json:"channel"`
	CorrelationID string `json:"correlation_id"`
}

func (r Ref) ref() Ref { return r }

const (
	factTypePrefix = "io.keepword."
	factFormat     = 1
)

// ErrUnknownFact is returned for a fact of a type or format that this release
// does not know. A consumer may skip it, or upgrade.
var ErrUnknownFact = errors.New("unknown fact")

// Type returns the fact's CloudEvents type, such as io.keepword.finding.
func (f Fact) Type() string { return factTypePrefix + f.Body.factName() }

// factEvent is a fact on the wire. New attributes and data fields may be added
// under the same format; any other change takes a new one.
type factEvent[Data any] struct {
	SpecVersion   string    `json:"specversion"`
	ID            string    `json:"id"`
	Source        string    `json:"source"`
	Type          string    `json:"type"`
	Time          time.Time `json:"time,omitzero"`
	Subject       string    `json:"subject,omitzero"`
	CorrelationID string    `json:"correlationid,omitzero"`
	CauseStream   string    `json:"causestream,omitzero"`
	CauseSeq      uint64    `json:"causeseq,omitzero,string"` // A CloudEvents integer has only 32 bits.
	Rules         string    `json:"rules,omitzero"`
	Format        int       `json:"format"`
	TraceParent   string    `json:"traceparent,omitzero"`
	Data          Data      `json:"data"`
}

// Encode returns f as a CloudEvent in structured mode. Equal facts give equal
// bytes.
func (f Fact) Encode() ([]byte, error) {
	if text, ok := f.encodeUsual(); ok {
		return text, nil
	}
	return f.encodeByTags()
}

func (f Fact) encodeByTags() ([]byte, error) {
	e := factEvent[Body]{
		SpecVersion: event.CloudEventsVersionV1, ID: f.ID, Source: f.Source, Type: f.Type(), Time: f.Time,
		CauseStream: f.Cause.Stream, CauseSeq: f.Cause.Seq, Rules: f.Rules, Format: factFormat,
		TraceParent: f.TraceParent, Data: f.Body,
	}
	if about, ok := f.Body.(interface{ ref() Ref }); ok {
		e.Subject, e.CorrelationID = about.ref().Channel, about.ref().CorrelationID
	}
	body, err := json.Marshal(e, json.Deterministic(true), halfSurrogates)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return body, nil
}

// DecodeFact reads what [Fact.Encode] wrote.
func DecodeFact(body []byte) (Fact, error) {
	if f, ok := decodeUsual(body); ok {
		return f, nil
	}
	return decodeByTags(body)
}

func decodeByTags(body []byte) (Fact, error) {
	var e factEvent[factData]
	e.Data.typ, e.Data.format = &e.Type, &e.Format
	err := json.Unmarshal(body, &e)
	if err == nil && e.Data.early != nil {
		err = json.Unmarshal(e.Data.early.Clone(), &e.Data)
	}
	_, known := bodies[strings.TrimPrefix(e.Type, factTypePrefix)]
	switch {
	case err != nil && !e.Data.misfit:
		return Fact{}, fmt.Errorf("decode fact: %w", syntaxError("event", err))
	case !known || e.Format != factFormat:
		return Fact{}, fmt.Errorf("%w: %.64q in format %d", ErrUnknownFact, e.Type, e.Format)
	case e.Data.body == nil:
		// The parser's own error may quote the data, which may be a holdout.
		return Fact{}, fmt.Errorf("decode %s: its data does not fit the schema", e.Type)
	}
	return Fact{
		ID: e.ID, Source: e.Source, Time: e.Time, Cause: Cause{e.CauseStream, e.CauseSeq},
		Rules: e.Rules, TraceParent: e.TraceParent, Body: e.Data.body,
	}, nil
}

// factData reads a fact's data in the same pass as its attributes, if those
// have named its type by then.
type factData struct {
	typ    *string
	format *int
	body   Body
	early  jsontext.Value // The data, if it came too soon for that.
	misfit bool
}

func (d *factData) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	kind, known := bodies[strings.TrimPrefix(*d.typ, factTypePrefix)]
	if !known || *d.format != factFormat {
		return json.UnmarshalDecode(dec, &d.early)
	}
	data := reflect.New(kind)
	err := json.UnmarshalDecode(dec, data.Interface())
	_, d.misfit = errors.AsType[*json.SemanticError](err)
	if err == nil {
		d.body = data.Elem().Interface().(Body)
	}
	return err
}

var bodies = byName(
	Accepted{}, Duplicate{}, Rejection{}, Transition{}, Review{}, Decline{}, Finding{},
	Attestation{}, Revocation{}, Abstention{}, CheckPending{}, CheckAnswer{}, CheckOutput{},
	Tick{}, Outage{}, Upgrade{}, Settings{}, StoredArtefact{}, Amendment{}, Balance{},
	Salt{}, RelayedRefusal{}, ImportedEntry{}, LedgerEntry{},
	Checkpoint{}, Redaction{}, Grant{}, Archiving{}, Forgetting{}, Hold{},
	Showing{}, IdentityVerdict{},
)

func byName(all ...Body) map[string]reflect.Type {
	kinds := make(map[string]reflect.Type, len(all))
	for _, body := range all {
		kinds[body.factName()] = reflect.TypeOf(body)
	}
	return kinds
}
