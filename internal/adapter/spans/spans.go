// Package spans writes closed commitments as OpenTelemetry spans, in the JSON
// form of OTLP.
//
// It does without the OpenTelemetry SDK, which makes spans as things happen and
// with ids of its own. These are long over, and their ids must follow from the
// record, so that sending them twice gives the same spans.
package spans

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
)

// A Request is the body of a POST to a collector's /v1/traces.
type Request struct {
	ResourceSpans []resourceSpans `json:"resourceSpans"`
}

type resourceSpans struct {
	Resource struct {
		Attributes []attribute `json:"attributes"`
	} `json:"resource"`
	ScopeSpans []scopeSpans `json:"scopeSpans"`
}

type scopeSpans struct {
	Spans []Span `json:"spans"`
}

// A Span is one commitment.
type Span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	ParentID   string      `json:"parentSpanId,omitzero"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code int `json:"code"`
	} `json:"status"`
}

type attribute struct {
	Key   string `json:"key"`
	Value struct {
		Text string `json:"stringValue"`
	} `json:"value"`
}

// OTLP's numbers.
const (
	kindInternal = 1
	statusOK     = 1
	statusError  = 2
)

func attributes(pairs ...string) (list []attribute) {
	for i := 0; i < len(pairs); i += 2 {
		a := attribute{Key: pairs[i]}
		if a.Value.Text = pairs[i+1]; a.Value.Text != "" {
			list = append(list, a)
		}
	}
	return list
}

// NewRequest wraps spans for sending.
func NewRequest(spans []Span) Request {
	r := resourceSpans{ScopeSpans: []scopeSpans{{spans}}}
	r.Resource.Attributes = attributes("service.name", "keepword")
	return Request{[]resourceSpans{r}}
}

// Of returns the spans of a request that has closed: one for each agent that
// held it, and those of its subtasks beneath. The trace is that of the request's
// traceparent, if it had one.
func Of(task commitment.Task) []Span {
	trace, parent := id(16, task, "trace"), ""
	if parts := strings.Split(task.Commitment.TraceParent, "-"); len(parts) == 4 {
		trace, parent = parts[1], parts[2]
	}
	return under(task, trace, parent)
}

func id(bytes int, task commitment.Task, part any) string {
	sum := sha256.Sum256(fmt.Append(nil, task.Commitment.Request, task.Steps[0].Time.UnixNano(), " ", part))
	return hex.EncodeToString(sum[:bytes])
}

func under(task commitment.Task, trace, parent string) (spans []Span) {
	c := task.Commitment
	if c.State.Live() {
		return nil
	}
	opened := task.Steps[0]
	for i, step := range task.Steps {
		state, holder := step.State, step.Holder
		if step.Commitment != opened.Commitment {
			state, holder = events.StateDelegated, step.Agent
		}
		if i == 0 || state.Live() || step.Word == events.WordReview {
			continue
		}
		s := Span{
			TraceID: trace, SpanID: id(8, task, opened.Commitment), ParentID: parent, Name: strings.TrimSpace(string(c.Kind) + " " + c.Capability),
			Kind: kindInternal, Start: opened.Time.UnixNano(), End: step.Time.UnixNano(),
			Attributes: attributes("keepword.channel", c.Channel, "keepword.correlation_id", c.CorrelationID,
				"keepword.requester", c.Requester, "keepword.obligor", holder, "keepword.state", string(state), "keepword.findings", findings(task, opened.Commitment)),
		}
		s.Status.Code = statusOK
		if state == events.StateFailed || state == events.StateExpired || findings(task, opened.Commitment) != "" {
			s.Status.Code = statusError
		}
		spans, opened = append(spans, s), step
	}
	for _, sub := range task.Subtasks {
		spans = append(spans, under(sub, trace, id(8, task, c.Request))...)
	}
	return spans
}

func findings(task commitment.Task, id uint64) string {
	var kinds []string
	for _, f := range task.Findings {
		if f.Commitment == id {
			kinds = append(kinds, string(f.Kind))
		}
	}
	return strings.Join(kinds, ",")
}
