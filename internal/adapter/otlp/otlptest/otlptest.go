// Package otlptest makes spans for tests, with small numbers for ids.
package otlptest

import (
	"fmt"
	"slices"
	"strings"
)

// A Span is one to export. A parent of 0 is none.
type Span struct {
	trace, id, parent int
	name              string
	start, end        int64
	failure           string
	attributes        []string
}

// Plain returns a span with no attributes.
func Plain(trace, id, parent int, name string) Span {
	return Span{trace: trace, id: id, parent: parent, name: name}
}

// Agent returns an agent's span, by the GenAI conventions.
func Agent(trace, id, parent int, name string) Span {
	return Plain(trace, id, parent, "invoke_agent").With("gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", name)
}

// Tool returns a tool's.
func Tool(trace, id, parent int, name string) Span {
	return Plain(trace, id, parent, "execute_tool").With("gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", name)
}

// With adds attributes, as keys and values in turn.
func (s Span) With(pairs ...string) Span {
	s.attributes = slices.Clone(s.attributes)
	for pair := range slices.Chunk(pairs, 2) {
		s.attributes = append(s.attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pair[0], pair[1]))
	}
	return s
}

// During sets its times, in milliseconds from a fixed one.
func (s Span) During(start, end int64) Span {
	s.start, s.end = start, end
	return s
}

// Failed gives it the status ERROR.
func (s Span) Failed() Span { return s.FailedWith("it broke") }

// FailedWith gives it the status ERROR, with a message.
func (s Span) FailedWith(message string) Span {
	s.failure = message
	return s
}

// TraceID returns the trace's id in hex.
func (s Span) TraceID() string { return fmt.Sprintf("%032x", s.trace) }

// SpanID returns its id in hex.
func (s Span) SpanID() string { return fmt.Sprintf("%016x", s.id) }

// JSON returns a request that exports the spans, on one line.
func JSON(spans ...Span) string {
	const epoch, millisecond = 1_772_366_400_000, 1_000_000
	var texts []string
	for _, s := range spans {
		status := "{}"
		if s.failure != "" {
			status = fmt.Sprintf(`{"code":2,"message":%q}`, s.failure)
		}
		texts = append(texts, fmt.Sprintf(
			`{"traceId":%q,"spanId":%q,"parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","status":%s,"attributes":[%s]}`,
			s.TraceID(), s.SpanID(), s.parent, s.name, (epoch+s.start)*millisecond, (epoch+s.end)*millisecond, status, strings.Join(s.attributes, ",")))
	}
	return `{"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[` + strings.Join(texts, ",") + `]}]}]}`
}
