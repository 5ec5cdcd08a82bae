package test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/minio/highwayhash"
)

// A stored is one record in JetStream's file store, as someone with the disk
// would read it:
//
//	length(4) seq(8) time(8) subject-length(2) subject [header-length(4) header] data checksum(8)
type stored struct {
	seq, time             uint64
	subject, header, data []byte
}

const hasHeader = 1 << 31

var le = binary.LittleEndian

// rewrite edits a small stream of a stopped system on disk, and mends the
// checksums so that the server notices nothing.
func (s *system) rewrite(stream string, edit func([]stored) []stored) {
	s.t.Helper()
	dir := filepath.Join(s.dir, "nats", "jetstream", "KEEPWORD", "streams", stream, "msgs")
	var records []stored
	for block := must(os.ReadFile(filepath.Join(dir, "1.blk"))); len(block) > 0; {
		length := le.Uint32(block)
		r, rest := stored{seq: le.Uint64(block[4:]), time: le.Uint64(block[12:])}, block[22:length&^hasHeader-8]
		r.subject, rest = rest[:le.Uint16(block[20:])], rest[le.Uint16(block[20:]):]
		if length&hasHeader != 0 {
			r.header, rest = rest[4:4+le.Uint32(rest)], rest[4+le.Uint32(rest):]
		}
		r.data, block = rest, block[length&^hasHeader:]
		records = append(records, r)
	}
	key := sha256.Sum256([]byte(stream + "-1"))
	var block []byte
	for _, r := range edit(records) {
		place := le.AppendUint64(le.AppendUint64(nil, r.seq), r.time)
		body, flag := slices.Concat(le.AppendUint16(nil, uint16(len(r.subject))), r.subject), uint32(0)
		if r.header != nil {
			body, flag = append(le.AppendUint32(body, uint32(len(r.header))), r.header...), hasHeader
		}
		sum := must(highwayhash.New64(key[:]))
		sum.Write(slices.Concat(place, r.subject, r.header, r.data))
		whole := slices.Concat(place, body, r.data, sum.Sum(nil))
		block = append(le.AppendUint32(block, uint32(4+len(whole))|flag), whole...)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "1.blk"), block, 0o600), os.RemoveAll(filepath.Join(dir, "index.db"))); err != nil {
		s.t.Fatal(err)
	}
}

// find returns the place of the first record that holds every text.
func find(t *testing.T, records []stored, texts ...string) int {
	t.Helper()
	i := slices.IndexFunc(records, func(r stored) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(r.data, []byte(text)) })
	})
	if i < 0 {
		t.Fatalf("no record holds %q", texts)
	}
	return i
}

// replace changes a text in the first record that holds it.
func (s *system) replace(stream, old, with string) {
	s.t.Helper()
	s.rewrite(stream, func(records []stored) []stored {
		r := &records[find(s.t, records, old)]
		r.data = bytes.Replace(r.data, []byte(old), []byte(with), 1)
		return records
	})
}
