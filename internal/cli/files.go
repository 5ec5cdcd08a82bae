package cli

import (
	"fmt"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/formats"
	"github.com/keepword/keepword/internal/service/settings"
)

// inputs are a command's files, with a display of how many bytes are read.
type inputs struct {
	*progress
	files   *formats.Set
	options formats.Options
}

// withInputs adds the flags that say how to read files. The loader has its own already.
func withInputs(cmd *cobra.Command, source *settings.Loader) *inputs {
	in, flags := new(inputs), cmd.Flags()
	flags.StringVar(&in.options.Format, "format", "", "read every file as one of "+strings.Join(formats.Names(), ", ")+"; without it, each file's start decides")
	source.ObservedFlags(flags)
	in.progress = newProgress(cmd, 0, in.describe, progressbar.OptionSetDescription("reading"), progressbar.OptionShowBytes(true))
	return in
}

// open opens files and folders. If it succeeds, call Close.
func (in *inputs) open(names []string, rules events.Rules, s settings.Settings) (err error) {
	o := in.options
	o.Rules, o.Observed, o.Stdin, o.Progress, o.Note = rules, s.Observed, in.cmd.InOrStdin(), in, in.note
	if in.files, err = formats.Open(in.cmd.Context(), names, o); err == nil {
		in.total = in.files.Bytes
	}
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
	in.files.Close()
}
