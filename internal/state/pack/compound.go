package pack

import (
	"bytes"
	"encoding/binary"
	"reflect"
)

func structsOf(t reflect.Type) codec {
	var fields []codec
	for f := range t.Fields() {
		if !f.IsExported() {
			panic("pack: cannot pack the unexported field " + t.String() + "." + f.Name)
		}
		fields = append(fields, codecOf(f.Type))
	}
	return codec{
		func(b []byte, v reflect.Value) []byte {
			for i, f := range fields {
				b = f.write(b, v.Field(i))
			}
			return b
		},
		func(r *reader, v reflect.Value) {
			for i, f := range fields {
				f.read(r, v.Field(i))
			}
		},
	}
}

func arraysOf(t reflect.Type) codec {
	element := codecOf(t.Elem())
	return codec{
		func(b []byte, v reflect.Value) []byte {
			for i := range v.Len() {
				b = element.write(b, v.Index(i))
			}
			return b
		},
		func(r *reader, v reflect.Value) {
			for i := range v.Len() {
				element.read(r, v.Index(i))
			}
		},
	}
}

func slicesOf(t reflect.Type) codec {
	elements := arraysOf(t)
	return codec{
		func(b []byte, v reflect.Value) []byte { return elements.write(appendLength(b, v), v) },
		func(r *reader, v reflect.Value) {
			if n, ok := r.length(); ok {
				v.Set(reflect.MakeSlice(t, n, n))
				elements.read(r, v)
			}
		},
	}
}

var byteArrays = codec{
	func(b []byte, v reflect.Value) []byte { return append(b, v.Bytes()...) },
	func(r *reader, v reflect.Value) { copy(v.Bytes(), r.bytes(uint64(v.Len()))) },
}

var byteSlices = codec{
	func(b []byte, v reflect.Value) []byte { return append(appendLength(b, v), v.Bytes()...) },
	func(r *reader, v reflect.Value) {
		if n, ok := r.length(); ok {
			v.SetBytes(bytes.Clone(r.bytes(uint64(n))))
		}
	},
}

func mapsOf(t reflect.Type) codec {
	pair := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	pairs := structsOf(pair)
	return codec{
		func(b []byte, v reflect.Value) []byte {
			b = appendLength(b, v)
			for key, value := range v.Seq2() {
				p := reflect.New(pair).Elem()
				p.Field(0).Set(key)
				p.Field(1).Set(value)
				b = pairs.write(b, p)
			}
			return b
		},
		func(r *reader, v reflect.Value) {
			n, ok := r.length()
			if ok {
				v.Set(reflect.MakeMap(t))
			}
			for range n {
				p := reflect.New(pair).Elem()
				pairs.read(r, p)
				v.SetMapIndex(p.Field(0), p.Field(1))
			}
		},
	}
}

func pointersTo(t reflect.Type) codec {
	target := codecOf(t)
	return codec{
		func(b []byte, v reflect.Value) []byte {
			b = appendBool(b, !v.IsNil())
			if !v.IsNil() {
				b = target.write(b, v.Elem())
			}
			return b
		},
		func(r *reader, v reflect.Value) {
			if r.uint() != 0 {
				v.Set(reflect.New(t))
				target.read(r, v.Elem())
			}
		},
	}
}

func appendLength(b []byte, v reflect.Value) []byte {
	if v.IsNil() {
		return append(b, 0)
	}
	return binary.AppendUvarint(b, uint64(v.Len())+1)
}

// length reports false for nil. It takes each element to need a byte at least.
func (r *reader) length() (n int, ok bool) {
	spelt := r.uint()
	if spelt > uint64(len(r.rest))+1 {
		r.fail()
	}
	if r.failed || spelt == 0 {
		return 0, false
	}
	return int(spelt - 1), true
}
