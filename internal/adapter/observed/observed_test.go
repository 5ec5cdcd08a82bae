package observed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	secret = "ghp_" + strings.Repeat("aB3", 12)
)

func FuzzEveryMessageIsValid(f *testing.F) {
	for _, text := range []string{
		"", " ", "role:x", "a\x00b\n", "\xff", `{"a":1,"a":2}`, `"\ud800"`, strings.Repeat("\x01", 1<<16), strings.Repeat("é", 3000),
		strings.Repeat("[", 99) + strings.Repeat("]", 99), "1e999",
	} {
		f.Add(text, int64(0))
	}
	f.Add("late", int64(1)<<50)
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		at := time.Unix(seconds, 0)
		task := observed.Task{Channel: text, ID: text, Parent: text, Requester: text, Agent: text, Version: text}
		ids := map[string]bool{}
		for _, m := range []events.Message{
			task.Command(at, text), task.Query(at, text), task.Status(at, text, text), task.Tool(at, observed.Call{Key: text, Name: text, Arguments: text, Result: text}),
			task.Handoff(at, text, text, text), task.Done(at, text), task.Response(at, text), task.Failure(at, text), task.Decline(at, text),
			task.Cancel(at, text), task.Review(at, events.Endorse, text),
		} {
			if _, err := m.Encode(); err != nil || ids[m.ID] || !m.Inferred || strings.HasPrefix(m.Target, "role:") {
				t.Fatalf("%s with the id %s, to %.20q: %v", m.Word, m.ID, m.Target, err)
			}
			ids[m.ID] = true
		}
	})
}

func TestLongNamesStayApart(t *testing.T) {
	long := strings.Repeat("n", 300)
	if observed.Name(long+"a") == observed.Name(long+"b") {
		t.Error("two names became one")
	}
}

func TestNoPartOfASecretSurvivesTheCut(t *testing.T) {
	for _, filler := range []string{"word ", secret + " "} {
		for n := observed.MaxText - 60; n < observed.MaxText+600; n += 7 {
			kept := observed.Options{}.Text(strings.Repeat(filler, n/len(filler)) + strings.Repeat(" ", n%len(filler)) + secret + strings.Repeat(" more", 900))
			if len(kept) > observed.MaxText || !strings.HasSuffix(kept, observed.CutMark) || strings.Contains(kept, "ghp_") {
				t.Fatalf("with a secret at %d, %d bytes are kept, ending %q", n, len(kept), kept[len(kept)-40:])
			}
		}
	}
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		`{"order": 7, "api_key": "abc", "note": "use\n` + secret + `"}`:                        `{"order":7,"api_key":"[masked]","note":"use\n[masked]"}`,
		`{"token": {"kind": "word"}, "keys": ["password", "x"]}`:                               `{"token":{"kind":"word"},"keys":["password","x"]}`,
		`{"api_keys": ["a", ["b"]], "password": {"value": 7}, "max_tokens": 9}`:                `{"api_keys":["[masked]",["[masked]"]],"password":{"value":"[masked]"},"max_tokens":9}`,
		`[{"value": "Basic YTpi", "name": "Authorization"}, {"name": "Accept", "value": "*"}]`: `[{"value":"[masked]","name":"Authorization"},{"name":"Accept","value":"*"}]`,
		"no such order": `"no such order"`,
		"":              "",
	} {
		if got := (observed.Options{}).Value(text); string(got) != want {
			t.Errorf("%s becomes %s, want %s", text, got, want)
		}
	}
	if got := (observed.Options{NoMask: true}).Value(secret); !strings.Contains(string(got), secret) {
		t.Errorf("with no masking it is %s", got)
	}
}

func TestWithNoContentCallsStillDiffer(t *testing.T) {
	task := observed.Task{Options: observed.Options{NoContent: true}, ID: "1", Agent: "clerk"}
	first := task.Tool(noon, observed.Call{Key: "a", Name: "read", Arguments: "private", Result: "private"})
	second := task.Tool(noon, observed.Call{Key: "b", Name: "read"})
	if text, _ := first.Encode(); strings.Contains(string(text), "private") || first.Content == second.Content {
		t.Errorf("the calls are %s and %q", text, second.Content)
	}
}

func TestExpectations(t *testing.T) {
	o := observed.Options{Expect: []observed.Expectation{
		{Agent: "refund*", Called: []string{"refund"}}, {Channel: "shop-*", Called: []string{"log", "refund"}, Contains: "ticket"},
	}}
	for name, c := range map[string]struct {
		task observed.Task
		want events.Expect
	}{
		"another agent":  {observed.Task{Agent: "triage"}, events.Expect{}},
		"handed to":      {observed.Task{Agent: "triage", Finisher: "refunds"}, events.Expect{Called: events.Tools("refund")}},
		"handed on":      {observed.Task{Agent: "refunds", Finisher: "triage"}, events.Expect{}},
		"both":           {observed.Task{Agent: "refunds", Channel: "shop-1"}, events.Expect{Called: events.Tools("log", "refund"), Contains: "ticket"}},
		"a subtask":      {observed.Task{Agent: "clerk", Channel: "shop-1", Parent: "1"}, events.Expect{}},
		"no text to see": {observed.Task{Agent: "clerk", Channel: "shop-1", Textless: true}, events.Expect{Called: events.Tools("log", "refund")}},
	} {
		c.task.Options = o
		if got := c.task.Command(noon, "").Expect; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	for _, o.NoContent = range []bool{false, true} {
		task := observed.Task{Options: o}
		if !strings.Contains(task.Done(noon, strings.Repeat("x", 9000)+"ticket").Content, "ticket") || strings.Contains(task.Done(noon, "no").Content, "ticket") {
			t.Errorf("with NoContent %v, what is kept changes what the answer contains", o.NoContent)
		}
	}
}
