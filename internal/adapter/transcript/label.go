package transcript

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

// labels reads the field in which runs say how they went.
type labels struct {
	field string // With dots between the keys of objects within objects.

	runs, absent, unclear, unfinished int
}

// in returns a run's label, or nil.
func (l *labels) in(run jsontext.Value) jsontext.Value {
	if l.field == "" {
		return nil
	}
	return lookUp(run, l.field)
}

// of returns the review that a run's label makes, with its text, or none.
func (l *labels) of(value jsontext.Value, done bool) (verdict events.Opinion, text string) {
	if l.field == "" {
		return "", ""
	}
	l.runs++
	var label loose
	_ = label.UnmarshalJSON(value) // One that is absent stays empty.
	switch verdict = opinionOf(string(label)); {
	case label == "":
		l.absent++
	case verdict == "":
		l.unclear++
	case !done:
		l.unfinished++
	default:
		return verdict, fmt.Sprintf("%s is %s", l.field, label)
	}
	return "", ""
}

func lookUp(value jsontext.Value, path string) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(value, &members, lenient) != nil {
		return nil
	}
	if key, rest, nested := strings.Cut(path, "."); nested && members[path] == nil {
		return lookUp(members[key], rest)
	}
	return members[path]
}

func opinionOf(label string) events.Opinion {
	label = strings.ToLower(strings.TrimSpace(label))
	if number, err := strconv.ParseFloat(label, 64); err == nil {
		label = fmt.Sprint(number)
	}
	switch label {
	case "1", "true", "yes", "pass", "passed", "success", "resolved", "correct":
		return events.Endorse
	case "0", "false", "no", "fail", "failed", "failure", "unresolved", "incorrect":
		return events.Challenge
	}
	return ""
}

func (l *labels) finish(note func(format string, args ...any)) error {
	if l.runs > 0 && l.absent == l.runs {
		return fmt.Errorf("--outcome: no run has a value under %.64q; write info.reward for a field within info", l.field)
	}
	for _, left := range []struct {
		runs int
		why  string
	}{
		{l.absent, "it is absent"},
		{l.unclear, "it is not 1 or 0, true or false, pass or fail"},
		{l.unfinished, "they did not end in DONE"},
	} {
		if left.runs > 0 {
			note("%s makes no review of %d of the %d runs, since %s", l.field, left.runs, l.runs, left.why)
		}
	}
	return nil
}
