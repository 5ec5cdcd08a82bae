// Package spool sorts more records than fit in memory.
package spool

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

// A Record is a value with the key that it is sorted by.
type Record struct {
	Key   string
	Value []byte
}

// A Sorter takes records, and then gives them back in order. Close it after use.
type Sorter struct {
	// Memory is how many bytes are held before they go to a temporary file; 0 for 32 MiB.
	Memory int

	held  []Record
	bytes int
	file  *os.File
	ends  []int64 // Where each sorted run in the file ends.
}

// Add keeps the value, which the caller must not change.
func (s *Sorter) Add(key string, value []byte) error {
	const overhead = 64
	s.held = append(s.held, Record{key, value})
	s.bytes += len(key) + cap(value) + overhead
	if s.bytes < cmp.Or(s.Memory, 32<<20) {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sort in a temporary file (TMPDIR says where): %w", err)
	}
	return nil
}

func (s *Sorter) sort() {
	slices.SortStableFunc(s.held, func(a, b Record) int { return cmp.Compare(a.Key, b.Key) })
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "keepword-sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file can lose its name, a kill leaves nothing behind.
	}
	s.sort()
	buffered := bufio.NewWriter(s.file)
	out := gob.NewEncoder(buffered)
	for _, r := range s.held {
		if err := out.Encode(r); err != nil {
			return err
		}
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.held, s.bytes, s.ends = nil, 0, append(s.ends, end)
	return err
}

// A run is sorted records, of which head is the next.
type run struct {
	head Record
	next func() (Record, error)
}

// All yields the records by key, and those of one key in the order that they came.
func (s *Sorter) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		runs := s.runs()
		advance := func(i int) (err error) {
			if runs[i].head, err = runs[i].next(); errors.Is(err, io.EOF) {
				runs = slices.Delete(runs, i, i+1)
				return nil
			}
			return err
		}
		var err error
		for i := len(runs) - 1; i >= 0 && err == nil; i-- {
			err = advance(i)
		}
		for err == nil && len(runs) > 0 {
			least := 0
			for i := range runs {
				if runs[i].head.Key < runs[least].head.Key {
					least = i
				}
			}
			if !yield(runs[least].head, nil) {
				return
			}
			err = advance(least)
		}
		if err != nil {
			yield(Record{}, fmt.Errorf("read a temporary file: %w", err))
		}
	}
}

func (s *Sorter) runs() (runs []run) {
	var start int64
	for _, end := range s.ends {
		in := gob.NewDecoder(io.NewSectionReader(s.file, start, end-start))
		runs = append(runs, run{next: func() (r Record, err error) {
			err = in.Decode(&r)
			return r, err
		}})
		start = end
	}
	s.sort()
	held := s.held
	return append(runs, run{next: func() (Record, error) {
		if len(held) == 0 {
			return Record{}, io.EOF
		}
		r := held[0]
		held = held[1:]
		return r, nil
	}})
}

// Close removes the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
