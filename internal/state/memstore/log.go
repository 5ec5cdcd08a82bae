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

func (l *log) append(key, value []byte) {
	size, last := 2*binary.MaxVarintLen32+len(key)+len(value), len(l.blocks)-1
	if last < 0 || len(l.blocks[last])+size > blockBytes {
		l.blocks, last = append(l.blocks, make([]byte, 0, max(size, blockBytes))), last+1
	}
	block, valueLen := l.blocks[last], 0
	if value != nil {
		valueLen = len(value) + 1
	}
	block = binary.AppendUvarint(binary.AppendUvarint(block, uint64(len(key))), uint64(valueLen))
	l.blocks[last] = append(append(block, key...), value...)
}

func (l *log) row(at address) (key, value []byte) {
	key, value, _ = cutRow(l.blocks[at>>offsetBits-1][at%blockBytes:])
	return key, value
}

// A position is where in a log the next row is to be read.
type position struct{ block, offset int }

// next returns the row at p, and moves p past it. At the end it returns the address 0.
func (l *log) next(p *position) (at address, key []byte) {
	if p.block < len(l.blocks)-1 && p.offset == len(l.blocks[p.block]) {
		*p = position{block: p.block + 1}
	}
	if p.block == len(l.blocks) || p.offset == len(l.blocks[p.block]) {
		return 0, nil
	}
	at = address(p.block+1)<<offsetBits | address(p.offset)
	key, _, rest := cutRow(l.blocks[p.block][p.offset:])
	p.offset = len(l.blocks[p.block]) - len(rest)
	return at, key
}

func cutRow(text []byte) (key, value, rest []byte) {
	keyLen, n := binary.Uvarint(text)
	valueLen, m := binary.Uvarint(text[n:])
	key, rest = text[n+m:][:keyLen], text[n+m:][keyLen:]
	if valueLen > 0 {
		value, rest = rest[:valueLen-1], rest[valueLen-1:]
	}
	return key, value, rest
}
