package segment_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/bus/segment"
)

func bytesOf(file []byte, p segment.Part) []byte { return file[p.Offset : p.Offset+p.Size] }

func TestRecordsComeBackAndDamageIsFound(t *testing.T) {
	var file bytes.Buffer
	w, random := segment.NewWriter(&file, "MESSAGES"), rand.New(rand.NewPCG(1, 1))
	var want, got []segment.Record
	for seq := uint64(5); seq < 3000; seq += 1 + random.Uint64N(3) {
		// A clock may be set back, and a body need be no text.
		r := segment.Record{Seq: seq, Time: time.Unix(1e9, random.Int64N(1e12)).UTC(), Subject: "a.\xff", Data: bytes.Repeat([]byte{byte(seq)}, 1+random.IntN(2000))}
		if seq%2 == 0 {
			r.Header = map[string][]string{"b": {"1", ""}, "A": {"2"}}
		}
		if want = append(want, r); w.Add(r) != nil {
			t.Fatal("it cannot be written")
		}
	}
	at, err1 := w.Close()
	index, err2 := segment.ReadIndex(at, bytesOf(file.Bytes(), at))
	if err := errors.Join(err1, err2); err != nil || len(index.Frames) < 3 {
		t.Fatalf("%d frames: %v", len(index.Frames), err)
	}
	for _, frame := range index.Frames {
		packed := bytesOf(file.Bytes(), frame.Part)
		records, err := frame.Records(packed)
		if got = append(got, records...); err != nil || index.From(frame.Last)[0] != frame || index.From(frame.First)[0] != frame {
			t.Errorf("%+v is not found or read: %v", frame, err)
		}
		packed[len(packed)/2]++
		if _, err := frame.Records(packed); !errors.Is(err, segment.ErrDamaged) {
			t.Errorf("a changed frame gives %v", err)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("the records that come back are not those that went in")
	}
}

func FuzzDecode(f *testing.F) {
	whole := segment.Record{Seq: 3, Time: time.Unix(1, 0), Subject: "s", Header: map[string][]string{"h": {"v"}}, Data: []byte("body")}.Encode()
	for n := range whole {
		f.Add(whole[:n+1])
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		records, err := segment.Decode(plain)
		if cut := len(plain) > 0 && len(plain) < len(whole) && bytes.HasPrefix(whole, plain); cut && err == nil {
			t.Errorf("a record that is cut short gives %+v", records)
		}
	})
}
