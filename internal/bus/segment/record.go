package segment

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"
)

// A Record is a NATS message as its stream had it.
type Record struct {
	Seq     uint64
	Time    time.Time
	Subject string
	Header  map[string][]string
	Data    []byte
}

// Encode returns the record as the first of a frame, not compressed.
func (r Record) Encode() []byte { return r.appendAfter(nil, Record{}) }

func (r Record) nanos() int64 {
	if r.Seq == 0 {
		return 0
	}
	return r.Time.UnixNano()
}

func (r Record) appendAfter(b []byte, before Record) []byte {
	b = binary.AppendUvarint(b, r.Seq-before.Seq)
	b = binary.AppendVarint(b, r.nanos()-before.nanos())
	b = appendText(b, r.Subject)
	var values uint64
	for _, all := range r.Header {
		values += uint64(len(all))
	}
	b = binary.AppendUvarint(b, values)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			b = appendText(appendText(b, name), value)
		}
	}
	return appendText(b, r.Data)
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// Decode returns the records of a frame that is not compressed. They share its memory.
func Decode(plain []byte) (records []Record, _ error) {
	in := reader{rest: plain}
	for before := (Record{}); len(in.rest) > 0; {
		r := Record{Seq: before.Seq + number(&in, binary.Uvarint)}
		r.Time = time.Unix(0, before.nanos()+number(&in, binary.Varint)).UTC()
		r.Subject = string(in.text())
		for values := number(&in, binary.Uvarint); values > 0 && !in.failed; values-- {
			if r.Header == nil {
				r.Header = map[string][]string{}
			}
			name := string(in.text())
			r.Header[name] = append(r.Header[name], string(in.text()))
		}
		r.Data = in.text()
		records, before = append(records, r), r
	}
	if in.failed {
		return nil, ErrDamaged
	}
	return records, nil
}

// A reader has nothing left once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (in *reader) take(n uint64, ok bool) (taken []byte) {
	if !ok || n > uint64(len(in.rest)) {
		in.rest, in.failed = nil, true
		return nil
	}
	taken, in.rest = in.rest[:n:n], in.rest[n:]
	return taken
}

func (in *reader) text() []byte { return in.take(number(in, binary.Uvarint), true) }

func number[N uint64 | int64](in *reader, read func([]byte) (N, int)) N {
	n, size := read(in.rest)
	in.take(uint64(size), size > 0)
	return n
}
