// Package pack writes Go values as few bytes, for rows that only this release
// reads back. It writes no field names, so it is smaller and quicker than JSON.
//
// A value is its fields in order, with no names. So any change to a type changes
// its format, and whoever stores it must say so.
//
//	integer, bool   a varint
//	float           8 bytes
//	string          its length, then its bytes
//	slice, map      0 for nil or else its length plus 1, then its elements
//	pointer         0 for nil or else 1, then what it points to
//	time.Time       seconds since the year 1, then nanoseconds; it is read as UTC
//	json.Marshaler  its JSON, as a string
package pack

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"
	"unsafe"
)

// A Codec packs values of type V. It is safe for concurrent use.
type Codec[V any] struct{ codec }

// For returns the codec of a type. It panics if the type has an interface or an
// unexported field in it.
func For[V any]() Codec[V] { return Codec[V]{codecOf(reflect.TypeFor[V]())} }

// Append appends v, packed.
func (c Codec[V]) Append(b []byte, v *V) []byte { return c.write(b, unsafe.Pointer(v)) }

// ErrDamaged says that some bytes are not a packed value of the type.
var ErrDamaged = errors.New("it is damaged, or in another format")

// Unpack undoes [Codec.Append]. The result shares no memory with b.
func (c Codec[V]) Unpack(b []byte) (v V, _ error) {
	err := c.UnpackTo(&v, b)
	return v, err
}

// UnpackTo is [Codec.Unpack] into a zero value, which stays zero after an error.
func (c Codec[V]) UnpackTo(zero *V, b []byte) error {
	r := &reader{rest: b, uncopied: len(b)}
	c.read(r, unsafe.Pointer(zero))
	if r.failed || len(r.rest) > 0 {
		*zero = *new(V)
		return ErrDamaged
	}
	return nil
}

// A codec is given the address of a value of its type, and reads only into zero values.
// It does not take a reflect.Value, since finding each field of one costs more than packing it.
type codec struct {
	write func([]byte, unsafe.Pointer) []byte
	read  func(*reader, unsafe.Pointer)
}

func isPlainStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !t.Implements(reflect.TypeFor[json.Marshaler]())
}

func codecOf(t reflect.Type) codec {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return times
	case isPlainStruct(t):
		return structsOf(t)
	case kind == reflect.Struct:
		return marshalersOf(t)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return nilable(byteSlices)
	case kind == reflect.Slice:
		return nilable(slicesOf(t))
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return byteArrays(t.Len())
	case kind == reflect.Array:
		return arraysOf(t)
	case kind == reflect.Map:
		return nilable(mapsOf(t))
	case kind == reflect.Pointer:
		return nilable(pointersTo(t.Elem()))
	}
	if c, ok := scalars[t.Kind()]; ok {
		return c
	}
	panic("pack: cannot pack " + t.String())
}
