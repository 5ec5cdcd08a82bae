package memstore

import "encoding/binary"

// An address is a block's number from 1, and then where a row starts in the block.
type address uint64

const (
	addressBits = 36
	offsetBits  = 18
	blockBytes  = 1 << offsetBits
)

// A log is rows that never move or change. A row is its key's length, its
// value's length plus 1 or else 0 for none, its key and its value.
type log struct{ blocks [][]byte }

func (l *log) append(key, value []byte) address {
	size, last := 2*binary.MaxVarintLen32+len(key)+len(value), len(l.blocks)-1
	if last < 0 || len(l.blocks[last])+size > blockBytes {
		l.blocks, last = append(l.blocks, make([]byte, 0, max(size, blockBytes))), last+1
	}
	block, valueLen := l.blocks[last], 0
	if value != nil {
		valueLen = len(value) + 1
	}
	at := address(last+1)<<offsetBits | address(len(block))
	block = binary.AppendUvarint(binary.AppendUvarint(block, uint64(len(key))), uint64(valueLen))
	l.blocks[last] = append(append(block, key...), value...)
	return at
}

func (l *log) row(at address) (key, value []byte) {
	text := l.blocks[at>>offsetBits-1][at%blockBytes:]
	keyLen, n := binary.Uvarint(text)
	valueLen, m := binary.Uvarint(text[n:])
	key, text = text[n+m:][:keyLen], text[n+m:][keyLen:]
	if valueLen > 0 {
		value = text[:valueLen-1]
	}
	return key, value
}
