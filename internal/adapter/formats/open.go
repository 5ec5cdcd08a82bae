package formats

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/spool"
	"github.com/keepword/keepword/internal/text/textfile"
)

// sampleBytes is how much of a file decides its format.
const sampleBytes = 256 << 10

// ErrOldRules says that the rules in force cannot hold what adapters say.
var ErrOldRules = errors.New("traces and transcripts need rules 2")

// Options say how files are read.
type Options struct {
	Format   string // That of every file; empty to tell each by its start.
	Rules    events.Rules
	Observed observed.Options
	Outcome  string
	Bundle   bool      // The file may be a bundle, if it is the only one.
	Stdin    io.Reader // The file "-".
	Progress io.Writer // Gets the files' bytes as they are read.
	Note     func(format string, args ...any)
}

// A Set is files to be read together. Close it after use.
type Set struct {
	Options
	// Bytes is their size, or -1 if that cannot be known.
	Bytes int64
	// Recorded is the file if it is a bundle, and then there are no entries.
	Recorded io.Reader

	events    []*eventfile.File
	others    map[string][]observed.File // By format.
	added     map[string]bool            // The paths of those.
	converted spool.Sorter
	closers   []io.Closer
}

// Open finds the format of each file, and of each in a folder, before any is read, so
// that a misspelt name stops a command before it has done anything.
func Open(ctx context.Context, names []string, o Options) (*Set, error) {
	if o.Format != "" && !slices.Contains(Names(), o.Format) {
		return nil, fmt.Errorf("--format must be one of %s", strings.Join(Names(), ", "))
	}
	o.Bundle = o.Bundle && len(names) == 1
	s := &Set{Options: o, others: map[string][]observed.File{}, added: map[string]bool{}}
	for _, name := range names {
		var err error
		if info, _ := os.Stat(name); name != "-" && info != nil && info.IsDir() {
			err = s.addFolder(ctx, name)
		} else {
			err = s.add(ctx, name, false)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// OnlyObserved reports whether no file is in keepword's own format.
func (s *Set) OnlyObserved() bool { return len(s.events) == 0 }

// HasObserved reports whether any file is in another format than keepword's.
func (s *Set) HasObserved() bool { return len(s.others) > 0 }

// Close closes the files.
func (s *Set) Close() {
	s.converted.Close()
	for _, c := range s.closers {
		_ = c.Close()
	}
}

func (s *Set) addFolder(ctx context.Context, folder string) error {
	return filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		switch info, err := os.Stat(path); {
		case entry.IsDir() && entry.Name() == ".git":
			s.Note("%s: passed over", path)
			return fs.SkipDir
		case entry.IsDir():
		case err == nil && info.Mode().IsRegular():
			return s.add(ctx, path, true)
		default:
			s.Note("%s: passed over, as it is no ordinary file", path)
		}
		return nil
	})
}

func (s *Set) add(ctx context.Context, path string, inFolder bool) error {
	if s.added[filepath.Clean(path)] {
		return nil
	}
	src := &source{path: path, progress: s.Progress}
	s.closers = append(s.closers, src)
	start, err := src.sample(s.Stdin)
	if err != nil {
		return err
	}
	name, text := s.Format, observed.NewSample(path, head(start, textfile.Decode))
	if name == "" {
		name = detect(observed.Sample{Path: path, Start: head(start, textfile.Unpack)}, text)
	}
	switch format := named(name); {
	case name == "" && inFolder:
		s.Note("%s: passed over, as it is in no format that keepword reads", path)
		return nil
	case name == bundleFormat && s.Bundle && !inFolder:
		if s.Recorded, err = src.open(ctx); err != nil {
			return err
		}
	case format == nil:
		saved, err := src.open(ctx)
		if err != nil {
			return err
		}
		file, err := eventfile.Open(path, saved, s.Rules)
		if err != nil {
			return err
		}
		s.events = append(s.events, file)
	case format.Read == nil && inFolder:
		s.Note("%s: passed over: %s", path, format.Unread)
		return nil
	case format.Read == nil:
		return fmt.Errorf("%s cannot be read: %s", path, format.Unread)
	case s.Rules < events.Rules2:
		return fmt.Errorf("%s is in the format %s, and %w", path, name, ErrOldRules)
	default:
		if err := s.addObserved(ctx, format, src, text); err != nil {
			return err
		}
	}
	if s.Bytes >= 0 && src.size >= 0 {
		s.Bytes += src.size
	} else {
		s.Bytes = -1
	}
	return nil
}

func (s *Set) addObserved(ctx context.Context, format *observed.Format, src *source, text observed.Sample) error {
	file := observed.File{Path: src.path, Open: func() (io.ReadCloser, error) { return src.unpack(ctx, format.Binary) }}
	if format.Subagent != nil {
		file.Subagent = format.Subagent(text)
	}
	s.others[format.Name], s.added[filepath.Clean(src.path)] = append(s.others[format.Name], file), true
	if format.Beside == nil {
		return nil
	}
	for _, path := range format.Beside(src.path) {
		if err := s.add(ctx, path, true); err != nil {
			return err
		}
	}
	return nil
}

// head returns the start of what decode makes of a file's start. A fault comes again when it is read.
func head(saved []byte, decode func(io.Reader) (io.Reader, error)) []byte {
	r, err := decode(bytes.NewReader(saved))
	if err != nil {
		return nil
	}
	start, _ := io.ReadAll(io.LimitReader(r, sampleBytes))
	return start
}
