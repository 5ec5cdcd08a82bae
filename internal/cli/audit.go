package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/web"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

const (
	maxWarnings = 20
	never       = events.Duration(100 * 365 * 24 * time.Hour)
)

func auditCommand() *cobra.Command {
	var (
		o         audit.Options
		source    settings.Loader
		artefacts string
		page      string
		strict    bool
		doubts    bool
	)
	cmd := &cobra.Command{
		Use: "audit FILE...", Short: "Judge files of events, traces or transcripts, or read a bundle, with no server",
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(checkPage(page, args), arguments(1, -1)(cmd, args))
		},
		Example: "  keepword audit conversation.jsonl\n  keepword audit --strict --artefacts out/ run-*.jsonl.gz\n" +
			"  keepword audit --html report.html conversation.jsonl\n  keepword audit --html week.html --key keepword.pub week.jsonl.gz",
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	out := withReport(cmd)
	flags.Var(timeFlag{t: &o.Now}, "now", "move the clock on to this time at the end")
	flags.StringVar(&artefacts, "artefacts", "", "the folder that is the artefact store")
	flags.BoolVar(&strict, "strict", false, "exit with status 1 on any finding or rejection")
	flags.BoolVar(&doubts, "doubts", false, "rank the DONEs that have no check or review; traces and transcripts get that anyway, unless with --json")
	flags.StringVar(&page, "html", "", "also write the dashboard's view to this `FILE`, as one page; with - it takes the place of the report")
	o.Rules = events.NewestRules
	flags.Var(rulesFlag{&o.Rules}, "rules", "the version of the rules to judge by")
	source.Flags(flags)
	in, readKeys := withInputs(cmd, &source), withKeys(cmd)
	in.options.Bundle = true

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := source.Load("")
		if err != nil {
			return err
		}
		o.Settings = s.Rules
		if len(s.Rules.Checks) > 0 {
			note(cmd, "warning: an audit asks none of the checks in the settings")
		}
		if artefacts != "" {
			root, err := os.OpenRoot(artefacts)
			if err != nil {
				return fmt.Errorf("--artefacts: %w", err)
			}
			defer root.Close()
			o.Artefacts = root.FS()
		}
		if err := in.open(args, o.Rules, s); err != nil {
			return err
		}
		if in.files.OnlyObserved() && o.Settings.Stall == events.DefaultSettings().Stall && !flags.Changed("stall") {
			o.Settings.Stall = never // An observed agent was never asked for a STATUS.
		}
		doubts = doubts || in.files.HasObserved() && !out.json && !flags.Changed("doubts")
		o.Texts, o.Runs = page != "", doubts || page != "" && !flags.Changed("doubts")
		o.OnlyReport = !o.Texts && !o.Runs
		result, err := auditInputs(in, readKeys, o)
		if err != nil {
			return err
		}
		r, err := result.Report(cmd.Context(), out.depth())
		r.Notes = result.notes
		shown := web.Audit{Reader: result.Reader, Files: args, Notes: result.notes}
		if err == nil && o.Runs {
			var cases []doubt.Case
			cases, err = result.Cases(cmd.Context())
			adviser := doubt.NewAdviser(cases)
			shown.Doubts, shown.Quality = adviser.Rank(cases), &adviser.Quality
		}
		if doubts {
			r.Doubts, r.DoubtQuality = shown.Doubts, shown.Quality
		}
		if err == nil && page != "" {
			err = writePage(cmd, page, shown)
		}
		empty := r.Messages == 0 && len(r.Rejected) == 0 && !result.broken // Its report would read as all being well.
		if err == nil && page != "-" && (!empty || out.json) {
			err = out.show(r)
		}
		switch {
		case err != nil:
			return err
		case result.broken:
			return against(true)
		case r.Messages == 0 && len(r.Rejected) > 0:
			return fmt.Errorf("no message could be read; %s: %s", r.Rejected[0].Place(), r.Rejected[0].Reason)
		case r.Messages == 0:
			return errNoMessage
		}
		return against(strict && len(r.Findings)+len(r.Rejected) > 0)
	}
	return cmd
}

// audited is the state that a command's files give.
type audited struct {
	audit.State
	notes  []string // What a reader must know to weigh it.
	broken bool     // It is of a bundle that does not hold.
}

func auditInputs(in *inputs, readKeys func(required bool) ([]string, error), o audit.Options) (audited, error) {
	defer in.Close()
	keys, err := readKeys(false)
	switch {
	case err != nil:
		return audited{}, err
	case in.files.Recorded != nil:
		return auditBundle(in, keys, o)
	case keys != nil:
		return audited{}, errors.New("--key is for a bundle from `keepword export`, and nothing signs other files")
	}
	result, err := auditFiles(in, o)
	return audited{State: result}, err
}

func auditFiles(in *inputs, o audit.Options) (audit.State, error) {
	warnings := 0
	o.Present = time.Now().UTC()
	o.Warn = func(warning string) {
		warnings++
		if warnings <= maxWarnings {
			in.note("warning: %s", warning)
		}
	}
	r, err := audit.Run(in.cmd.Context(), in.files.Entries(), o)
	if warnings > maxWarnings {
		in.note("warning: and %d more like these", warnings-maxWarnings)
	}
	return r, err
}

// A reportOutput is how a command prints a report.
type reportOutput struct {
	*output
	all *bool
}

// withReport adds the flags that say how to print a report.
func withReport(cmd *cobra.Command) reportOutput {
	return reportOutput{withOutput(cmd), cmd.Flags().Bool("all", false, "show every row of long lists")}
}

func (o reportOutput) depth() report.Depth {
	if o.json {
		return report.Whole
	}
	return report.Printed
}

func (o reportOutput) show(r report.Report) error {
	return o.print(r, func(p *screen.Printer) { r.Print(p, *o.all) })
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report", Short: "Report on a running system, once it has caught up", Args: arguments(0, 0),
		Example: "  keepword report\n  keepword report --since yesterday\n  keepword report --json",
	}
	out := withReport(cmd)
	var since, until time.Time
	windowFlags(cmd.Flags(), &since, &until)
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if !since.Before(cmp.Or(until, time.Now())) {
			return fmt.Errorf("--since is %s, which is not before --until or the present", report.When(since))
		}
		r, err := report.GatherWithin(cmd.Context(), c, out.depth(), since, until)
		if err != nil {
			return err
		}
		return out.show(r)
	})
}
