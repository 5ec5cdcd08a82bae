package events_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

var (
	names = rapid.StringN(1, 20, 80).Filter(func(s string) bool { return events.CheckName(s) == nil && strings.TrimSpace(s) != "" })
	texts = rapid.String()
	times = rapid.Map(rapid.Int64Range(1, 4e18), func(n int64) time.Time { return time.Unix(0, n).UTC() })
)

var messages = rapid.Custom(func(t *rapid.T) events.Message {
	m := events.Message{
		ID: names.Draw(t, "id"), Word: rapid.SampledFrom(events.Words()).Draw(t, "word"), Sender: names.Draw(t, "sender"),
		Channel: names.Draw(t, "channel"), CorrelationID: names.Draw(t, "correlation"), Time: times.Draw(t, "time"), Content: texts.Draw(t, "content"),
	}
	switch m.Word {
	case events.WordCommand:
		m.Capability, m.Expect = names.Draw(t, "capability"), events.Expect{Contains: texts.Draw(t, "contains"), Fulfilled: names.Draw(t, "fulfilled")}
		fallthrough
	case events.WordQuery:
		m.Deadline, m.Parent = times.Draw(t, "deadline"), names.Draw(t, "parent")
		m.Timeout = time.Duration(rapid.Int64Range(0, 3650*86400).Draw(t, "timeout")) * time.Second
		fallthrough
	case events.WordHandoff:
		m.Target = names.Draw(t, "target")
	case events.WordDone:
		m.Token, m.Artefacts = texts.Draw(t, "token"), []events.Artefact{{Name: names.Draw(t, "artefact")}}
	case events.WordReview:
		m.Verdict = events.Challenge
	case events.WordDecline, events.WordRefusal:
		option := texts.Draw(t, "option")
		m.Refusal = &events.Refusal{Situation: "s", Options: []string{option, option + "!"}, Refused: option, Reason: "r", Holdout: rapid.Bool().Draw(t, "holdout")}
	}
	return m
})

func TestEveryMessageSurvivesTheWire(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		want := messages.Draw(t, "message")
		body, err := want.Encode()
		if err != nil {
			t.Fatal(err)
		}
		subject := want.Subject(events.DefaultPrefix)
		if strings.ContainsAny(subject, "*> \t") || strings.Count(subject, ".") > 3 {
			t.Fatalf("a name leaks into the subject %q", subject)
		}
		got, err := events.DecodeNATS(subject, nil, body)
		if diff := cmp.Diff(want, got, exported); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}

func TestDamageGivesAMessageOrAReason(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		body, _ := messages.Draw(t, "message").Encode()
		for range rapid.IntRange(1, 3).Draw(t, "faults") {
			body[rapid.IntRange(0, len(body)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		}
		checkDecode(t, nil, body)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add("", "", []byte(clean))
	f.Add("content-type", "application/json", []byte(task))
	for _, r := range rejections {
		if len(r.body) < 1000 {
			f.Add("", "", []byte(r.body))
		}
	}
	f.Fuzz(func(t *testing.T, name, value string, body []byte) {
		if name == "" {
			checkDecode(t, nil, body)
		} else {
			checkDecode(t, binary(name, value), body)
		}
	})
}

// checkDecode holds for any input: a rejection names a field in printable text,
// and a message has valid names and decodes alike on its own subject.
func checkDecode(t rapid.TB, h header, body []byte) {
	m, err := events.Decode(h, body)
	if err != nil {
		if why, ok := errors.AsType[*events.InvalidError](err); !ok || why.Field == "" || strings.ContainsFunc(why.Error(), unicode.IsControl) {
			t.Fatalf("the rejection %q is not fit to show", err)
		}
		return
	}
	if err := errors.Join(events.CheckName(m.Sender), events.CheckName(m.Channel)); err != nil {
		t.Fatal(err)
	}
	again, err := events.DecodeNATS(m.Subject(events.DefaultPrefix), h, body)
	if diff := cmp.Diff(m, again, exported); err != nil || diff != "" || m.Digest() != again.Digest() {
		t.Fatalf("on the bus it reads differently: %v\n%s", err, diff)
	}
}
