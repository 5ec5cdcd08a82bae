package otlp

import (
	"errors"
	"io"
	"strconv"
	"strings"
)

// A group's spans are held until its resource is read, which may come after them,
// but not beyond this many bytes.
const maxHeld = 64 << 20

// A jsonReader finds spans in OTLP's JSON, and in Tempo's and Jaeger's.
type jsonReader struct {
	*tokens
	take  func(Span) error
	other func() // Hears of a record with no spans in it, such as one of logs.
}

// ReadJSON calls take with each span of an ExportTraceServiceRequest, up to the first error.
func ReadJSON(request io.Reader, take func(Span) error) error {
	r := jsonReader{newTokens(request), take, func() {}}
	r.object(func(key string) {
		if key == "resourceSpans" || key == "resource_spans" {
			r.array(r.resourceSpans)
		} else {
			r.skip()
		}
	})
	if _, err := r.in.ReadToken(); !errors.Is(err, io.EOF) {
		r.fail(errors.New("it must be one JSON object"))
	}
	return r.err
}

// all reads every value up to the end.
func (r jsonReader) all() error {
	for r.err == nil {
		if r.in.PeekKind() == 0 {
			if _, err := r.in.ReadToken(); !errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				r.fail(err)
			}
			break
		}
		r.export()
	}
	return r.err
}

// export reads a request, an export, or an array of either.
func (r jsonReader) export() {
	r.budget.spent = 0
	if r.in.StackDepth() > MaxDepth {
		r.fail(errDepth)
	}
	if r.in.PeekKind() == '[' {
		r.array(r.export)
		return
	}
	found, jaeger := false, group{r: r}
	r.object(func(key string) {
		switch camel(key) {
		case "resourceSpans", "batches":
			r.array(r.resourceSpans)
		case "trace", "result", "data":
			r.export()
		case "spans":
			r.array(func() { jaeger.add(r.jaegerSpan()) })
		case "processes":
			jaeger.resources = r.jaegerProcesses()
		default:
			r.skip()
			return
		}
		found = true
	})
	jaeger.flush()
	if !found && r.err == nil {
		r.other()
	}
}

// camel also takes the keys of protobuf's own spelling.
func camel(key string) string {
	first, rest, ok := strings.Cut(key, "_")
	if !ok || rest == "" || len(key) > 32 {
		return key
	}
	return first + strings.ToUpper(rest[:1]) + camel(rest[1:])
}

// A group is spans, and the resources that they name.
type group struct {
	r         jsonReader
	resources map[string]Attributes
	held      []heldSpan
	bytes     int
}

type heldSpan struct {
	Span
	resource string
}

func (g *group) add(s Span, resource string) {
	const overhead = 512
	if g.r.err != nil {
		return
	}
	g.held, g.bytes = append(g.held, heldSpan{s, resource}), g.bytes+g.r.budget.spent+overhead
	g.r.budget.spent = 0
	if g.resources != nil || g.bytes > maxHeld {
		g.flush()
	}
}

func (g *group) flush() {
	for _, s := range g.held {
		s.Resource = g.resources[s.resource]
		if err := g.r.take(s.Span); err != nil {
			g.r.err = err
			break
		}
	}
	g.held, g.bytes = g.held[:0], 0
}

func (r jsonReader) resourceSpans() {
	g := group{r: r}
	r.object(func(key string) {
		switch camel(key) {
		case "resource":
			resource := Attributes{}
			r.within("attributes", func() { r.addAttribute(resource) })
			g.resources = map[string]Attributes{"": resource}
		case "scopeSpans", "instrumentationLibrarySpans":
			r.array(func() { r.within("spans", func() { g.add(r.span(), "") }) })
		default:
			r.skip()
		}
	})
	g.flush()
}

func (r jsonReader) span() Span {
	s := Span{Attributes: Attributes{}}
	r.object(func(key string) {
		switch camel(key) {
		case "traceId":
			s.Trace = parseID(r.text(), traceIDBytes)
		case "spanId":
			s.ID = parseID(r.text(), spanIDBytes)
		case "parentSpanId":
			s.Parent = parseID(r.text(), spanIDBytes)
		case "name":
			s.Name = r.text()
		case "kind":
			kind := r.text()
			s.Served = s.Served || isEnum(kind, kindServer, "SERVER") || isEnum(kind, kindConsumer, "CONSUMER")
		case "flags":
			s.Served = r.number()&parentRemote != 0 || s.Served
		case "startTimeUnixNano":
			s.Start = r.number()
		case "endTimeUnixNano":
			s.End = r.number()
		case "attributes":
			r.array(func() { r.addAttribute(s.Attributes) })
		case "events":
			r.array(func() { s.addEvent(r.event()) })
		case "status":
			r.status(&s)
		default:
			r.skip()
		}
	})
	return s
}

// isEnum reports whether text is a value's number, in any form, or its name, with any prefix.
func isEnum(text string, number float64, name string) bool {
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && n == number || strings.HasSuffix(strings.ToUpper(text), name)
}

func (r jsonReader) status(s *Span) {
	r.object(func(key string) {
		switch key {
		case "code":
			s.Failed = isEnum(r.text(), statusError, "ERROR")
		case "message":
			s.Status = r.text()
		default:
			r.skip()
		}
	})
}

func (r jsonReader) event() (name string, attributes Attributes) {
	attributes = Attributes{}
	r.object(func(key string) {
		switch key {
		case "name":
			name = r.text()
		case "attributes":
			r.array(func() { r.addAttribute(attributes) })
		default:
			r.skip()
		}
	})
	return name, attributes
}

func (r jsonReader) addAttribute(to Attributes) {
	key, v := r.pair(0)
	to[key] = v.text
}

func (r jsonReader) pair(depth int) (key string, v value) {
	r.object(func(name string) {
		switch name {
		case "key":
			key = r.text()
		case "value":
			v = r.value(depth)
		default:
			r.skip()
		}
	})
	return key, v
}

func (r jsonReader) value(depth int) (v value) {
	if depth > MaxDepth {
		r.fail(errDepth)
	}
	if r.in.PeekKind() != '{' {
		return value{text: r.text()} // Jaeger's are bare.
	}
	r.object(func(kind string) {
		var items list
		switch kind = camel(kind); {
		case r.in.PeekKind() == 'n':
			r.skip()
		case kind == "stringValue", kind == "bytesValue":
			v = value{text: r.text()}
		case kind == "boolValue", kind == "intValue", kind == "doubleValue":
			v = value{r.text(), true}
		case kind == "arrayValue":
			r.within("values", func() { items.add(r.value(depth + 1)) })
			v = items.between("[", "]")
		case kind == "kvlistValue":
			r.within("values", func() { items.addPair(r.pair(depth + 1)) })
			v = items.between("{", "}")
		default:
			r.skip()
		}
	})
	return v
}
