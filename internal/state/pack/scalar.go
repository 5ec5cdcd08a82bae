package pack

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"reflect"
	"time"
)

var scalars = map[reflect.Kind]codec{
	reflect.Int: ints, reflect.Int64: ints,
	reflect.Uint64: {
		func(b []byte, v reflect.Value) []byte { return binary.AppendUvarint(b, v.Uint()) },
		func(r *reader, v reflect.Value) { v.SetUint(r.uint()) },
	},
	reflect.Bool: {
		func(b []byte, v reflect.Value) []byte { return appendBool(b, v.Bool()) },
		func(r *reader, v reflect.Value) { v.SetBool(r.uint() != 0) },
	},
	reflect.Float64: {
		func(b []byte, v reflect.Value) []byte {
			return binary.BigEndian.AppendUint64(b, math.Float64bits(v.Float()))
		},
		func(r *reader, v reflect.Value) {
			var bits [8]byte
			copy(bits[:], r.bytes(8))
			v.SetFloat(math.Float64frombits(binary.BigEndian.Uint64(bits[:])))
		},
	},
	reflect.String: {
		func(b []byte, v reflect.Value) []byte { return appendText(b, v.String()) },
		func(r *reader, v reflect.Value) { v.SetString(string(r.bytes(r.uint()))) },
	},
}

var ints = codec{
	func(b []byte, v reflect.Value) []byte { return binary.AppendVarint(b, v.Int()) },
	func(r *reader, v reflect.Value) { v.SetInt(r.int()) },
}

var yearOne = time.Time{}.Unix()

var times = codec{
	func(b []byte, v reflect.Value) []byte {
		t := v.Addr().Interface().(*time.Time)
		return binary.AppendUvarint(binary.AppendVarint(b, t.Unix()-yearOne), uint64(t.Nanosecond()))
	},
	func(r *reader, v reflect.Value) {
		*v.Addr().Interface().(*time.Time) = time.Unix(r.int()+yearOne, int64(r.uint())).UTC()
	},
}

var marshalers = codec{
	func(b []byte, v reflect.Value) []byte {
		text, _ := v.Addr().Interface().(json.Marshaler).MarshalJSON() // What fails here fails to be read.
		return appendText(b, text)
	},
	func(r *reader, v reflect.Value) {
		if v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(r.bytes(r.uint())) != nil {
			r.fail()
		}
	},
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// A reader gives zeros from its first failure on.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) uint() uint64 { return number(r, binary.Uvarint) }
func (r *reader) int() int64   { return number(r, binary.Varint) }

func number[N uint64 | int64](r *reader, parse func([]byte) (N, int)) N {
	n, size := parse(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) bytes(n uint64) (b []byte) {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b, r.rest = r.rest[:n], r.rest[n:]
	return b
}
