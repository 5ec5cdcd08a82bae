package formats

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/keepword/keepword/internal/text/textfile"
)

// A gzipped file may unpack to freeBytes, and beyond that to maxRatio times its size.
const (
	freeBytes = 64 << 20
	maxRatio  = 250
)

// A source is a file that is read twice: its start, and then the whole. In between
// it is closed, as a folder may have thousands, unless it is a pipe.
type source struct {
	path     string
	progress io.Writer
	size     int64 // -1 for a pipe.
	file     *os.File
	pipe     io.Reader
}

func (s *source) sample(stdin io.Reader) (start []byte, err error) {
	r := stdin
	s.size = -1
	if s.path != "-" {
		if s.file, err = os.Open(s.path); err != nil {
			return nil, err
		}
		r = s.file
		if info, err := s.file.Stat(); err == nil && info.Mode().IsRegular() {
			s.size = info.Size()
			defer s.Close()
		}
	}
	if start, err = io.ReadAll(io.LimitReader(r, sampleBytes)); err != nil {
		return nil, fmt.Errorf("read %s: %w", s.path, err)
	}
	if s.size < 0 {
		s.pipe = io.MultiReader(bytes.NewReader(start), r)
	}
	return start, nil
}

// open returns the file as it was saved.
func (s *source) open(ctx context.Context) (_ *counter, err error) {
	r := s.pipe
	if r == nil {
		s.file, err = os.Open(s.path)
		r = s.file
	}
	return &counter{io.TeeReader(r, s.progress), 0, func(int64) error { return ctx.Err() }}, err
}

// unpack returns the file's bytes or its text.
func (s *source) unpack(ctx context.Context, binary bool) (io.ReadCloser, error) {
	saved, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	decode := textfile.Decode
	if binary {
		decode = textfile.Unpack
	}
	plain, err := decode(saved)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.path, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{&counter{plain, 0, func(read int64) error {
		if read > freeBytes+maxRatio*saved.read {
			return fmt.Errorf("it unpacks to over %d times its size; if it is what it should be, unpack it first", maxRatio)
		}
		return nil
	}}, s}, nil
}

// Close may be called at any time, and more than once.
func (s *source) Close() error {
	_ = s.file.Close() // It was only read.
	return nil
}

// A counter reads for as long as check allows.
type counter struct {
	r     io.Reader
	read  int64
	check func(read int64) error
}

func (c *counter) Read(p []byte) (int, error) {
	if err := c.check(c.read); err != nil {
		return 0, err
	}
	n, err := c.r.Read(p)
	c.read += int64(n)
	return n, err
}
