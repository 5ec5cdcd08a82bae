package otlp_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keepword/keepword/internal/adapter/otlp"
)

var weld = otlp.Span{
	Trace: "0af7651916cd43dd8448eb211c80319c", ID: "00f067aa0ba902b7", Parent: "b7ad6b7169203331", Name: "weld", Start: 1e18, End: 1e18 + 2e6,
	Served: true, Failed: true, Status: "no gas", Resource: otlp.Attributes{"service.name": "shop"},
	Attributes: otlp.Attributes{"n": "7", "list": `[{"ok":true},"é"]`, "exception/exception.type": "Empty"},
}

const (
	resource = `"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]}`
	spans    = `[{"spans":[{"traceId":"0AF7651916cd43dd8448eb211c80319c","spanId":"00f067aa0ba902b7","parentSpanId":"b7ad6b7169203331","name":"weld","kind":2,` +
		`"startTimeUnixNano":"1000000000000000000","endTimeUnixNano":1000000000002000000,"status":{"code":2,"message":"no gas"},"later":[{}],` +
		`"events":[{"attributes":[{"key":"exception.type","value":{"stringValue":"Empty"}}],"name":"exception"}],` +
		`"attributes":[{"key":"n","value":{"intValue":"7"}},{"key":"list","value":{"arrayValue":{"values":[` +
		`{"kvlistValue":{"values":[{"key":"ok","value":{"boolValue":true}}]}},{"stringValue":"é"}]}}}]}]}]`
	request = `{"resourceSpans":[{` + resource + `,"scopeSpans":` + spans + `}]}`
	jaeger  = `{"data":[{"traceID":"af7651916cd43dd8448eb211c80319c","spans":[{"traceID":"af7651916cd43dd8448eb211c80319c","spanID":"f067aa0ba902b7",
"operationName":"weld","references":[{"refType":"FOLLOWS_FROM","spanID":"1"},{"refType":"CHILD_OF","spanID":"b7ad6b7169203331"}],
"startTime":1000000000000000,"duration":2000,"processID":"p1","tags":[{"key":"error","type":"bool","value":true}]}],
"processes":{"p1":{"serviceName":"shop","tags":[]}}}],"errors":null}`
)

func nested(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func protoRequest() []byte {
	text := func(number protowire.Number, s string) []byte { return nested(number, []byte(s)) }
	pair := func(number protowire.Number, key string, value []byte) []byte {
		return nested(number, text(1, key), nested(2, value))
	}
	span := nested(2,
		text(1, "\x0a\xf7\x65\x19\x16\xcd\x43\xdd\x84\x48\xeb\x21\x1c\x80\x31\x9c"), text(2, "\x00\xf0\x67\xaa\x0b\xa9\x02\xb7"),
		text(4, "\xb7\xad\x6b\x71\x69\x20\x33\x31"), text(5, "weld"), []byte{6 << 3, 2},
		binary.LittleEndian.AppendUint64([]byte{7<<3 | 1}, 1e18), binary.LittleEndian.AppendUint64([]byte{8<<3 | 1}, 1e18+2e6),
		pair(9, "n", []byte{3 << 3, 7}), pair(9, "list", nested(5, nested(1, nested(6, pair(1, "ok", []byte{2 << 3, 1}))), nested(1, text(1, "é")))),
		nested(11, text(2, "exception"), pair(3, "exception.type", text(1, "Empty"))), nested(15, text(2, "no gas"), []byte{3 << 3, 2}))
	return nested(1, nested(1, pair(1, "service.name", text(1, "shop"))), nested(2, span))
}

func framed(record []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(record))), record...)
}

func compressed(record []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return w.EncodeAll(record, nil)
}

// read returns a file's spans, and what was said of the rest.
func read(decode func(otlp.File, io.Reader) error, file string) (spans []otlp.Span, said string) {
	err := decode(otlp.File{
		Take:   func(s otlp.Span) error { spans = append(spans, s); return nil },
		Reject: func(line int, reason string) { said += fmt.Sprintf("%d: %s; ", line, reason) },
		Other:  func() { said += "other; " },
	}, strings.NewReader(file))
	if err != nil {
		said += err.Error()
	}
	return spans, said
}

func TestEveryFormGivesTheSameSpan(t *testing.T) {
	python := strings.NewReplacer("0AF7651916cd43dd8448eb211c80319c", "CvdlGRbNQ92ESOshHIAxnA==", "00f067aa0ba902b7", "APBnqgupArc=", "traceId", "trace_id",
		"resourceSpans", "resource_spans", "stringValue", "string_value", `"code":2`, `"code":"STATUS_CODE_ERROR"`, `"kind":2`, `"kind":"SPAN_KIND_SERVER"`,
		`"1000000000000000000"`, "1e18")
	for name, file := range map[string]string{
		"lines": request + "\r\n\r\n\uFEFF" + request + "\n", "run together": request + request, "an array": "[\n" + request + ",\n" + request + "\n]",
		"floats":   strings.Repeat(strings.NewReplacer(`"code":2`, `"code":2.0`, `"kind":2`, `"kind":2.0`).Replace(request), 2),
		"Python's": strings.Repeat(python.Replace(request), 2),
		"Tempo's":  `{"batches":[{"instrumentationLibrarySpans":` + spans + `,` + resource + `}]} {"trace":` + request + `}`,
	} {
		if got, said := read(otlp.File.ReadText, file); said != "" || !cmp.Equal(got, []otlp.Span{weld, weld}) || otlp.IsBinary([]byte("\n\n"+file)) {
			t.Errorf("%s: %s%s", name, said, cmp.Diff([]otlp.Span{weld, weld}, got))
		}
	}
	for name, record := range map[string][]byte{
		"protobuf": protoRequest(), "framed": framed(protoRequest()), "zstd": framed(compressed(protoRequest())), "zstd JSON": framed(compressed([]byte(request))),
	} {
		got, said := read(otlp.File.ReadBinary, strings.Repeat(string(record), 2))
		if said != "" || !cmp.Equal(got, []otlp.Span{weld, weld}) || !otlp.IsBinary(record) {
			t.Errorf("%s: %s%s", name, said, cmp.Diff([]otlp.Span{weld, weld}, got))
		}
	}
	if whole := protoRequest(); !otlp.IsBinary(whole[:100]) || !otlp.IsBinary(framed(whole)[:100]) {
		t.Error("the start of a long record is not recognised")
	}
	want := weld
	want.Served, want.Status, want.Attributes = false, "", otlp.Attributes{"error": "true"}
	if got, said := read(otlp.File.ReadText, jaeger); said != "" || !cmp.Equal(got, []otlp.Span{want}) {
		t.Errorf("Jaeger's: %s%s", said, cmp.Diff([]otlp.Span{want}, got))
	}
}

func TestAFaultCostsOnlyItsRecord(t *testing.T) {
	deep := strings.Repeat(`{"arrayValue":{"values":[`, 100)
	for broken, want := range map[string]string{
		request[:200]:             "2: it is not valid JSON",
		`{"resourceSpans":[{`:     "2: the JSON is cut short",
		"INFO started":            "2: it is not valid JSON",
		`{"resourceLogs":[]}`:     "other",
		`{"resourceSpans":{}}`:    "2: /resourceSpans must be an array",
		strings.Repeat("[", 1000): "2: a value is nested deeper",
		strings.Replace(request, `{"intValue":"7"}`, deep, 1):                          "2: a value is nested deeper",
		strings.Replace(request, "no gas", strings.Repeat("x", otlp.MaxSpan+1<<17), 1): "2: a span is larger than the limit of 16 MiB",
	} {
		if got, said := read(otlp.File.ReadText, request+"\n"+broken+"\n"+request); len(got) != 2 || !strings.HasPrefix(said, want) || strings.Count(said, ";") != 1 {
			t.Errorf("around %.40q there are %d spans, and %q; want %q", broken, len(got), said, want)
		}
	}
	good := string(framed(protoRequest()))
	for rest, want := range map[string]string{
		good[:50]: "record 2 is cut short", string(framed([]byte("\n\x09"))): "record 2: it is not an export",
		"\x09\x00\x00\x00": "larger than the limit of 64 MiB", string(framed(compressed(make([]byte, otlp.MaxRequest+1)))): "larger than the limit of 64 MiB",
	} {
		if got, said := read(otlp.File.ReadBinary, good+rest); len(got) != 1 || !strings.Contains(said, want) {
			t.Errorf("there are %d spans, and %q; want %q", len(got), said, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range [][]byte{[]byte(request + "\n" + request), []byte(jaeger), protoRequest(), framed(protoRequest()), framed(compressed([]byte(request)))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		otlp.IsBinary(file)
		inText, _ := read(otlp.File.ReadText, string(file))
		inBinary, _ := read(otlp.File.ReadBinary, string(file))
		for _, s := range append(inText, inBinary...) {
			if len(s.Trace)%32+len(s.ID)%16+len(s.Parent)%16 != 0 || strings.ToValidUTF8(s.Name, "") != s.Name {
				t.Errorf("got %+v", s)
			}
		}
		sent := 0
		if otlp.ReadJSON(bytes.NewReader(file), func(otlp.Span) error { sent++; return nil }) == nil && len(inText) < sent && !bytes.Contains(file, []byte("\n")) {
			t.Errorf("a request of %d spans has %d as a file", sent, len(inText))
		}
	})
}
