// Package otlp reads OpenTelemetry spans, one at a time, in the forms that they are sent
// and saved in. It knows nothing of agents.
//
// The generated types would hold a whole request in memory, at many times its size, and
// their JSON readers refuse or pass over what Tempo, Jaeger and Python write.
package otlp

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

// The limits of what is read.
const (
	MaxRequest = 64 << 20 // Bytes of one protobuf request, or of one record of the Collector's.
	MaxSpan    = 16 << 20 // Bytes of one span.
	MaxDepth   = 64       // Levels of an attribute's value, or of what is around the spans.
)

var (
	errSpanSize    = fmt.Errorf("a span is larger than the limit of %d MiB", MaxSpan>>20)
	errRequestSize = fmt.Errorf("a record is larger than the limit of %d MiB", MaxRequest>>20)
	errDepth       = fmt.Errorf("a value is nested deeper than the limit of %d levels", MaxDepth)
)

// A Span has its ids in lower-case hex. One that is absent or not valid is empty.
type Span struct {
	Trace, ID, Parent string
	Name              string
	Start, End        int64 // Nanoseconds since 1970.
	Served            bool  // Another process called it.
	Failed            bool
	Status            string // The status's message.
	// Attributes has those of its events too, as "event name/key". Of two, the later counts.
	Attributes Attributes
	Resource   Attributes
}

// Attributes are text, or else their value as JSON.
type Attributes map[string]string

// First returns the value of the first of the keys that has one.
func (a Attributes) First(keys ...string) string {
	for _, key := range keys {
		if value := a[key]; value != "" {
			return value
		}
	}
	return ""
}

func (s *Span) addEvent(name string, attributes Attributes) {
	for key, value := range attributes {
		s.Attributes[name[:min(len(name), 64)]+"/"+key] = value
	}
}

// The sizes of ids, in bytes.
const (
	traceIDBytes = 16
	spanIDBytes  = 8
)

// What in a span's kind and flags says that another process called it.
const (
	kindServer   = 2
	kindConsumer = 5
	parentRemote = 0x200

	statusError = 2
)

func idOf(raw []byte, size int) string {
	id := hex.EncodeToString(raw)
	if len(raw) != size || strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// parseID reads hex, whose leading zeros Jaeger leaves out, or protobuf's usual base64.
func parseID(text string, size int) string {
	raw, err := hex.DecodeString(strings.Repeat("0", max(0, 2*size-len(text))) + text)
	if err != nil {
		raw, _ = base64.StdEncoding.DecodeString(text) // What is neither has the wrong size.
	}
	return idOf(raw, size)
}
