package events_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
)

// saying returns an event with that word and data, and any more attributes.
func saying(word, data string, attributes ...string) []byte {
	return fmt.Appendf(nil, `{"specversion":"1.0","id":"m","source":"a","correlationid":"j","type":%q,%s}`,
		word, strings.Join(append(attributes, `"data":`+data), ","))
}

const (
	saysJSON   = `"datacontenttype":"application/json; charset=utf-8"`
	aRefusal   = `"situation":"s","options":["a","b"],"refused":"a","reason":"r"`
	nineOClock = `"time":"2026-03-02T09:00:00Z"`
)

func TestDecoder2ReadsMoreFormsAsTheCleanOne(t *testing.T) {
	forms := map[string][][]byte{
		string(saying("command", `{"timeout":300}`)): {
			saying("command", `{"timeout":"PT5M"}`), saying("command", `{"timeout":"P0DT0H4M60.0S"}`), saying("command", `{"timeout":"00:05:00"}`),
			saying("command", `{"timeout":"0:05:00"}`), saying("command", `{"TimeOut":300}`), saying("command", `{"Timeout":60,"timeout":300}`),
			saying("command", `{"timeout":300,"Deadline":"soon"}`), saying("command", `{"timeout":300,"deadline":"0001-01-01T00:00:00"}`),
			saying("command", `"{\"timeout\": 300}"`, saysJSON), saying("command", `"{\"Timeout\": 300}"`, saysJSON),
			[]byte(strings.Replace(string(saying("command", `{"timeout":300}`)), `"1.0"`, `1.0`, 1)),
			[]byte(strings.Replace(string(saying("command", `{"timeout":300,"CorrelationId":"j"}`)), `"correlationid":"j",`, ``, 1)),
		},
		string(saying("command", `{"content":"c","expect":{"artefact":"p","called":["t"]}}`)): {
			saying("command", `{"Content":"c","Expect":{"Artifact":"p","CALLED":"t"}}`),
		},
		string(saying("done", `{"artefacts":["p"]}`)): {saying("done", `{"Artifacts":["p"]}`)},
		string(saying("refusal", `{"refusal":{`+aRefusal+`,"holdout":true}}`)): {
			saying("refusal", `{"Refusal":{"Situation":"s","Options":["a","b"],"Refused":"a","Reason":"r","Holdout":true}}`),
		},
		string(saying("status", `{"tool":{"name":"t","ok":true}}`)):  {saying("status", `{"tool":{"name":"t"}}`), saying("status", `{"tool":{"name":"t","ok":null}}`)},
		string(saying("status", `{"tool":{"name":"t","ok":false}}`)): {saying("status", `{"tool":{"name":"t","ok":"true"}}`)},
		string(saying("status", `{}`)): {
			saying("status", `{"tool":"t"}`), saying("status", `{"tool":{"name":5}}`), saying("status", `{}`, `"inreplyto":{}`, `"inferred":"no"`),
		},
		// A string is unwrapped only if it is said to be JSON, and has a field of a word that needs them.
		string(saying("command", `{"content":"{\"target\":\"w\"}"}`)): {saying("command", `"{\"target\":\"w\"}"`)},
		string(saying("command", `{"content":"{\"size\":1}"}`)):       {saying("command", `"{\"size\":1}"`, saysJSON)},
		string(saying("done", `{"content":"{\"token\":\"t\"}"}`)):     {saying("done", `"{\"token\":\"t\"}"`, saysJSON)},
	}
	for _, text := range []string{
		`1772442000`, `1772442000000`, `1772442000.0`, `1.772442e9`, `"1772442000"`, `"2026-03-02T09:00Z"`, `"2026-03-02 09:00"`,
		`"2026-03-02T10:00+01:00[Europe/Paris]"`, `"2026-03-02 09:00:00 UTC"`, `"2026-03-02 09:00:00.000 +0000 UTC"`, `"Mon, 02 Mar 2026 09:00:00 GMT"`,
	} {
		clean := string(saying("event", `{}`, nineOClock))
		forms[clean] = append(forms[clean], saying("event", `{}`, `"time":`+text))
	}
	for clean, others := range forms {
		want, err := events.Decode(nil, []byte(clean))
		if err != nil {
			t.Fatalf("%s: %v", clean, err)
		}
		for _, text := range others {
			got, err := events.Decode(nil, text)
			if diff := cmp.Diff(want, got, exported); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", text, err, diff)
			}
		}
	}
}

func TestQuotedHeaders(t *testing.T) {
	h := binary("CE-SpecVersion", `"1.0"`, "Ce-Source", `"night shift"`, "ce-id", `"m\-1"`, "ce-inferred", "true")
	want := cleanMessage
	want.Inferred = true
	got, err := events.Decode(h, []byte(task))
	if diff := cmp.Diff(want, got, exported); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestADeadlineThatIsADurationCountsFromTheRequest(t *testing.T) {
	stored := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for _, deadline := range []string{`"5m"`, `300`, `"PT5M"`, `1772442300`} {
		m, err := events.Decode(nil, saying("query", `{"deadline":`+deadline+`}`))
		handedOn, _ := json.Marshal(events.Received{Message: m, Stored: stored})
		if got := m.DeadlineFrom(stored); err != nil || got.Sub(stored) != 5*time.Minute || !strings.Contains(string(handedOn), `"deadline":"2026-03-02T09:05:00Z"`) {
			t.Errorf("%s: got %v and %v, handed on as %s", deadline, got, err, handedOn)
		}
	}
}

func TestDecoder2Rejects(t *testing.T) {
	for text, want := range map[string]string{
		string(saying("refusal", `{"holdout":true,"refusal":{`+aRefusal+`}}`)):   "data.holdout: must be inside",
		string(saying("refusal", `{"refusal":{`+aRefusal+`,"hold_out":true}}`)):  "data.refusal.holdout: must be spelt",
		string(saying("refusal", `{"refusal":{`+aRefusal+`,"Hold-Out":true}}`)):  "data.refusal.holdout: must be spelt",
		string(saying("refusal", `{"refusal":{`+aRefusal+`,"Holdout":"yes"}}`)):  "data.refusal.holdout: must be spelt",
		string(saying("command", `{"min_trust":1.5}`)):                           "data.min_trust: must be",
		string(saying("query", `{"min_trust":"high"}`)):                          "data.min_trust: must be",
		string(saying("command", `{"expect":{"called":[]}}`)):                    "data.expect.called: must be",
		string(saying("command", `{"expect":{"called":["t",5]}}`)):               "data.expect.called: must be",
		string(saying("command", `{"expect":{"creates":"s3://b/k"}}`)):           "data.expect.creates: must be",
		string(saying("command", `{"expect":{"Contains":5}}`)):                   "data.expect.Contains: is not a check",
		string(saying("command", `{"timeout":"PT"}`)):                            "data.timeout: must be",
		string(saying("command", `{"timeout":"P11Y"}`)):                          "data.timeout: must be at most",
		string(saying("command", `{"deadline":0}`)):                              "data.deadline: must be",
		string(saying("event", `{}`, `"time":"20260302"`)):                       "time: must be",
		string(saying("event", `{}`, `"time":1e30`)):                             "time: must be",
		string(saying("event", `{}`, `"time":"2026-03-02T10:00[Europe/Paris]"`)): "time: must be",
		string(saying("done", `{}`, `"agentversion":"a\nb"`)):                    "agentversion: ",
		`{"id":"m","source":"a","type":"event"}`:                                 "specversion: is required, but is missing",
		`{"specversion":"1.0","id":"m","source":"a","type":"done"}`:              "correlationid: is required on DONE, but is missing",
	} {
		_, err := events.Decode(nil, []byte(text))
		if why, ok := errors.AsType[*events.InvalidError](err); !ok || !strings.HasPrefix(why.Error(), want) {
			t.Errorf("%s: got %v, want %s…", text, err, want)
		}
	}
}

func TestOnlyDecoder2ReadsTheNewFields(t *testing.T) {
	for _, m := range []events.Message{
		{Word: events.WordStatus, InReplyTo: "m-0", AgentVersion: "v2", Inferred: true, Tool: &events.ToolCall{Name: "pay", Arguments: []byte(`{"sum":5}`), Result: []byte(`"no"`)}},
		{Word: events.WordQuery, MinTrust: 0.6},
	} {
		bare := events.Message{ID: "m", Word: m.Word, Sender: "a", Channel: "shop", CorrelationID: "j"}
		m.ID, m.Sender, m.Channel, m.CorrelationID = bare.ID, bare.Sender, bare.Channel, bare.CorrelationID
		text, err := m.Encode()
		if err != nil {
			t.Fatal(err)
		}
		for rules, want := range map[events.Rules]events.Message{events.Rules1: bare, events.Rules2: m} {
			got, err := rules.Decode(nil, text)
			if diff := cmp.Diff(want, got, exported); err != nil || diff != "" {
				t.Errorf("rules %s: %v\n%s", rules, err, diff)
			}
		}
	}
}
