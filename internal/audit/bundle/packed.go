package bundle

import (
	"bufio"
	"encoding/binary"

	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state/pack"
)

// PackedType is the media type of a bundle whose records are packed and not JSON,
// which spares a replay of a running system the quoting and unquoting of every text.
// Its other lines are as ever. In place of a record's line it has:
//
//	a zero byte, the length of the rest in four bytes, a [proof.Record] as [pack] writes it
//
// It is never kept as a file. Any change to that type needs a new number here, and
// a server that does not know the number that it is asked for answers in JSON.
const PackedType = "application/vnd.keepword.bundle.packed-1"

const (
	packedMark        = 0 // No JSON has it.
	packedPrefixBytes = 5
)

var packedRecords = pack.For[proof.Record]()

func appendPacked(b []byte, r *proof.Record) []byte {
	start := len(b)
	b = packedRecords.Append(append(b, packedMark, 0, 0, 0, 0), r)
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-packedPrefixBytes))
	return b
}

func isPacked(line []byte) bool { return len(line) > 0 && line[0] == packedMark }

func unpack(line []byte) (Line, error) {
	r := new(proof.Record)
	return Line{Record: r}, packedRecords.UnpackTo(r, line[min(len(line), packedPrefixBytes):])
}

// splitPacked is a [bufio.SplitFunc] for lines and packed records.
func splitPacked(data []byte, atEOF bool) (advance int, token []byte, _ error) {
	if !isPacked(data) {
		return bufio.ScanLines(data, atEOF)
	}
	if len(data) >= packedPrefixBytes {
		if size := uint64(binary.BigEndian.Uint32(data[1:])) + packedPrefixBytes; size <= uint64(len(data)) {
			return int(size), data[:size], nil
		}
	}
	return 0, nil, nil // If no more comes, the bundle lacks its end.
}
