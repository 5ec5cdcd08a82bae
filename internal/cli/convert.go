package cli

import (
	"bufio"
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/service/settings"
)

var errNoMessage = errors.New("no message could be read, as there is none")

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "convert FILE...", Short: "Print the messages that traces and transcripts make, one to a line", Args: arguments(1, -1),
		Example: "  keepword convert trace.json\n  keepword convert --no-content runs/ > messages.jsonl",
	}
	var source settings.Loader
	source.FileFlag(cmd.Flags())
	in := withInputs(cmd, &source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := source.Load("")
		if err == nil {
			err = in.open(args, events.NewestRules, s)
		}
		if err != nil {
			return err
		}
		defer in.Close()
		out := bufio.NewWriter(cmd.OutOrStdout())
		printed, rejected := 0, 0
		for e, err := range in.files.Entries() {
			if err = cmp.Or(err, cmd.Context().Err()); err != nil {
				return err
			}
			if e.Invalid != nil {
				rejected++
				in.note("%s: %s", report.Rejected{File: e.File, Line: e.Line}.Place(), e.Invalid)
				continue
			}
			line, _ := jsontext.AppendFormat(nil, e.Text, jsontext.AllowInvalidUTF8(true)) // The decoder took it.
			if _, err := out.Write(append(line, '\n')); err != nil {
				return err
			}
			printed++
		}
		if printed == 0 && rejected > 0 {
			return errors.New("no message could be read")
		}
		if printed == 0 {
			return errNoMessage
		}
		return cmp.Or(out.Flush(), against(rejected > 0))
	}
	return cmd
}
