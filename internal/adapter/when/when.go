// Package when reads a time as a person types it.
package when

import (
	"cmp"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
)

// Parse reads a bare date, and a time to the second, as keepword prints them: in UTC
// unless they say otherwise. The looser forms are in the zone of now. With past, a time
// of day that is yet to come is yesterday's.
func Parse(text string, now time.Time, past bool) (time.Time, bool) {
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
