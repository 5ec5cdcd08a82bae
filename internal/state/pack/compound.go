package pack

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"unsafe"
)

// A field is a codec for what lies at an offset in a struct.
type field struct {
	codec
	offset uintptr
}

// fieldsOf lists the fields of a struct, with those of a struct within it in its place.
func fieldsOf(t reflect.Type, offset uintptr) (fields []field) {
	for f := range t.Fields() {
		switch {
		case !f.IsExported():
			panic("pack: cannot pack the unexported field " + t.String() + "." + f.Name)
		case isPlainStruct(f.Type):
			fields = append(fields, fieldsOf(f.Type, offset+f.Offset)...)
		default:
			fields = append(fields, field{codecOf(f.Type), offset + f.Offset})
		}
	}
	return fields
}

func structsOf(t reflect.Type) codec {
	fields := fieldsOf(t, 0)
	return codec{
		func(b []byte, p unsafe.Pointer) []byte {
			for _, f := range fields {
				b = f.write(b, unsafe.Add(p, f.offset))
			}
			return b
		},
		func(r *reader, p unsafe.Pointer) {
			for _, f := range fields {
				f.read(r, unsafe.Add(p, f.offset))
			}
		},
	}
}

// reflected returns the codec of a type that is reached through reflection, which
// allocates as the garbage collector needs it done.
func reflected(t reflect.Type, write func([]byte, reflect.Value) []byte, read func(*reader, reflect.Value)) codec {
	return codec{
		func(b []byte, p unsafe.Pointer) []byte { return write(b, reflect.NewAt(t, p).Elem()) },
		func(r *reader, p unsafe.Pointer) { read(r, reflect.NewAt(t, p).Elem()) },
	}
}

// nilable makes a codec quick for nil, which is a 0, and calls it only for other values.
// The first word of a pointer, a map or a slice is nil only if the value is.
func nilable(c codec) codec {
	return codec{
		func(b []byte, p unsafe.Pointer) []byte {
			if *(*unsafe.Pointer)(p) == nil {
				return append(b, 0)
			}
			return c.write(b, p)
		},
		func(r *reader, p unsafe.Pointer) {
			if len(r.rest) > 0 && r.rest[0] == 0 {
				r.rest = r.rest[1:]
			} else {
				c.read(r, p)
			}
		},
	}
}

func (c codec) writeEach(b []byte, first unsafe.Pointer, size uintptr, n int) []byte {
	for i := range uintptr(n) {
		b = c.write(b, unsafe.Add(first, i*size))
	}
	return b
}

func (c codec) readEach(r *reader, first unsafe.Pointer, size uintptr, n int) {
	for i := range uintptr(n) {
		c.read(r, unsafe.Add(first, i*size))
	}
}

func arraysOf(t reflect.Type) codec {
	element, size, n := codecOf(t.Elem()), t.Elem().Size(), t.Len()
	return codec{
		func(b []byte, p unsafe.Pointer) []byte { return element.writeEach(b, p, size, n) },
		func(r *reader, p unsafe.Pointer) { element.readEach(r, p, size, n) },
	}
}

func slicesOf(t reflect.Type) codec {
	element, size := codecOf(t.Elem()), t.Elem().Size()
	return reflected(t,
		func(b []byte, v reflect.Value) []byte {
			return element.writeEach(appendLength(b, v.Len()), v.UnsafePointer(), size, v.Len())
		},
		func(r *reader, v reflect.Value) {
			if n, ok := r.length(); ok {
				v.Set(reflect.MakeSlice(t, n, n))
				element.readEach(r, v.UnsafePointer(), size, n)
			}
		})
}

func byteArrays(n int) codec {
	return codec{
		func(b []byte, p unsafe.Pointer) []byte { return append(b, unsafe.Slice((*byte)(p), n)...) },
		func(r *reader, p unsafe.Pointer) { copy(unsafe.Slice((*byte)(p), n), r.bytes(uint64(n))) },
	}
}

var byteSlices = codec{
	func(b []byte, p unsafe.Pointer) []byte {
		v := *(*[]byte)(p)
		return append(appendLength(b, len(v)), v...)
	},
	func(r *reader, p unsafe.Pointer) {
		if n, ok := r.length(); ok {
			*(*[]byte)(p) = bytes.Clone(r.bytes(uint64(n)))
		}
	},
}

func mapsOf(t reflect.Type) codec {
	pair := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	pairs := structsOf(pair)
	return reflected(t,
		func(b []byte, v reflect.Value) []byte {
			b = appendLength(b, v.Len())
			p := reflect.New(pair)
			for it := v.MapRange(); it.Next(); {
				p.Elem().Field(0).SetIterKey(it)
				p.Elem().Field(1).SetIterValue(it)
				b = pairs.write(b, p.UnsafePointer())
			}
			return b
		},
		func(r *reader, v reflect.Value) {
			n, ok := r.length()
			if ok {
				v.Set(reflect.MakeMap(t))
			}
			for range n {
				p := reflect.New(pair)
				pairs.read(r, p.UnsafePointer())
				v.SetMapIndex(p.Elem().Field(0), p.Elem().Field(1))
			}
		})
}

func pointersTo(t reflect.Type) codec {
	target := codecOf(t)
	return codec{
		func(b []byte, p unsafe.Pointer) []byte { return target.write(append(b, 1), *(*unsafe.Pointer)(p)) },
		func(r *reader, p unsafe.Pointer) {
			if r.uint() != 0 {
				v := reflect.New(t).UnsafePointer()
				*(*unsafe.Pointer)(p) = v
				target.read(r, v)
			}
		},
	}
}

func appendLength(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)+1) }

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
