package mcp

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

// callersCodes are the errors with which a server turns away a call that it cannot take as it stands.
var callersCodes = []int64{
	jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
	sdk.CodeHeaderMismatch, sdk.CodeMissingRequiredClientCapabilities, sdk.CodeUnsupportedProtocolVersion, sdk.CodeURLElicitationRequired,
}

// callersFault matches how the official SDKs word a bad call when they report it as
// the tool's own error, which has no code.
var callersFault = regexp.MustCompile(`^(` + strings.Join([]string{
	`validating "arguments"`, // Go
	`MCP error -3260[12]:`,   // TypeScript
	`Input validation error`, // TypeScript and Python
	`Error executing tool \S+ \d+ validation errors? for \w+Arguments`,
}, "|") + `)`)

// unknownTool matches Python's words for a tool that it does not have. A listed tool's error may start so too.
var unknownTool = regexp.MustCompile(`^Unknown tool:? \S+$`)

// badResult matches a tool's own faults to which the TypeScript SDK gives the code for bad arguments.
var badResult = regexp.MustCompile(`Output validation error|Invalid (task creation|tools/call) result`)

func codeOf(err error) int64 {
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return e.Code
	}
	return 0
}

// ending returns how a call ended, given its result or else its error.
func (c *call) ending(result toolResponse, err error) recorder.Ending {
	switch {
	case err != nil:
		return c.failure(err.Error(), codeOf(err))
	case result.IsError:
		return c.failure(result.text(), 0)
	default:
		return recorder.Ending{Word: events.WordDone, Text: recorder.Text{Said: result.text()}}
	}
}

// failure is the server's, unless it was asked for a tool that it does not have, or
// with arguments that it does not take.
func (c *call) failure(text string, code int64) recorder.Ending {
	saysSo := (slices.Contains(callersCodes, code) || callersFault.MatchString(text)) && !badResult.MatchString(text)
	lookUp, arguments := c.tool, c.arguments
	return recorder.Ending{Word: events.WordFailure, Text: recorder.Text{Said: text}, Excused: func() bool {
		if saysSo {
			return true
		}
		t := lookUp()
		return t.turnsAway(arguments) || t.Name == "" && unknownTool.MatchString(text)
	}}
}

// turnsAway reports whether the server's own list shows that a call was not valid.
func (t tool) turnsAway(arguments []byte) bool {
	if t.missing {
		return true
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(t.Schema))
	if err != nil {
		return false
	}
	const url = "mcp://server/tool.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // A server's schema may name no file or address.
	if compiler.AddResource(url, document) != nil {
		return false
	}
	schema, err := compiler.Compile(url)
	if err != nil {
		return false
	}
	given, _ := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if given == nil {
		given = map[string]any{}
	}
	return schema.Validate(given) != nil
}
