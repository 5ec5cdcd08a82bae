package events

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// This file has the forms of a time and of a duration that rules 2 add.

// firstEpochMillis tells milliseconds from seconds: it is 1973 in the one and 5138 in the other.
const firstEpochMillis = 1e11

var (
	// As text an epoch time needs nine digits, so that 20260302 is not taken for one.
	epochTime = regexp.MustCompile(`^(\d{1,15}(\.\d{1,20})?([eE]\+?\d\d?)?|"\d{9,15}(\.\d{1,20})?")$`)
	// The groups are the date, the minute, the seconds, the offset and the zone's name.
	looseTime = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(Z|[-+]\d\d:?\d\d)? ?(GMT|UTC|\[[\w/+-]+\])?$`)
)

// parseLooseTime reads what [ParseTime] does, and also a time in epoch seconds or
// milliseconds, with no seconds, or with a zone's name at the end.
func parseLooseTime(v jsontext.Value) (time.Time, bool) {
	var usual time.Time // It needs no copy of the text.
	if bytes.HasSuffix(v, []byte(`Z"`)) && usual.UnmarshalJSON(v) == nil && usual.Year() >= 1 {
		return usual, true
	}
	text := asContent(v)
	if t, err := ParseTime(text); err == nil {
		return t, true
	}
	if epochTime.Match(v) {
		return parseEpoch(text)
	}
	for _, layout := range [...]string{"Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 UTC"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, t.Year() >= 1
		}
	}
	part := looseTime.FindStringSubmatch(text)
	if part == nil {
		return time.Time{}, false
	}
	// A place's offset must be given, since tables of zones change and a decoder must not.
	offset, zone := part[4], strings.ToUpper(strings.Trim(part[5], "[]"))
	if offset == "" && zone != "" && zone != "UTC" && zone != "GMT" {
		return time.Time{}, false
	}
	t, err := ParseTime(part[1] + "T" + part[2] + cmp.Or(part[3], ":00") + offset)
	return t, err == nil
}

// parseEpoch is exact, which a float would not be to the nanosecond.
func parseEpoch(number string) (time.Time, bool) {
	n, _ := new(big.Rat).SetString(number)
	if n.Cmp(big.NewRat(firstEpochMillis, 1)) >= 0 {
		n.Quo(n, big.NewRat(1000, 1))
	}
	if n.Cmp(big.NewRat(lastTime.Unix(), 1)) > 0 {
		return time.Time{}, false
	}
	secs, rest := new(big.Int).QuoRem(n.Num(), n.Denom(), new(big.Int))
	nanos := rest.Quo(rest.Mul(rest, big.NewInt(1e9)), n.Denom())
	return time.Unix(secs.Int64(), nanos.Int64()).UTC(), true
}

// lacksZone reports whether a readable time is a date and a time of day alone.
func lacksZone(v jsontext.Value) bool {
	const dateLen = len(`"2006-01-02T`)
	return len(v) > dateLen && v[0] == '"' && v[5] == '-' && v[len(v)-2] != 'Z' && strings.Trim(string(v[dateLen:]), `0123456789:.,"`) == ""
}

// durationForms each have a group for each of their units.
var durationForms = []struct {
	pattern *regexp.Regexp
	units   []time.Duration
}{
	{
		regexp.MustCompile(strings.ReplaceAll(`(?i)^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(\d+(?:\.\d+)?)`)),
		[]time.Duration{365 * day, 30 * day, 7 * day, day, time.Hour, time.Minute, time.Second},
	},
	{regexp.MustCompile(`^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`), []time.Duration{time.Hour, time.Minute, time.Second}},
}

// parseDuration reads a duration that is above zero. From rules 2 on it may also
// be in ISO 8601, or hh:mm:ss.
func (r Rules) parseDuration(text string) (d Duration, _ error) {
	nanos, err := parseNanos(text)
	if err != nil && r >= Rules2 {
		nanos, err = parseOtherNanos(text)
	}
	if err = cmp.Or(err, d.set(nanos)); err == nil && d == 0 {
		err = errDuration
	}
	return d, err
}

func parseOtherNanos(text string) (nanos float64, _ error) {
	for _, form := range durationForms {
		if groups := form.pattern.FindStringSubmatch(text); groups != nil {
			for i, unit := range form.units {
				n, _ := strconv.ParseFloat(groups[i+1], 64) // A unit that is left out gives 0.
				nanos += float64(n * float64(unit))         // The conversion forbids fusing, which some processors would round otherwise.
			}
			return nanos, nil
		}
	}
	return 0, errDuration
}
