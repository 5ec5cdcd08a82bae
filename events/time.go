package events

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// ParseTime reads an RFC 3339 time. It also takes a space for the T, and reads
// a time with no zone as UTC. A leap second is the last instant of its minute.
func ParseTime(s string) (time.Time, error) {
	s = strings.ToUpper(s)
	if len(s) > 10 && s[10] == ' ' {
		s = s[:10] + "T" + s[11:]
	}
	var leap bool
	if len(s) >= 19 && s[16:19] == ":60" {
		s, leap = s[:17]+"59"+s[19:], true
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700"} {
		// An offset can push the year outside what RFC 3339 can write.
		if t, err := time.Parse(layout, s); err == nil && t.UTC().Year() >= 1 && t.UTC().Year() <= 9999 {
			if leap {
				t = t.Truncate(time.Second).Add(time.Second - 1)
			}
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("must be an RFC 3339 time, such as 2026-03-02T09:00:00Z")
}

// A Duration is a span of time, written as a number of seconds or in the units
// ms, s, m, h and d: "90", "1h30m", "180d". It is at most 3650 days.
type Duration time.Duration

var (
	seconds  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	unitTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)(ms|s|m|h|d)`)
	units    = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}

	errDuration = errors.New(`must be a positive number of seconds or a duration in ms, s, m, h and d, such as "1h30m"`)
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	nanos, err := parseNanos(string(text))
	if err != nil {
		return err
	}
	if nanos > float64(maxDuration) {
		return errors.New("must be at most 3650 days")
	}
	*d = Duration(math.Round(nanos))
	return nil
}

func parseNanos(s string) (nanos float64, err error) {
	if seconds.MatchString(s) {
		n, _ := strconv.ParseFloat(s, 64) // Out of range gives +Inf, which is refused later.
		return n * float64(time.Second), nil
	}
	for {
		term := unitTerm.FindStringSubmatch(s)
		if term == nil {
			return 0, errDuration
		}
		n, _ := strconv.ParseFloat(term[1], 64)
		nanos += n * float64(units[term[2]])
		if s = s[len(term[0]):]; s == "" {
			return nanos, nil
		}
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	var text []byte
	left := time.Duration(d)
	for _, unit := range [...]string{"d", "h", "m"} {
		if n := left / units[unit]; n > 0 {
			text = fmt.Appendf(text, "%d%s", n, unit)
			left %= units[unit]
		}
	}
	if left != 0 || text == nil {
		text = append(strconv.AppendFloat(text, float64(left)/1e9, 'f', -1, 64), 's')
	}
	return string(text)
}
