package events

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// readData fills in the fields that belong to the message's word.
func (m *Message) readData(qhorus bool) error {
	data := &object{path: "data."}
	if m.data.Kind() == '{' {
		buffer := newMemberBuffer()
		defer buffer.free()
		data.members = appendMembers(buffer[:0], m.data)
		m.Content, m.noContent = asContent(data.get("content")), !data.has("content")
	} else {
		m.Content = asContent(m.data)
	}
	m.CorrelationID = data.correlationID(m.CorrelationID)

	switch m.Word {
	case WordCommand, WordQuery:
		m.readRequest(data)
	case WordDone:
		m.Artefacts, m.Token = data.artefacts(), data.text("token")
	case WordHandoff:
		if m.Target = data.name("target", data.text("target")); m.Target == "" {
			data.fail("target", "is required on HANDOFF")
		}
	case WordReview:
		if m.Verdict = Opinion(strings.ToLower(data.text("verdict"))); m.Verdict != Endorse && m.Verdict != Challenge {
			data.fail("verdict", `must be "endorse" or "challenge"`)
		}
	case WordDecline:
		if data.has("refusal") {
			m.Refusal, m.refusalErr = data.refusal(m.Content)
		}
	case WordRefusal:
		var err error
		m.Refusal, err = data.refusal("")
		data.keep(err)
	}
	if qhorus {
		m.readQhorus(data)
	}
	return data.err
}

func (m *Message) readRequest(data *object) {
	m.Target = data.name("target", data.text("target"))
	m.Parent = data.name("parent", data.identifier("parent"))
	if m.Deadline = data.time("deadline"); m.Deadline.IsZero() && data.has("deadline") {
		m.Deadline = m.Deadline.Add(time.Nanosecond) // It is long past, and not absent.
	}
	m.Timeout = data.timeout()
	if m.Word == WordCommand {
		m.Capability = data.name("capability", data.text("capability"))
	}
	switch {
	case !data.has("expect"):
	case m.Word == WordQuery:
		data.fail("expect", "is only for a COMMAND, since an answer to a QUERY is never checked")
	default:
		data.nested("expect", data.get("expect"), func(o *object) { m.Expect = o.expect() })
	}
}

func (o *object) time(name string) time.Time {
	if !o.has(name) {
		return time.Time{}
	}
	t, err := ParseTime(o.text(name))
	if err != nil {
		o.fail(name, "%v", err)
	}
	return t
}

func (o *object) timeout() time.Duration {
	if !o.has("timeout") {
		return 0
	}
	var d Duration
	if err := d.UnmarshalText([]byte(asContent(o.get("timeout")))); err != nil || d == 0 {
		o.fail("timeout", "%v", cmp.Or(err, errDuration))
	}
	return time.Duration(d)
}

var expectKeys = []string{"artefact", "channel", "contains", "fulfilled", "token_sha256"}

func (o *object) expect() Expect {
	artefact := o.spelling("artefact", "artifact")
	for _, m := range o.members {
		if key := string(m.name); m.value.Kind() != 'n' && key != artefact && !slices.Contains(expectKeys, key) {
			o.fail(fmt.Sprintf("%.64s", strings.Map(printable, key)), "is not a check; the checks are %s", strings.Join(expectKeys, ", "))
		}
	}
	e := Expect{
		Artefact:    o.text(artefact),
		Channel:     o.name("channel", o.text("channel")),
		Fulfilled:   o.name("fulfilled", o.identifier("fulfilled")),
		TokenSHA256: o.digest("token_sha256"),
		Contains:    o.text("contains"),
	}
	// An empty name would be a check that silently checks nothing.
	for _, key := range [...]string{artefact, "channel", "fulfilled"} {
		if string(o.get(key)) == `""` {
			o.fail(key, "must not be empty")
		}
	}
	if (Artefact{Name: e.Artefact}).Elsewhere() {
		o.fail(artefact, "must be a name in the artefact store, not an address")
	}
	return e
}

func printable(r rune) rune {
	if CheckName(string(r)) != nil {
		return '?'
	}
	return r
}

func (o *object) artefacts() (artefacts []Artefact) {
	key := o.spelling("artefacts", "artifacts")
	for i, item := range o.list(key) {
		var a Artefact
		switch item.Kind() {
		case '"':
			a.Name = unquote(item)
		case '{':
			o.nested(fmt.Sprintf("%s[%d]", key, i), item, func(o *object) {
				a = Artefact{Name: o.text("name"), SHA256: o.digest("sha256")}
			})
		}
		if a.Name == "" {
			o.fail(fmt.Sprintf("%s[%d]", key, i), `must be a name or {"name", "sha256"}`)
			return nil
		}
		artefacts = append(artefacts, a)
	}
	return artefacts
}

// refusal reads the refusal, with content standing in for a blank reason. Its
// faults are returned rather than kept, since they do not reject a DECLINE.
func (o *object) refusal(content string) (*Refusal, error) {
	var r Refusal
	apart := &object{path: o.path}
	apart.nested("refusal", o.get("refusal"), func(o *object) {
		r = Refusal{
			Situation: o.text("situation"), Options: o.texts("options"), Refused: o.text("refused"),
			Reason: o.text("reason"), Tags: o.texts("tags"), Holdout: o.get("holdout").Kind() == 't',
		}
		if o.has("holdout") && !r.Holdout && o.get("holdout").Kind() != 'f' {
			o.fail("holdout", "must be true or false")
		}
	})
	if blank(r.Reason) {
		r.Reason = content
	}
	if err := cmp.Or(apart.err, r.validate()); err != nil {
		return nil, err
	}
	return &r, nil
}
