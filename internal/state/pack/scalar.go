package pack

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"reflect"
	"time"
	"unsafe"
)

var scalars = map[reflect.Kind]codec{
	reflect.Int: {
		func(b []byte, p unsafe.Pointer) []byte { return binary.AppendVarint(b, int64(*(*int)(p))) },
		func(r *reader, p unsafe.Pointer) { *(*int)(p) = int(r.int()) },
	},
	reflect.Int64: {
		func(b []byte, p unsafe.Pointer) []byte { return binary.AppendVarint(b, *(*int64)(p)) },
		func(r *reader, p unsafe.Pointer) { *(*int64)(p) = r.int() },
	},
	reflect.Uint64: {
		func(b []byte, p unsafe.Pointer) []byte { return binary.AppendUvarint(b, *(*uint64)(p)) },
		func(r *reader, p unsafe.Pointer) { *(*uint64)(p) = r.uint() },
	},
	reflect.Bool: {
		func(b []byte, p unsafe.Pointer) []byte { return appendBool(b, *(*bool)(p)) },
		func(r *reader, p unsafe.Pointer) { *(*bool)(p) = r.uint() != 0 },
	},
	reflect.Float64: {
		func(b []byte, p unsafe.Pointer) []byte {
			return binary.BigEndian.AppendUint64(b, math.Float64bits(*(*float64)(p)))
		},
		func(r *reader, p unsafe.Pointer) {
			var bits [8]byte
			copy(bits[:], r.bytes(8))
			*(*float64)(p) = math.Float64frombits(binary.BigEndian.Uint64(bits[:]))
		},
	},
	reflect.String: {
		func(b []byte, p unsafe.Pointer) []byte { return appendText(b, *(*string)(p)) },
		func(r *reader, p unsafe.Pointer) { *(*string)(p) = r.text(r.uint()) },
	},
}

var yearOne = time.Time{}.Unix()

var times = codec{
	func(b []byte, p unsafe.Pointer) []byte {
		t := (*time.Time)(p)
		return binary.AppendUvarint(binary.AppendVarint(b, t.Unix()-yearOne), uint64(t.Nanosecond()))
	},
	func(r *reader, p unsafe.Pointer) {
		*(*time.Time)(p) = time.Unix(r.int()+yearOne, int64(r.uint())).UTC()
	},
}

func marshalersOf(t reflect.Type) codec {
	return reflected(t,
		func(b []byte, v reflect.Value) []byte {
			text, _ := v.Addr().Interface().(json.Marshaler).MarshalJSON() // What fails here fails to be read.
			return appendText(b, text)
		},
		func(r *reader, v reflect.Value) {
			if v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(r.bytes(r.uint())) != nil {
				r.fail()
			}
		})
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

	// Strings are cut from a copy of some of the bytes, which is followed by so many more.
	copied   string
	uncopied int
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) int() int64 {
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1) // As [binary.Varint] does.
}

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.rest)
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

// leastCopied bytes at once let several short strings share one allocation.
const leastCopied = 192

func (r *reader) text(n uint64) string {
	from := r.rest
	size := len(r.bytes(n))
	if size == 0 {
		return ""
	}
	if len(r.rest) < r.uncopied {
		r.copied = string(from[:min(len(from), max(size, leastCopied))])
		r.uncopied = len(from) - len(r.copied)
	}
	return r.copied[len(r.copied)+r.uncopied-len(from):][:size]
}
