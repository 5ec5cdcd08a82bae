package mcp

import (
	"io"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/front/recorder"
)

// FuzzCalls holds that whatever is said, nothing panics and no call is kept once all have ended.
func FuzzCalls(f *testing.F) {
	const call = `>"id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1},"_meta":{"progressToken":1}}` + "\n"
	f.Add(call + `<"id":1,"result":{"task":{"taskId":"t"}}` + "\n" + `>"id":2,"method":"tasks/get","params":{"taskId":"t"}` + "\n" + `<"id":2,"result":{"status":"failed"}`)
	f.Add(call + call + `<"id":1,"result":{"resultType":"input_required","inputRequests":{"a":{}}}` + "\n" + call + `<"id":1,"result":{"resultType":"task","taskId":"t"}`)
	f.Add(`>"id":0,"method":"tools/list"` + "\n" + `<"id":0,"result":{"tools":[{"name":"a","inputSchema":{"$ref":"#"}}]}` + "\n" + call + `<"id":1,"result":{"isError":true}`)
	f.Add(call + `<"id":1,"method":"elicitation/create"` + "\n" + `>"id":1,"result":{}` + "\n" + `>"method":"notifications/cancelled","params":{"requestId":1}`)
	f.Fuzz(func(t *testing.T, talk string) {
		r := recorder.Start(recorder.Config{Caller: "a", Server: "b", Warn: func(string, ...any) {}})
		defer r.Close()
		calls := newCallTracker(r, "main", io.Discard)
		for line := range strings.Lines(talk) {
			message := []byte(`{"jsonrpc":"2.0",` + line[1:] + "}")
			if line[0] == '>' {
				calls.fromClient(message)
			} else {
				calls.fromServer(message)
			}
		}
		calls.endAll()
		if left := len(calls.open) + len(calls.paused) + len(calls.tasks) + len(calls.tokens); left > 0 {
			t.Errorf("%d entries are left", left)
		}
	})
}

func TestASchemaThatCannotBeReadExcusesNothing(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"required": ["n"]}`: true, `{"type": "object"}`: false, ``: false, `{"type": 7}`: false, `{"$ref": "other.json"}`: false,
	} {
		if got := (tool{Schema: []byte(schema)}).turnsAway(nil); got != want {
			t.Errorf("with the schema %s, turnsAway is %t", schema, got)
		}
	}
}
