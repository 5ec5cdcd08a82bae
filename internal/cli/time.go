package cli

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
)

// windowFlags adds --since and --until.
func windowFlags(flags *pflag.FlagSet, since, until *time.Time) {
	var sinceText, untilText string
	// If since is a time of day that was yesterday's, so is an until that is later in the day.
	pair := func() {
		if isTimeOfDay(sinceText) && isTimeOfDay(untilText) {
			end, _ := parseTime(untilText, since.Local(), false)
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
	t, ok := parseTime(strings.TrimSpace(text), time.Now(), f.past)
	if !ok {
		return errors.New(`must be an RFC 3339 time, a date, a span back from now such as 2h, or a local time such as 18:00, yesterday or "2026-12-25 18:00"`)
	}
	*f.t = t.UTC()
	if f.then != nil {
		f.then(strings.TrimSpace(text))
	}
	return nil
}

// parseTime reads a bare date, and a time to the second, as keepword prints them: in UTC
// unless they say otherwise. The looser forms are in the zone of now.
func parseTime(text string, now time.Time, past bool) (time.Time, bool) {
	var ago events.Duration
	// A bare number is refused, since it may as well be a year or a Unix time.
	if span := strings.TrimSuffix(text, " ago"); strings.TrimRight(span, "dhms") != span && ago.UnmarshalText([]byte(span)) == nil {
		return now.Add(-time.Duration(ago)), true
	}
	for _, exact := range []string{text, text + "T00:00:00Z"} {
		if t, err := events.ParseTime(exact); err == nil {
			return t, true
		}
	}
	for _, layout := range []string{"2006-01-02 15:04", "2006-01-02 15:04Z07:00"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), "T", " ", 1), now.Location()); err == nil {
			return t, true
		}
	}

	day, clock, _ := strings.Cut(strings.ToLower(text), " ")
	switch day {
	case "now":
		return now, clock == ""
	case "yesterday":
		now, past = now.AddDate(0, 0, -1), false
	case "today":
		past = false
	default:
		clock = day + clock
		if clock == "" {
			return time.Time{}, false
		}
	}
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		if c, err := time.Parse(layout, cmp.Or(clock, "00:00")); err == nil {
			t := time.Date(now.Year(), now.Month(), now.Day(), c.Hour(), c.Minute(), c.Second(), 0, now.Location())
			if past && t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, true
		}
	}
	return time.Time{}, false
}
