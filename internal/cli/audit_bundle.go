package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/internal/audit"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/text/screen"
)

// bundleFlags are those of audit that mean anything for verdicts that are already made.
var bundleFlags = []string{"key", "html", "json", "all", "strict", "doubts"}

func auditBundle(in *inputs, keys []string, o audit.Options) (a audited, err error) {
	in.cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		if f.Changed && !slices.Contains(bundleFlags, f.Name) {
			err = fmt.Errorf("--%s is not for a bundle, whose verdicts are shown as recorded; `keepword replay --settings` tries others", f.Name)
		}
	})
	if err != nil {
		return a, err
	}
	result, v, err := audit.Recorded(in.cmd.Context(), in.files.Recorded, keys, o)
	if err != nil {
		return a, err
	}
	return audited{result, bundleNotes(v, keys != nil), len(v.Faults) > 0}, nil
}

func bundleNotes(v replay.Verification, keyed bool) (notes []string) {
	for _, f := range v.Faults {
		notes = append(notes, fmt.Sprintf("THE RECORD DOES NOT HOLD, so do not rely on this report: %s.", f.Detail))
	}
	checked := fmt.Sprintf("These are the verdicts in a bundle of %s. %d of its %s match a signed checkpoint", selectionText(v.Selection), v.Signed, screen.Count(v.Records, "record"))
	if !keyed {
		checked += ", by a key that only the bundle vouches for (give --key)"
	}
	if v.Midway {
		checked += ". None was recomputed, since the rules cannot start in the middle of the record."
	} else {
		checked += fmt.Sprintf(", and %s came out as recorded.", screen.Count(v.Recomputed, "fact"))
	}
	notes = append(notes, checked)
	if text := startText(v); text != "" {
		notes = append(notes, text)
	}
	if v.Midway || v.Hashed > 0 || v.Selection.Channel != "" {
		notes = append(notes, "Trust and counts here rest only on what the bundle shows, which may be a verdict without its DONE. Work that nothing happened to within it is not listed, even if it was still owed.")
	}
	if v.Unjudged.Count > 0 {
		notes = append(notes, fmt.Sprintf("%s had not been judged when the bundle was made, so there may be more findings.", screen.Count(v.Unjudged.Count, "record")))
	}
	return notes
}
