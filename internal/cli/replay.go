package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write a bundle of the record that an auditor can check offline", Args: arguments(0, 0),
		Example: "  keepword export | gzip > record.jsonl.gz\n  keepword export --channel shop --until 2026-04-01 > shop.jsonl",
	}
	var s bundle.Selection
	cmd.Flags().BoolVar(&s.Full, "full", false, "show holdouts and rejected messages too")
	cmd.Flags().StringVar(&s.Channel, "channel", "", "show the text of this channel only")
	cmd.Flags().Var(timeFlag{t: &s.Since, past: true}, "since", "only what was stored from this time on")
	cmd.Flags().Var(timeFlag{t: &s.Until}, "until", "show the text of what was stored before this time")
	withOutput(cmd) // A bundle is JSON Lines either way.
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if screen.IsTerminal(cmd.OutOrStdout()) {
			return fmt.Errorf("a bundle is for a file: %s > record.jsonl", cmd.CommandPath())
		}
		body, err := c.Export(cmd.Context(), s, false)
		if err != nil {
			return err
		}
		defer body.Close()
		return bundle.Copy(cmd.OutOrStdout(), body)
	})
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay", Short: "Recompute everything from the messages, and compare it with the record", Args: arguments(0, 0),
		Example: "  keepword replay\n  keepword replay --from\n  keepword replay --until 2026-03-02T09:00:00Z\n  keepword replay --settings stricter.toml\n" +
			"  keepword replay --bundle record.jsonl.gz --key keepword.pub",
	}
	var o replay.Options
	file := cmd.Flags().String("bundle", "", "check this bundle, with no server; needs --key")
	from := cmd.Flags().Bool("from", false, "start from the newest snapshot, and check only what came after it")
	witnessed := cmd.Flags().StringArray("checkpoint", nil, "also hold the record to this checkpoint, kept elsewhere")
	other := cmd.Flags().String("settings", "", "also show what trust would be under this settings file")
	cmd.Flags().Var(timeFlag{t: &o.Until}, "until", "replay up to this time, and show the state then")
	cmd.MarkFlagsMutuallyExclusive("from", "bundle")
	readKeys, out := withKeys(cmd), withOutput(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) (err error) {
		if o.Keys, err = readKeys(*file != ""); err != nil {
			return err
		}
		for _, name := range *witnessed {
			checkpoint, _, err := readCheckpoint(cmd, name, o.Keys)
			o.Witnessed = append(o.Witnessed, checkpoint)
			if err != nil {
				return err
			}
		}
		if *other != "" {
			if o.Settings, err = settings.RulesOf(*other); err != nil {
				return err
			}
		}
		result, err := replayFrom(cmd, c, *file, *from, o)
		return show(out, result, cmp.Or(err, against(len(result.Faults) > 0)), func(p *screen.Printer, r replay.Verification) { printReplay(p, r, len(o.Keys) > 0) })
	})
}

func replayFrom(cmd *cobra.Command, c api.Client, file string, fromSnapshot bool, o replay.Options) (replay.Verification, error) {
	var in io.ReadCloser
	var err error
	if file != "" {
		in, err = open(cmd, file)
	} else {
		in, err = c.ExportPacked(cmd.Context(), fromSnapshot)
	}
	if err != nil {
		return replay.Verification{}, err
	}
	defer in.Close()
	shown := time.Now()
	o.Progress = func(step string, records uint64) {
		if time.Since(shown) > 5*time.Second {
			shown = time.Now()
			note(cmd, "%s: %d records", step, records)
		}
	}
	return replay.Run(cmd.Context(), in, o)
}

func printReplay(p *screen.Printer, r replay.Verification, keyed bool) {
	if len(r.Faults) == 0 {
		p.Line("The record holds.")
	} else {
		p.Line("THE RECORD DOES NOT HOLD.")
	}
	for _, f := range r.Faults {
		p.Line("  %s: %s", f.Kind, f.Detail)
	}
	if r.BrokenOff {
		p.Line("The replay could go no further, so there may be more.")
		return
	}
	p.Heading("Checked")
	p.Line("  %d of %s match a signed checkpoint. The newest is of %s, and nothing here tells of later ones.",
		r.Signed, screen.Count(r.Records, "record"), report.When(r.Through))
	if !keyed && r.Key != "" {
		p.Line("  The key is the system's own word, so give --key to hold it to one that you trust: %s", r.Key)
	}
	if r.NotSigned != "" {
		p.Line("  By its own word, the system is signing no checkpoint: %s", r.NotSigned)
	}
	if !r.Midway {
		p.Line("  %s came out as recorded.", screen.Count(r.Recomputed, "fact"))
	} else {
		p.Line("  No fact was recomputed, since the rules cannot start in the middle of the record.")
	}
	if r.Snapshots > 0 {
		p.Line("  So did the newest snapshot.")
	}
	if text := startText(r); text != "" {
		p.Line("  %s", text)
	}
	if r.Closed > 0 {
		p.Line("  %s outside the bundle's selection (%s) show only envelope and digest.", screen.Count(r.Closed, "record"), selectionText(r.Selection))
	}
	for _, t := range []struct {
		replay.Tally
		what string
	}{
		{r.Redacted, "Redacted"}, {r.ByPolicy, "Judged otherwise by a user's policy"},
		{r.Unseen, "Taken as recorded, for want of their text"}, {r.Unjudged, "Not judged yet"},
	} {
		if t.Count > 0 {
			p.Line("  %s: %d; the first is %s", t.what, t.Count, t.First)
		}
	}
	if r.State != nil {
		p.Heading("The state then")
		r.State.Print(p, false)
	}
	printWhatIf(p, r.WhatIf)
	if len(r.WhatIf) > 0 && r.From != nil && r.From.Through > 0 {
		p.Line("  Only what came after the snapshot was judged again. What came before counts as it was recorded.")
	}
	if len(r.WhatIf) > 0 && r.Unseen.Count > 0 {
		p.Line("  Warning: a DONE whose text is redacted or closed cannot be checked again, so it counts for nothing here. Part of the change may be that.")
	}
}

// startText says what a replay took on the signer's word, if it began after the record does.
func startText(r replay.Verification) string {
	switch {
	case r.Hashed == 0:
		return ""
	case r.From == nil || r.From.Through == 0:
		return fmt.Sprintf("%s outside it are there only as hashes.", screen.Count(r.Hashed, "record"))
	}
	why := ""
	if r.From.Forgotten {
		why = ", up to which the record is forgotten"
	}
	return fmt.Sprintf("It starts after #%d of %s%s. The state there stands on a signed snapshot, and %s outside it are there only as hashes.",
		r.From.Through, report.When(r.From.Time), why, screen.Count(r.Hashed, "record"))
}

func selectionText(s bundle.Selection) string {
	text := cmp.Or(s.Channel, "every channel")
	if !s.Since.IsZero() {
		text += " since " + report.When(s.Since)
	}
	if !s.Until.IsZero() {
		text += " until " + report.When(s.Until)
	}
	if !s.Full {
		text += ", without holdouts"
	}
	return text
}

func printWhatIf(p *screen.Printer, changes []replay.Change) {
	if len(changes) == 0 {
		return
	}
	var scores []trust.Score
	rows := [][]string{{"AGENT", "RECORDED", "WOULD BE", "CHANGE"}}
	for _, c := range changes {
		scores = append(scores, c.WhatIf)
		rows = append(rows, []string{
			c.WhatIf.Agent, fmt.Sprintf("%.2f", c.Recorded.Score), fmt.Sprintf("%.2f", c.WhatIf.Score), fmt.Sprintf("%+.2f", c.WhatIf.Score-c.Recorded.Score),
		})
	}
	p.Heading("Trust under those settings and the default policy")
	p.Table("  ", rows)
	p.Heading("What would stand behind it")
	report.PrintScores(p, "  ", "AGENT", scores)
}
