package otlp

import "cmp"

// jaegerSpan reads a span of Jaeger's own JSON, and the name of its process.
func (r jsonReader) jaegerSpan() (s Span, process string) {
	const microsecond = 1000
	s.Attributes = Attributes{}
	var duration int64
	r.object(func(key string) {
		switch key {
		case "traceID":
			s.Trace = parseID(r.text(), traceIDBytes)
		case "spanID":
			s.ID = parseID(r.text(), spanIDBytes)
		case "operationName":
			s.Name = r.text()
		case "references":
			r.array(func() { s.Parent = cmp.Or(s.Parent, r.jaegerParent()) })
		case "startTime":
			s.Start = r.number() * microsecond
		case "duration":
			duration = r.number() * microsecond
		case "tags":
			r.array(func() { r.addAttribute(s.Attributes) })
		case "logs":
			r.array(func() {
				fields := Attributes{}
				r.within("fields", func() { r.addAttribute(fields) })
				s.addEvent(fields["event"], fields)
			})
		case "processID":
			process = r.text()
		default:
			r.skip()
		}
	})
	a := s.Attributes
	s.End, s.Status = s.Start+duration, a["otel.status_description"]
	s.Failed, s.Served = a["error"] == "true" || a["otel.status_code"] == "ERROR", a["span.kind"] == "server" || a["span.kind"] == "consumer"
	return s, process
}

// jaegerParent returns "" for a reference that is only a link.
func (r jsonReader) jaegerParent() string {
	var kind, id string
	r.object(func(key string) {
		switch key {
		case "refType":
			kind = r.text()
		case "spanID":
			id = parseID(r.text(), spanIDBytes)
		default:
			r.skip()
		}
	})
	if kind != "CHILD_OF" {
		return ""
	}
	return id
}

func (r jsonReader) jaegerProcesses() map[string]Attributes {
	processes := map[string]Attributes{}
	r.object(func(name string) {
		resource := Attributes{}
		processes[name] = resource
		r.object(func(key string) {
			switch key {
			case "serviceName":
				resource["service.name"] = r.text()
			case "tags":
				r.array(func() { r.addAttribute(resource) })
			default:
				r.skip()
			}
		})
	})
	return processes
}
