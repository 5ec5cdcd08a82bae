package events_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

type header = map[string][]string

var exported = cmpopts.IgnoreUnexported(events.Message{})

const (
	start = `{"specversion":"1.0","id":"m-1","source":"night shift","subject":"shop",`
	task  = `{"target":"welder","content":"1+1","timeout":"5m"}`
	head  = start + `"type":"io.keepword.message.command","time":"2026-03-02T09:00:00Z",`
	clean = head + `"correlationid":"7","data":` + task + `}`
)

var cleanMessage = events.Message{
	ID: "m-1", Word: events.WordCommand, Sender: "night shift", Channel: "shop", CorrelationID: "7",
	Time: time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), Target: "welder", Content: "1+1", Timeout: 5 * time.Minute,
}

func binary(extra ...string) header {
	h := header{
		"CE-SpecVersion": {"1.0"}, "ce-id": {"m-1"}, "Ce-Source": {"night%20shift"}, "ce-subject": {"shop"},
		"ce-type": {"COMMAND"}, "ce-time": {"2026-03-02T09:00:00Z"}, "ce-correlationId": {"7"},
	}
	for i := 0; i < len(extra); i += 2 {
		h[extra[i]] = []string{extra[i+1]}
	}
	return h
}

func TestFormsGiveTheCleanMessage(t *testing.T) {
	encoded := strings.ReplaceAll(base64.StdEncoding.EncodeToString([]byte(task)), "+", `\u002B`)
	swap := func(old, with string) string { return strings.Replace(clean, old, with, 1) }
	for name, form := range map[string]struct {
		header header
		body   string
	}{
		"clean":                    {nil, clean},
		"byte order mark":          {nil, "\uFEFF" + clean},
		"bare word":                {nil, swap("io.keepword.message.command", "Command")},
		"type in capitals":         {nil, swap("io.keepword.message.command", "IO.KEEPWORD.MESSAGE.COMMAND")},
		"content type last":        {nil, head + `"correlationid":"7","data":` + task + `,"datacontenttype":"application/x+json"}`},
		"content type first":       {nil, swap(`"data"`, `"datacontenttype":"application/json; charset=utf-8","data"`)},
		"base64":                   {nil, head + `"correlationid":"7","data_base64":"` + encoded + `"}`},
		"base64 with a type":       {nil, head + `"correlationid":"7","datacontenttype":"application/json","data_base64":"` + encoded + `"}`},
		"correlationId":            {nil, swap("correlationid", "correlationId")},
		"correlation_id":           {nil, swap(`"correlationid":"7"`, `"correlation_id":7`)},
		"correlation id in data":   {nil, swap(`"correlationid":"7","data":{`, `"data":{"correlation_id":7,`)},
		"correlation id twice":     {nil, swap(`"data":{`, `"data":{"correlationId":"7",`)},
		"nulls":                    {nil, swap(`"data":{`, `"via":null,"data":{"deadline":null,"expect":null,`)},
		"another word's field":     {nil, swap(`"data":{`, `"data":{"verdict":5,"artefacts":"x",`)},
		"offset":                   {nil, swap("09:00:00Z", "10:30:00.000000000+01:30")},
		"space and no zone":        {nil, swap("T09:00:00Z", " 09:00:00")},
		"seconds":                  {nil, swap(`"5m"`, "300")},
		"seconds as text":          {nil, swap(`"5m"`, `"300"`)},
		"mixed units":              {nil, swap(`"5m"`, `"4m59s1000ms"`)},
		"structured with a header": {header{"Content-Type": {"application/cloudevents+json"}, "ce-id": {"other"}}, clean},
		"binary":                   {binary("content-type", "application/json"), task},
		"binary, attribute type":   {binary("ce-datacontenttype", "application/json"), task},
		"binary, no type":          {binary(), task},
		"binary, as curl sends":    {binary("Content-Type", "application/x-www-form-urlencoded"), task},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := events.DecodeNATS("keepword.msg.shop.night%20shift", form.header, []byte(form.body))
			if diff := cmp.Diff(cleanMessage, got, exported); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func says(word, data string) string {
	return start + `"type":"` + word + `","correlationid":"j","data":` + data + `}`
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var rejections = []struct{ body, field, reason string }{
	{``, "event", "cut short"},
	{`[1]`, "event", "JSON object"},
	{`{"id": secret}`, "event", "not valid JSON"},
	{clean[:len(clean)-9], "event", "cut short"},
	{clean + "}", "event", "not valid JSON"},
	{strings.Replace(clean, "1+1", "caf\xe9", 1), "event", "UTF-8"},
	{strings.Replace(clean, `"id"`, `"source":"boss","id"`, 1), "event", `"source" twice`},
	{says("event", `"`+strings.Repeat("x", events.MaxSize)+`"`), "event", "256 KiB"},
	{says("event", nested(events.MaxDepth)), "event", "64 levels"},
	{start + `"type":"event","data_base64":"` + base64.StdEncoding.EncodeToString([]byte(nested(events.MaxDepth))) + `"}`, "data", "64 levels"},
	{strings.Replace(clean, `"1.0"`, `"0.3"`, 1), "specversion", "1.0"},
	{strings.Replace(clean, `"id":"m-1",`, ``, 1), "id", "required"},
	{strings.Replace(clean, `"m-1"`, `1`, 1), "id", "string"},
	{strings.Replace(clean, `night shift`, `a\u001b[2J`, 1), "source", "control"},
	{strings.Replace(clean, `shop`, strings.Repeat("é", 129), 1), "subject", "256"},
	{strings.Replace(clean, `2026-03-02`, `yesterday`, 1), "time", "RFC 3339"},
	{start + `"type":"done"}`, "correlationid", "required on DONE"},
	{start + `"type":"event","data":1,"data_base64":"MQ=="}`, "data_base64", "beside data"},
	{says("shout", `{}`), "type", "twelve words"},
	{says("done", `{"correlation_id":"k"}`), "data.correlation_id", "disagrees"},
	{says("done", `{"token":5}`), "data.token", "string"},
	{says("done", `{"artefacts":"a"}`), "data.artefacts", "list"},
	{says("done", `{"artifacts":[{"name":"a","sha256":"ff"}]}`), "data.artifacts[0].sha256", "64 hex"},
	{says("done", `{"artefacts":["a",5]}`), "data.artefacts[1]", "name"},
	{says("command", `{"timeout":0}`), "data.timeout", "positive"},
	{says("command", `{"timeout":-5}`), "data.timeout", "positive"},
	{says("command", `{"timeout":"5 weeks"}`), "data.timeout", "duration"},
	{says("command", `{"timeout":"3651d"}`), "data.timeout", "3650 days"},
	{says("command", `{"timeout":1e999}`), "data.timeout", "3650 days"},
	{says("command", `{"deadline":"soon"}`), "data.deadline", "RFC 3339"},
	{says("command", `{"parent":1.5}`), "data.parent", "integer"},
	{says("command", `{"expect":{"contians":"x"}}`), "data.expect.contians", "not a check"},
	{says("command", `{"expect":{"artefact":"s3://b/k"}}`), "data.expect.artefact", "address"},
	{says("command", `{"expect":{"channel":""}}`), "data.expect.channel", "empty"},
	{says("command", `{"expect":[]}`), "data.expect", "object"},
	{says("query", `{"expect":{}}`), "data.expect", "COMMAND"},
	{says("handoff", `{"target":""}`), "data.target", "required"},
	{says("review", `"fine"`), "data.verdict", "endorse"},
	{says("refusal", `{}`), "data.refusal", "object"},
	{says("refusal", `{"refusal":{"situation":"secret","options":["a","a"],"refused":"a","reason":"r"}}`), "data.refusal.options", "different"},
	{says("refusal", `{"content":"r","refusal":{"situation":"secret","options":["a","b"],"refused":"a"}}`), "data.refusal.reason", "blank"},
}

func TestRejectionsNameTheField(t *testing.T) {
	for _, want := range rejections {
		_, err := events.Decode(nil, []byte(want.body))
		got, ok := errors.AsType[*events.InvalidError](err)
		if !ok || got.Field != want.field || !strings.Contains(got.Reason, want.reason) || strings.Contains(got.Reason, "secret") {
			t.Errorf("%.150s\n got %v, want %s: …%s…", want.body, err, want.field, want.reason)
		}
	}
}

func decode(t *testing.T, body string) events.Message {
	t.Helper()
	m, err := events.Decode(nil, []byte(body))
	if err != nil {
		t.Fatalf("%v in %.200s", err, body)
	}
	return m
}

func TestTheLimitsThemselvesAreAllowed(t *testing.T) {
	decode(t, says("event", nested(events.MaxDepth-1)))
	decode(t, says("event", `"`+strings.Repeat("[", events.MaxSize-len(says("event", `""`)))+`"`))
	decode(t, says("command", `{"timeout":"3650d"}`))
}

func TestContent(t *testing.T) {
	for data, want := range map[string]string{
		`"plain"`: "plain", `[1, 2.50]`: "[1,2.50]", `null`: "", `{"other":1}`: "",
		`{"content": {"b": 1, "a": "\u00e9"}}`: `{"a":"é","b":1}`, `"cut \ud83d"`: "cut \uFFFD",
	} {
		if got := decode(t, says("event", data)).Content; got != want {
			t.Errorf("the content of %s is %q, want %q", data, got, want)
		}
	}
	m, err := events.Decode(binary("content-type", "text/plain"), []byte(task))
	if err != nil || m.Content != task || m.Target != "" {
		t.Errorf("plain text was read as fields: %+v, %v", m, err)
	}
}

func TestDigestComparesJSONValues(t *testing.T) {
	digest := func(word, data string) string { return decode(t, says(word, data)).Digest() }
	one := digest("done", `{"a":1.0,"b":"\u0078"}`)
	if one != digest("DONE", `{ "b":"x", "a":1 }`) {
		t.Error("equal values have different digests")
	}
	if one == digest("done", `{"a":2,"b":"x"}`) || one == digest("failure", `{"a":1,"b":"x"}`) ||
		digest("done", "9007199254740992") == digest("done", "9007199254740993") {
		t.Error("different messages have one digest")
	}
}

func TestABadRefusalDoesNotRejectADecline(t *testing.T) {
	bad := decode(t, says("decline", `{"refusal":"no"}`))
	if bad.Refusal != nil || bad.RefusalError() == nil {
		t.Errorf("got %+v", bad)
	}
	good := decode(t, says("decline", `{"content":"why","refusal":{"situation":"s","options":["a","b"],"refused":"a","reason":" "}}`))
	if good.Refusal == nil || good.Refusal.Reason != "why" {
		t.Errorf("got %+v", good)
	}
}

func TestTheSubjectProvesWhoSpoke(t *testing.T) {
	refusal := says("refusal", `{"refusal":{"situation":"s","options":["a","b"],"refused":"a","reason":"r"}}`)
	for _, c := range []struct{ subject, body, field string }{
		{"keepword.msg.shop.boss", clean, "source"},
		{"keepword.msg.yard.night%20shift", clean, "subject"},
		{"keepword.msg.%73hop.night%20shift", clean, "subject"},
		{"keepword.msg.shop.a%2eb", strings.Replace(clean, "night shift", "a.b", 1), "source"},
		{"keepword.refusal.night%20shift", clean, "subject"},
		{"keepword.msg.refusal.night%20shift", refusal, "subject"},
	} {
		_, err := events.DecodeNATS(c.subject, nil, []byte(c.body))
		if got, ok := errors.AsType[*events.InvalidError](err); !ok || got.Field != c.field {
			t.Errorf("on %s: %v, want a fault in %s", c.subject, err, c.field)
		}
	}
	m, err := events.DecodeNATS("acme.log.3.msg.a%2Eb.night%20shift", nil, []byte(strings.Replace(clean, `"subject":"shop",`, "", 1)))
	if err != nil || m.Channel != "a.b" {
		t.Errorf("the channel of the subject is %q, %v", m.Channel, err)
	}
}

func TestQhorus(t *testing.T) {
	qhorus := func(word, data string) events.Message {
		return decode(t, `{"specversion":"1.0","id":"42","type":"io.casehub.qhorus.message.`+word+`","source":"/casehub-qhorus/channel/3f0c",
			"subject":"channel/3f0c","tenancyid":"acme","data":{"channelName":"shop","senderId":"planner",`+data+`}}`)
	}
	const content = `{"capability":"weld","verification_token":"k7"}`
	got := qhorus("command", `"correlationId":"j","target":"instance:welder","content":"`+strings.ReplaceAll(content, `"`, `\"`)+`"`)
	want := events.Message{
		ID: "42", Word: events.WordCommand, Sender: "planner", Channel: "shop", CorrelationID: "j", Target: "welder",
		Content: content, Capability: "weld", Expect: events.Expect{Contains: "k7"},
	}
	if diff := cmp.Diff(want, got, exported); diff != "" {
		t.Error(diff)
	}
	if got := qhorus("status", `"correlationId":null,"target":null`); got.Word != events.WordEvent {
		t.Errorf("a STATUS with no correlation id is %s", got.Word)
	}
}

func TestTheSpecificationsExamples(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, "cloudevents"), "*.json"))
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = events.Decode(nil, body)
		if got, ok := errors.AsType[*events.InvalidError](err); !ok || got.Field != "type" {
			t.Errorf("%s: %v, want a fault in type", path, err)
		}
		decode(t, regexp.MustCompile(`"com\.[\w.]+"`).ReplaceAllString(string(body), `"io.keepword.message.event"`))
	}
}

func TestTheSDKAndKeepwordReadEachOther(t *testing.T) {
	want := cleanMessage
	want.Sender = "planner"
	body, err := want.Encode()
	var e event.Event
	if err = errors.Join(err, e.UnmarshalJSON(body), e.Validate()); err != nil {
		t.Fatal(err)
	}
	check := func(got events.Message, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got, exported); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	check(events.FromEvent(e))
	for _, mode := range []func(context.Context) context.Context{binding.WithForceBinary, binding.WithForceStructured} {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		if err := cehttp.WriteRequest(mode(t.Context()), binding.ToMessage(&e), request); err != nil {
			t.Fatal(err)
		}
		sent, _ := io.ReadAll(request.Body)
		check(events.Decode(request.Header, sent))
	}
}
