package observed

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	// errorText is how an error starts: bare, in a block of text, or in a dict as Python prints it.
	errorText = regexp.MustCompile(`^(?:\[\{"type": ?"text", ?"text": ?")?(?:(?i:[\w.]*(?:error|exception))(?:(?: \d+)?:|$| (?:calling|executing|running|invoking)\b)|` +
		`An error occurred|Traceback \(most recent call last\)|\{'error': '[^'])`)
	// exitStatus is in the lines that a shell tool puts ahead of a command's output.
	exitStatus = regexp.MustCompile(`^(?:(?:Chunk ID|Wall time): .*\n)*(?:<returncode>|Exit code: |Process exited with code )(-?\d+)`)
)

// LooksFailed reports whether a tool's result says that the call failed, for formats
// that have no flag for it. It reads only the result's start, or its outermost keys,
// since a good result may well quote an error.
func LooksFailed(result string) bool {
	result = strings.TrimSpace(result)
	if status := exitStatus.FindStringSubmatch(start(result, 200)); status != nil {
		return status[1] != "0"
	}
	var fields struct {
		Error    jsontext.Value `json:"error"`
		IsError  jsontext.Value `json:"is_error,case:ignore"`
		ExitCode jsontext.Value `json:"exit_code,case:ignore"`
		Status   jsontext.Value `json:"status"`
		Success  jsontext.Value `json:"success"`
		OK       jsontext.Value `json:"ok"`
		Metadata jsontext.Value `json:"metadata"`
	}
	if !strings.HasPrefix(result, "{") || json.Unmarshal([]byte(result), &fields) != nil {
		return errorText.MatchString(start(result, 200))
	}
	var metadata struct {
		ExitCode jsontext.Value `json:"exit_code"`
	}
	if fields.Metadata != nil {
		_ = json.Unmarshal(fields.Metadata, &metadata) // It may be anything.
	}
	// A status of "failed" is left alone, since it may be that of what the tool looked up.
	return slices.ContainsFunc([]jsontext.Value{fields.Error, fields.IsError, fields.ExitCode, metadata.ExitCode}, saysSomething) ||
		strings.EqualFold(string(fields.Status), `"error"`) || fields.Success.Kind() == 'f' || fields.OK.Kind() == 'f'
}

// saysSomething reports whether a value is more than empty, false, 0 or an object of those.
func saysSomething(value jsontext.Value) bool {
	if value == nil {
		return false
	}
	isBlank := func(v jsontext.Value) bool {
		return slices.Contains([]string{"", "null", "none", "false", "0", "0.0", "[]", "{}"}, strings.ToLower(strings.Trim(string(v), `"`)))
	}
	var members map[string]jsontext.Value
	if value.Kind() != '{' || json.Unmarshal(value, &members) != nil {
		return !isBlank(value)
	}
	maps.DeleteFunc(members, func(_ string, v jsontext.Value) bool { return isBlank(v) })
	return len(members) > 0
}
