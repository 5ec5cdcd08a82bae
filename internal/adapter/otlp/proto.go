package otlp

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of fields in this file are those of opentelemetry-proto's trace.proto and common.proto.

var errNotProto = errors.New("it is not an export of spans in protobuf, or is cut short")

// A field is one of a message's. Its wire type says which of the two values it has.
type field struct {
	number protowire.Number
	bytes  []byte
	scalar uint64
}

func eachField(message []byte, do func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errNotProto
		}
		f, rest := field{number: number}, message[n:]
		switch kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(rest)
		case protowire.VarintType:
			f.scalar, n = protowire.ConsumeVarint(rest)
		case protowire.Fixed64Type:
			f.scalar, n = protowire.ConsumeFixed64(rest)
		case protowire.Fixed32Type:
			var v uint32
			v, n = protowire.ConsumeFixed32(rest)
			f.scalar = uint64(v)
		default:
			n = -1
		}
		if n < 0 {
			return errNotProto
		}
		if err := do(f); err != nil {
			return err
		}
		message = rest[n:]
	}
	return nil
}

// each calls do with the bytes of every field of that number.
func each(message []byte, number protowire.Number, do func([]byte) error) error {
	return eachField(message, func(f field) error {
		if f.number != number {
			return nil
		}
		return do(f.bytes)
	})
}

// ReadProto calls take with each span of an ExportTraceServiceRequest, up to the first error.
func ReadProto(request []byte, take func(Span) error) error {
	return each(request, 1, func(group []byte) error { return readResourceSpans(group, take) })
}

func readResourceSpans(group []byte, take func(Span) error) error {
	resource := Attributes{}
	if err := each(group, 1, func(r []byte) error { return each(r, 1, resource.addProto) }); err != nil {
		return err
	}
	return each(group, 2, func(scope []byte) error {
		return each(scope, 2, func(span []byte) error {
			if len(span) > MaxSpan {
				return errSpanSize
			}
			s := Span{Attributes: Attributes{}, Resource: resource}
			if err := eachField(span, s.setProto); err != nil {
				return err
			}
			return take(s)
		})
	})
}

func (s *Span) setProto(f field) error {
	switch f.number {
	case 1:
		s.Trace = idOf(f.bytes, traceIDBytes)
	case 2:
		s.ID = idOf(f.bytes, spanIDBytes)
	case 4:
		s.Parent = idOf(f.bytes, spanIDBytes)
	case 5:
		s.Name = f.text()
	case 6:
		s.Served = s.Served || f.scalar == kindServer || f.scalar == kindConsumer
	case 7:
		s.Start = int64(f.scalar)
	case 8:
		s.End = int64(f.scalar)
	case 9:
		return s.Attributes.addProto(f.bytes)
	case 11:
		return s.addProtoEvent(f.bytes)
	case 15:
		return eachField(f.bytes, func(f field) error {
			switch f.number {
			case 2:
				s.Status = f.text()
			case 3:
				s.Failed = f.scalar == statusError
			}
			return nil
		})
	case 16:
		s.Served = s.Served || f.scalar&parentRemote != 0
	}
	return nil
}

func (f field) text() string { return strings.ToValidUTF8(string(f.bytes), "\uFFFD") }

func (s *Span) addProtoEvent(event []byte) error {
	name, attributes := "", Attributes{}
	err := eachField(event, func(f field) error {
		switch f.number {
		case 2:
			name = f.text()
		case 3:
			return attributes.addProto(f.bytes)
		}
		return nil
	})
	s.addEvent(name, attributes)
	return err
}

func (a Attributes) addProto(pair []byte) error {
	key, v, err := protoPair(pair, 0)
	a[key] = v.text
	return err
}

func protoPair(pair []byte, depth int) (key string, v value, err error) {
	err = eachField(pair, func(f field) (err error) {
		switch f.number {
		case 1:
			key = f.text()
		case 2:
			v, err = protoValue(f.bytes, depth)
		}
		return err
	})
	return key, v, err
}

func protoValue(message []byte, depth int) (v value, err error) {
	if depth > MaxDepth {
		return v, errDepth
	}
	err = eachField(message, func(f field) (err error) {
		var items list
		switch f.number {
		case 1:
			v = value{text: f.text()}
		case 2:
			v = value{strconv.FormatBool(f.scalar != 0), true}
		case 3:
			v = value{strconv.FormatInt(int64(f.scalar), 10), true}
		case 4:
			v = value{jsontext.Float(math.Float64frombits(f.scalar)).String(), true}
		case 5:
			err = each(f.bytes, 1, func(item []byte) error {
				inner, err := protoValue(item, depth+1)
				items.add(inner)
				return err
			})
			v = items.between("[", "]")
		case 6:
			err = each(f.bytes, 1, func(pair []byte) error {
				key, inner, err := protoPair(pair, depth+1)
				items.addPair(key, inner)
				return err
			})
			v = items.between("{", "}")
		case 7:
			v = value{text: base64.StdEncoding.EncodeToString(f.bytes)}
		}
		return err
	})
	return v, err
}
