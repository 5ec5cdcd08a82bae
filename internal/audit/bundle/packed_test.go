package bundle

import (
	"bytes"
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/proof"
)

var packedSample = proof.Record{
	Envelope: proof.Envelope{
		Stream: "S", Seq: 1, Subject: "s", Time: time.Time{}.Add(time.Second), Kind: "k", Channel: "c", CorrelationID: "i", Input: 2, Private: true,
		Link: &events.Link{Agent: "a", Index: 3, PrevHash: "p", Hash: "h", Holdout: true},
	},
	Digest: []byte("d"), Nonce: []byte("n"), Text: []byte("\r\n"), Bytes: []byte{0},
}

// A server and a command of different releases agree on these bytes by the number in PackedType.
func TestAPackedRecordsBytes(t *testing.T) {
	const want = "00" + "00000022" + "0153" + "01" + "0173" + "0200" + "016b" + "0163" + "0169" + "02" + "01" +
		"01" + "0161" + "03" + "0170" + "0168" + "01" + "00" + "0264" + "026e" + "030d0a" + "0200"
	if got := hex.EncodeToString(appendPacked(nil, &packedSample)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func packedBundle() []byte {
	records := appendPacked(appendPacked(nil, &packedSample), &packedSample)
	return slices.Concat([]byte(`{"header":{"format":"`+format+`"}}`+"\n"), records, []byte(`{"end":true}`))
}

func readRecords(text []byte) (records []proof.Record, _ error) {
	for line, err := range Read(bytes.NewReader(text)) {
		if err != nil {
			return nil, err
		}
		if line.Record != nil {
			records = append(records, *line.Record)
		}
	}
	return records, nil
}

func TestAPackedBundleIsReadWholeOrRefused(t *testing.T) {
	whole := packedBundle()
	got, err := readRecords(whole)
	if diff := cmp.Diff([]proof.Record{packedSample, packedSample}, got); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
	for n := range whole {
		if _, err := readRecords(whole[:n]); err == nil {
			t.Errorf("its first %d bytes were taken for a bundle", n)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(packedBundle())
	f.Fuzz(func(_ *testing.T, text []byte) { _, _ = readRecords(text) })
}
