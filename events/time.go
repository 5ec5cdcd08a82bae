package events

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// lastTime is the last second that RFC 3339 can write.
var lastTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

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

type unit struct {
	name string
	size time.Duration
}

// units has ms before m, which it starts with.
var units = [...]unit{{"ms", time.Millisecond}, {"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}}

var (
	seconds = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

	errDuration = errors.New(`must be a positive number of seconds or a duration in ms, s, m, h and d, such as "1h30m"`)
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	nanos, err := parseNanos(string(text))
	if err != nil {
		return err
	}
	return d.set(nanos)
}

func (d *Duration) set(nanos float64) error {
	if nanos > float64(maxDuration) {
		return errors.New("must be at most 3650 days")
	}
	*d = Duration(math.Round(nanos))
	return nil
}

// parseNanos gives +Inf for a number that is out of range.
func parseNanos(s string) (nanos float64, err error) {
	if !strings.ContainsAny(s, "dhms") && seconds.MatchString(s) {
		n, _ := strconv.ParseFloat(s, 64)
		return n * float64(time.Second), nil
	}
	for {
		rest := strings.TrimLeft(s, "0123456789.")
		n, err := strconv.ParseFloat(s[:len(s)-len(rest)], 64)
		i := slices.IndexFunc(units[:], func(u unit) bool { return strings.HasPrefix(rest, u.name) })
		if i < 0 || errors.Is(err, strconv.ErrSyntax) {
			return 0, errDuration
		}
		nanos += n * float64(units[i].size)
		if s = rest[len(units[i].name):]; s == "" {
			return nanos, nil
		}
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	var text []byte
	left := time.Duration(d)
	for _, u := range units {
		if n := left / u.size; n > 0 && u.size > time.Second {
			text = append(strconv.AppendInt(text, int64(n), 10), u.name...)
			left %= u.size
		}
	}
	if left != 0 || text == nil {
		text = append(strconv.AppendFloat(text, float64(left)/1e9, 'f', -1, 64), 's')
	}
	return string(text)
}
