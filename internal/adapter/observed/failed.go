package observed

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errorText = regexp.MustCompile(`^\s*(?:(?i:\w*(?:error|exception))(?::|\s*$| (?:calling|executing|running|invoking)\b)|An error occurred|Traceback \(most recent call last\))`)
	// exitStatus is in the lines that a shell tool puts ahead of a command's output.
	exitStatus = regexp.MustCompile(`^(?:(?:Chunk ID|Wall time): .*\n)*(?:<returncode>|Exit code: |Process exited with code )(-?\d+)`)
)

// LooksFailed reports whether a tool's result says that the call failed, for formats
// that have no flag for it. It reads only the result's start, or its outermost keys,
// since a good result may well quote an error.
func LooksFailed(result string) bool {
	if status := exitStatus.FindStringSubmatch(start(result, 200)); status != nil {
		return status[1] != "0"
	}
	if !strings.HasPrefix(result, "{") {
		return errorText.MatchString(start(result, 200))
	}
	var fields struct {
		Error    truthy         `json:"error"`
		IsError  truthy         `json:"is_error,case:ignore"`
		ExitCode truthy         `json:"exit_code,case:ignore"`
		Status   jsontext.Value `json:"status"`
		Success  jsontext.Value `json:"success"`
		Metadata struct {
			ExitCode truthy `json:"exit_code"`
		} `json:"metadata"`
	}
	if json.Unmarshal([]byte(result), &fields) != nil {
		return false
	}
	// A status of "failed" is left alone, since it may be that of what the tool looked up.
	return bool(fields.Error || fields.IsError || fields.ExitCode || fields.Metadata.ExitCode) || string(fields.Status) == `"error"` || string(fields.Success) == "false"
}

// A truthy is whether a JSON value is neither empty, false nor 0.
type truthy bool

func (t *truthy) UnmarshalJSON(value []byte) error {
	switch string(value) {
	case "null", "false", "0", "0.0", `""`, `"0"`, "[]", "{}":
	default:
		*t = true
	}
	return nil
}
