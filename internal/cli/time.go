package cli

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/keepword/keepword/internal/adapter/when"
	"github.com/spf13/pflag"
)

// windowFlags adds --since and --until.
func windowFlags(flags *pflag.FlagSet, since, until *time.Time) {
	var sinceText, untilText string
	// If since is a time of day that was yesterday's, so is an until that is later in the day.
	pair := func() {
		if isTimeOfDay(sinceText) && isTimeOfDay(untilText) {
			end, _ := when.Parse(untilText, since.Local(), false)
			if end.After(*since) {
				*until = end.UTC()
			}
		}
	}
	flags.Var(timeFlag{since, true, func(text string) { sinceText = text; pair() }}, "since", `from this time, such as 2h, 18:00, yesterday or "2026-12-25 18:00"`)
	flags.Var(timeFlag{until, false, func(text string) { untilText = text; pair() }}, "until", "before this time")
}

var isTimeOfDay = regexp.MustCompile(`^(?i)\d\d?((:\d\d){1,2}|(:\d\d)? ?[ap]m)$`).MatchString

// A timeFlag is a time as a person types it.
type timeFlag struct {
	t    *time.Time
	past bool              // A time of day that is yet to come is yesterday's.
	then func(text string) // If set, it is called once the time is.
}

func (timeFlag) Type() string { return "time" }

func (f timeFlag) String() string {
	if f.t.IsZero() {
		return ""
	}
	return f.t.Format(time.RFC3339)
}

func (f timeFlag) Set(text string) error {
	t, ok := when.Parse(strings.TrimSpace(text), time.Now(), f.past)
	if !ok {
		return errors.New(`must be an RFC 3339 time, a date, a span back from now such as 2h, or a local time such as 18:00, yesterday or "2026-12-25 18:00"`)
	}
	*f.t = t.UTC()
	if f.then != nil {
		f.then(strings.TrimSpace(text))
	}
	return nil
}
