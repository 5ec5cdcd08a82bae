package pack_test

import (
	"encoding/hex"
	"errors"
	"math/big"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/state/pack"
	"github.com/keepword/keepword/internal/testenv"
)

type plain struct {
	Text    string
	Count   uint64
	Signed  int
	Ratio   float64
	Flag    bool
	Bytes   []byte
	Digest  [4]byte
	Pair    [2]int64
	Texts   []string
	ByName  map[string]*int
	Nothing struct{}
}

type row struct {
	Plain plain
	At    time.Time
	Own   spelt
}

// spelt has a field that only its own methods can reach.
type spelt struct{ n int64 }

func (s spelt) MarshalJSON() ([]byte, error) { return big.NewInt(s.n).MarshalJSON() }

func (s *spelt) UnmarshalJSON(text []byte) error {
	var n big.Int
	err := n.UnmarshalJSON(text)
	s.n = n.Int64()
	return err
}

var codec = pack.For[row]()

var rows = rapid.Custom(func(t *rapid.T) row {
	at := time.Unix(rapid.Int64Range(-62135596800, 253402300799).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds"))
	return row{rapid.Make[plain]().Draw(t, "plain"), at.UTC(), spelt{rapid.Int64().Draw(t, "own")}}
})

func TestAValueComesBack(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		want := rows.Draw(t, "row")
		packed := codec.Append(nil, &want)
		got, err := codec.Unpack(packed)
		clear(packed)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(spelt{})); diff != "" || err != nil {
			t.Fatal(diff, err)
		}
	})
}

func TestBytesThatAreCutOrTooManyAreRefused(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		packed := codec.Append(nil, new(rows.Draw(t, "row")))
		for _, damaged := range [][]byte{packed[:rapid.IntRange(0, len(packed)-1).Draw(t, "cut")], append(packed, 0)} {
			if _, err := codec.Unpack(damaged); !errors.Is(err, pack.ErrDamaged) {
				t.Fatalf("%x gave %v", damaged, err)
			}
		}
	})
}

// Stores hold these bytes, so they change only with the stores' format.
func TestTheBytes(t *testing.T) {
	r := row{plain{Text: "hi", Count: 300, Signed: -1, Ratio: 0.5, Flag: true, Texts: []string{}}, time.Time{}.Add(time.Second + 5), spelt{7}}
	const want = "026869" + "ac02" + "01" + "3fe0000000000000" + "01" + "00" + "00000000" + "0000" + "01" + "00" + "0205" + "0137"
	if got := hex.EncodeToString(codec.Append(nil, &r)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
