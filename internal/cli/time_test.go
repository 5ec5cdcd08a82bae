package cli

import (
	"testing"
	"time"

	"github.com/keepword/keepword/internal/adapter/when"
	"github.com/spf13/pflag"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 12, 25, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"2h": "12-25 08:00", "90m ago": "12-25 08:30", "now": "12-25 10:00",
		"9:30": "12-25 07:30", "18:00": "12-24 16:00", "6 PM": "12-24 16:00", "today 18:00": "12-25 16:00",
		"today": "12-24 22:00", "Yesterday": "12-23 22:00", "yesterday 18:00": "12-24 16:00",
		"2026-12-20 18:00": "12-20 16:00", "2026-12-20T18:00": "12-20 16:00", "2026-12-20 18:00Z": "12-20 18:00",
		"2026-12-20": "12-20 00:00", "2026-12-20 18:00:00": "12-20 18:00", "2026-12-20T18:00:00+01:00": "12-20 17:00",
		"": "", "2026": "", "25:00": "", "12/11/2026": "", "now then": "", "yesterday evening": "",
	} {
		got := ""
		if at, ok := when.Parse(text, now, true); ok {
			got = at.UTC().Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestTwoTimesOfDayAreOnOneDay(t *testing.T) {
	for _, args := range [][]string{{"--since", "23:58", "--until", "23:59"}, {"--until", "11:59pm", "--since", "11:58 pm"}} {
		var since, until time.Time
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		windowFlags(flags, &since, &until)
		if err := flags.Parse(args); err != nil || until.Sub(since) != time.Minute {
			t.Errorf("%q is from %v until %v: %v", args, since, until, err)
		}
	}
}
