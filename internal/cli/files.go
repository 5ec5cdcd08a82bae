package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
)

// inputs are a command's event files, with a display of how many bytes are read.
type inputs struct {
	*progress
	files   []*eventfile.File
	closers []io.Closer
}

// openInputs opens every file before any is read, so that a misspelt name
// stops the command before it has done anything.
func openInputs(cmd *cobra.Command, names []string, rules events.Rules) (*inputs, error) {
	in := new(inputs)
	in.progress = newProgress(cmd, 0, in.describe, progressbar.OptionSetDescription("reading"), progressbar.OptionShowBytes(true))
	for _, name := range names {
		if err := in.open(name, rules); err != nil {
			in.Close()
			return nil, err
		}
	}
	return in, nil
}

func (in *inputs) open(name string, rules events.Rules) error {
	r, err := open(in.cmd, name)
	if err != nil {
		return err
	}
	in.closers = append(in.closers, r)
	if info, err := os.Stat(name); err == nil && name != "-" && info.Mode().IsRegular() && in.total >= 0 {
		in.total += info.Size()
	} else {
		in.total = -1
	}
	file, err := eventfile.Open(name, io.TeeReader(r, in), rules)
	in.files = append(in.files, file)
	return err
}

// Write counts what was read.
func (in *inputs) Write(p []byte) (int, error) {
	in.add(len(p))
	return len(p), nil
}

func (in *inputs) describe(read int64) string {
	if in.total > 0 {
		return fmt.Sprintf("read %d of %d MB", read/1e6, in.total/1e6)
	}
	return fmt.Sprintf("read %d MB", read/1e6)
}

// Close closes the files and takes the bar away.
func (in *inputs) Close() {
	in.close()
	for _, c := range in.closers {
		_ = c.Close()
	}
}
