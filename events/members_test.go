package events_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

// awkwardJSON draws text that could mislead whatever looks for the end of a value.
func awkwardJSON(t *rapid.T, depth int) string {
	gap := func() string { return rapid.SampledFrom([]string{"", "", " ", "\r\n\t"}).Draw(t, "gap") }
	text := func() string {
		parts := []string{"a", "b", `\"`, `\\`, `\/`, `\n`, `\u0061`, `\ud83d`, "é", "\uff5e", "😀", "}", "]", ",", ":1", "{", "\x7f"}
		return `"` + strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 3).Draw(t, "text"), "") + `"`
	}
	some := func(one func() string) string {
		items := make([]string, rapid.SampledFrom([]int{0, 1, 2, 2, 3, 14}).Draw(t, "items"))
		for i := range items {
			items[i] = gap() + one() + gap()
		}
		return strings.Join(items, ",") + gap()
	}
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case depth == 0 || depth < 3 && kind == 5:
		return "{" + some(func() string { return text() + gap() + ":" + gap() + awkwardJSON(t, depth+1) }) + "}"
	case depth < 3 && kind == 4:
		return "[" + some(func() string { return awkwardJSON(t, depth+1) }) + "]"
	case kind < 3:
		return text()
	}
	return rapid.SampledFrom([]string{"null", "true", "0", "-0", "1.50", "1e2", "12345678901234567890"}).Draw(t, "scalar")
}

func TestDataIsTidiedAsTheJSONLibraryDoes(t *testing.T) {
	const head = `{"specversion":"1.0","id":"1","source":"a","type":"event","data":`
	lenient := jsontext.AllowInvalidUTF8(true)
	testenv.Property(t, func(t *rapid.T) {
		data := awkwardJSON(t, 0)
		want, wantErr := jsontext.AppendFormat(nil, data, lenient, jsontext.ReorderRawObjects(true))
		m, err := events.Decode(nil, []byte(head+data+"}"))
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(m.Data(), want) {
			t.Fatalf("got %s, %v; want %s, %v", m.Data(), err, want, wantErr)
		}
		if err != nil {
			return // A key came twice.
		}
		respelt, _ := jsontext.AppendFormat(nil, want, jsontext.CanonicalizeRawFloats(true), jsontext.Multiline(true))
		if again, err := events.Decode(nil, []byte(head+string(respelt)+"}")); err != nil || again.Digest() != m.Digest() {
			t.Fatalf("%s has another digest than %s: %v", respelt, want, err)
		}
	})
}

// A line break at its end sends an event the general way.
func TestAPlainEventIsReadAsAnyOther(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := func() string {
			parts := []string{"a", "long enough ", `\"`, `\\`, `\/`, `\n`, "é", "😀", "}", ",", ":1", "!#[]", "\x7f"}
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 6).Draw(t, "text"), "")
		}
		key := func() string {
			return rapid.SampledFrom([]string{"x", "y", "", "id", "data", "content", "Target", "target", "timeout", `p\u0061rent`}).Draw(t, "key")
		}
		body := fmt.Sprintf(`{"specversion":"1.0","id":"1%s","source":"a","type":"command","time":"%s","correlationid":"c","%s":"%s","data":{"%s":"%s","%s":"%s"}}`,
			text(), rapid.SampledFrom([]string{"2026-03-02T09:00:00.1Z", "0000-01-01T00:00:00Z", "2016-12-31T23:59:60Z"}).Draw(t, "time"), key(), text(), key(), text(), key(), text())
		if rapid.Bool().Draw(t, "spaced") {
			body = strings.NewReplacer(`":`, `": `, `,"`, `, "`).Replace(body)
		}
		for range rapid.IntRange(0, 2).Draw(t, "faults") {
			at := rapid.IntRange(0, len(body)-1).Draw(t, "at")
			body = body[:at] + rapid.SampledFrom([]string{"", `"`, `\`, "\x1f", "\x00", "\xff", "\xa2", " ", ",", ":", "{", "}", "u"}).Draw(t, "fault") + body[at+1:]
		}
		got, err := events.Decode(nil, []byte(body))
		want, wantErr := events.Decode(nil, []byte(body+"\n"))
		if diff := cmp.Diff(want, got, exported); diff != "" || (err == nil) != (wantErr == nil) || err == nil && !jsontext.Value(body).IsValid() {
			t.Fatalf("%q gives %v, and the general way %v\n%s", body, err, wantErr, diff)
		}
	})
}

func TestAMessageKeepsItsDigestThroughAnotherEncoder(t *testing.T) {
	m, err := events.Decode(nil, []byte(`{"specversion":"1.0","id":"1","source":"a","type":"event","data":{"a<b":"c&d"}}`))
	text, encodeErr := json.MarshalIndent(events.Received{Message: m}, "", " ") // It escapes those marks.
	var back events.Received
	if err := errors.Join(err, encodeErr, json.Unmarshal(text, &back)); err != nil || back.Digest() != m.Digest() {
		t.Errorf("%s came back as %s: %v", m.Data(), back.Data(), err)
	}
}
