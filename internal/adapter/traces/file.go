package traces

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp"
	"github.com/keepword/keepword/internal/adapter/spool"
	"github.com/keepword/keepword/internal/text/screen"
)

// maxTraceBytes bounds the digests of one trace, which must be in memory together.
const maxTraceBytes = 128 << 20

// The formats of spans.
var (
	JSON = observed.Format{
		Name: "otlp",
		Matches: func(s observed.Sample) bool {
			for _, key := range []string{
				"resourceSpans", "resource_spans", "resourceLogs", "resourceMetrics", "trace.resourceSpans", "result.resourceSpans",
				"batches.resource", "batches.scopeSpans", "batches.instrumentationLibrarySpans", "data.spans.spanID", "spans.spanID",
			} {
				if s.Has(key) {
					return true
				}
			}
			return false
		},
		Read: func(r observed.Reading) error { return read(r, otlp.File.ReadText) },
	}
	Protobuf = observed.Format{
		Name: "otlp-proto", Binary: true,
		Matches: func(s observed.Sample) bool { return otlp.IsBinary(s.Start) },
		Read:    func(r observed.Reading) error { return read(r, otlp.File.ReadBinary) },
	}
)

// A filed span knows which of a reading's files it is from.
type filed struct {
	Span
	File int `json:"file"`
}

// A tally is what became of one file's spans.
type tally struct {
	spans, invalid, others int
	agentless, strays      int  // Traces with no agent, and calls outside any.
	told                   bool // One of its traces has an agent.
	damaged                bool // A record of it was rejected.
}

// read takes all the files as one, since a trace may be spread over several.
func read(r observed.Reading, decode func(otlp.File, io.Reader) error) error {
	var byTrace spool.Sorter
	defer byTrace.Close()
	tallies, digester := make([]tally, len(r.Files)), Digester{Options: r.Options}
	for i, file := range r.Files {
		in, err := file.Open()
		if err != nil {
			return err
		}
		count := &tallies[i]
		err = decode(otlp.File{
			Reject: func(line int, reason string) {
				count.damaged = true
				r.Reject(file.Path, line, reason)
			},
			Other: func() { count.others++ },
			Take: func(raw otlp.Span) error {
				if raw.Trace == "" || raw.ID == "" {
					count.invalid++
					return nil
				}
				count.spans++
				digest, err := json.Marshal(filed{digester.Digest(raw), i}, lenient)
				if err != nil {
					return err
				}
				return byTrace.Add(raw.Trace, digest)
			},
		}, in)
		_ = in.Close()
		if err != nil {
			return fmt.Errorf("read %s: %w", file.Path, err)
		}
	}
	if err := tellAll(r, &byTrace, tallies); err != nil {
		return err
	}
	for i, count := range tallies {
		count.report(r, r.Files[i].Path)
	}
	return nil
}

func tellAll(r observed.Reading, byTrace *spool.Sorter, tallies []tally) error {
	var (
		trace string
		spans []Span
		bytes int
		files = map[int]bool{}
	)
	tell := func() error {
		telling := Tell(trace, spans, r.Options, true)
		for file := range files {
			if count := &tallies[file]; len(telling.Messages) == 0 {
				count.agentless++
			} else {
				count.told, count.strays = true, count.strays+telling.Strays
			}
		}
		for _, m := range telling.Messages {
			if err := r.Emit(m); err != nil {
				return err
			}
		}
		spans, bytes, files = spans[:0], 0, map[int]bool{}
		return nil
	}
	for record, err := range byTrace.All() {
		if err == nil && record.Key != trace {
			err = tell()
		}
		var s filed
		if err == nil {
			err = json.Unmarshal(record.Value, &s)
		}
		if err != nil {
			return err
		}
		trace, spans, bytes, files[s.File] = record.Key, append(spans, s.Span), bytes+len(record.Value), true
		if bytes > maxTraceBytes {
			return fmt.Errorf("%s: what is kept of the trace %s is larger than the limit of %d MiB; --no-content keeps less", r.Files[s.File].Path, trace, maxTraceBytes>>20)
		}
	}
	return tell()
}

func (t tally) report(r observed.Reading, path string) {
	if t.invalid > 0 {
		r.Reject(path, 0, screen.Count(t.invalid, "span")+" had no valid trace id or span id")
	}
	if t.others > 0 {
		r.Note("%s: passed over %s with no spans, such as logs or metrics", path, screen.Count(t.others, "record"))
	}
	switch {
	case t.damaged && !t.told: // The rejection says why.
	case t.spans == 0:
		r.Note("%s: there is no span in it", path)
	case !t.told:
		r.Note("%s: there is no agent in it: of its %s, none is an agent's by the GenAI, OpenInference, OpenLLMetry or Vercel attributes", path, screen.Count(t.spans, "span"))
	case t.agentless > 0:
		r.Note("%s: passed over %s with no agent", path, screen.Count(t.agentless, "trace"))
	}
	if t.strays > 0 {
		r.Note("%s: passed over %s of tools or models outside any agent's span, or cut off from it by a lost one", path, screen.Count(t.strays, "call"))
	}
}
