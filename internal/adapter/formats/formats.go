// Package formats tells files apart, and reads each as messages.
package formats

import (
	"bytes"
	"slices"

	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/adapter/transcript"
)

// Events names keepword's own format.
const Events = "events"

// bundleFormat is what `keepword export` writes.
const bundleFormat = "bundle"

// all are the other formats. A file has the first that matches it.
var all = []observed.Format{
	{
		Name:   bundleFormat,
		Unread: "it is a bundle of a system's record, which `keepword audit` reads by itself and `keepword replay --bundle` checks",
		Matches: func(s observed.Sample) bool {
			return s.Has("header.format") && bytes.Contains(s.Start, []byte("keepword bundle"))
		},
	},
	traces.Protobuf,
	traces.JSON,
	transcript.ClaudeCode,
	transcript.Codex,
	transcript.Chat,
	{
		Name:   "span-dump",
		Unread: "it is a dump of spans in some program's own form; export them as OTLP, or send them to /v1/traces",
		Matches: func(s observed.Sample) bool {
			return s.Has("trace_id", "span_id") || s.Has("spans.trace_id", "spans.span_id") || s.Has("context.trace_id", "context.span_id") || s.Has("traceId", "id", "name")
		},
	},
	{
		Name:   "a2a-capture",
		Unread: "it is a capture of A2A traffic, which does not say who spoke; put `keepword a2a wrap` in front of the agent",
		Matches: func(s observed.Sample) bool {
			return (s.Has("body") || s.Has("jsonrpc")) && bytes.Contains(s.Start, []byte("jsonrpc")) && bytes.Contains(s.Start, []byte("contextId"))
		},
	},
}

// Names returns those of the formats that can be read.
func Names() []string {
	names := []string{Events}
	for _, f := range all {
		if f.Read != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

func named(name string) *observed.Format {
	if i := slices.IndexFunc(all, func(f observed.Format) bool { return f.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// detect returns the name of a file's format, from its start as it is and as text,
// or "" if it has none of them.
func detect(raw, text observed.Sample) string {
	if text.Has("specversion") {
		return Events
	}
	for _, f := range all {
		if f.Binary && f.Matches(raw) || !f.Binary && f.Matches(text) {
			return f.Name
		}
	}
	if bytes.Contains(text.Start, []byte("specversion")) { // As in a Kafka record.
		return Events
	}
	return ""
}
