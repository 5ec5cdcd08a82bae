package events

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// This file has the readers that fields.go names. Each leaves its fault in the object.

func readText(o *object, _ *Message, key string) string { return o.text(key) }

func readName(o *object, _ *Message, key string) string { return o.name(key, o.text(key)) }

func readIdentifier(o *object, _ *Message, key string) string { return o.name(key, o.identifier(key)) }

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// readTraceParent ignores one that is not valid.
func readTraceParent(o *object, _ *Message, key string) string {
	if v := o.get(key); v.Kind() == '"' && traceParent.MatchString(unquote(v)) {
		return unquote(v)
	}
	return ""
}

// readInReplyTo ignores one that could be no message's id.
func readInReplyTo(o *object, _ *Message, key string) string {
	apart := object{members: o.members}
	return apart.identifier(key)
}

func readAgentVersion(o *object, m *Message, key string) string {
	if v := o.get(key); v.Kind() == '0' {
		return o.name(key, string(v))
	}
	return readName(o, m, key)
}

// readFlag also takes the text that a header has for true.
func readFlag(o *object, _ *Message, key string) bool {
	return strings.EqualFold(asContent(o.get(key)), "true")
}

func readMinTrust(o *object, _ *Message, key string) float64 {
	if !o.has(key) {
		return 0
	}
	level, err := strconv.ParseFloat(string(o.get(key)), 64)
	if err != nil || level < 0 || level > 1 {
		o.fail(key, "must be a number from 0 to 1")
	}
	return level
}

// readTool ignores anything but an object whose name is text.
func readTool(o *object, _ *Message, key string) *ToolCall {
	if o.get(key).Kind() != '{' {
		return nil
	}
	call := object{members: appendMembers(nil, o.get(key))}
	if call.get("name").Kind() != '"' {
		return nil
	}
	return &ToolCall{
		Name: call.text("name"), OK: !call.has("ok") || call.get("ok").Kind() == 't',
		Arguments: []byte(call.get("arguments")), Result: []byte(call.get("result")),
	}
}

// readContent also takes data that is no object for the content.
func readContent(o *object, m *Message, key string) string {
	if m.data.Kind() != '{' {
		return asContent(m.data)
	}
	m.noContent = !o.has(key)
	return asContent(o.get(key))
}

func readTarget(o *object, m *Message, key string) string {
	target := readName(o, m, key)
	if target == "" && m.Word == WordHandoff {
		o.fail(key, "is required on HANDOFF")
	}
	return target
}

func readDeadline(o *object, m *Message, key string) time.Time {
	if o.rules >= Rules2 && o.has(key) {
		text := asContent(o.get(key))
		if within, err := o.rules.parseDuration(text); err == nil {
			m.within = time.Duration(within)
			return time.Time{}
		}
		if strings.HasPrefix(text, "0001-") {
			return time.Time{} // Go and .NET write this for a time that is not set.
		}
		if n, err := strconv.ParseFloat(text, 64); err == nil && n <= maxDuration.Seconds() {
			o.fail(key, "%v", errDuration) // Such as 0, which is not meant as 1970.
		}
	}
	deadline := o.time(key)
	if deadline.IsZero() && o.has(key) {
		return deadline.Add(time.Nanosecond) // It is long past, and not absent.
	}
	return deadline
}

func readTimeout(o *object, _ *Message, key string) Duration {
	if !o.has(key) {
		return 0
	}
	d, err := o.rules.parseDuration(asContent(o.get(key)))
	if err != nil {
		o.fail(key, "%v", err)
	}
	return d
}

func readVerdict(o *object, _ *Message, key string) Opinion {
	verdict := Opinion(strings.ToLower(o.text(key)))
	if verdict != Endorse && verdict != Challenge {
		o.fail(key, `must be "endorse" or "challenge"`)
	}
	return verdict
}

func readExpect(o *object, m *Message, key string) (e Expect) {
	switch {
	case !o.has(key):
	case m.Word == WordQuery:
		o.fail(key, "is only for a COMMAND, since an answer to a QUERY is never checked")
	default:
		o.nested(key, o.get(key), func(o *object) { e = o.expect() })
	}
	return e
}

// readRefusal rejects a REFUSAL for a fault, but not a DECLINE.
func readRefusal(o *object, m *Message, key string) (r *Refusal) {
	var err error
	switch {
	case m.Word == WordRefusal:
		r, err = o.refusal("")
		o.keep(err)
	case o.has(key):
		r, m.refusalErr = o.refusal(m.Content)
	}
	return r
}

func (o *object) time(name string) time.Time {
	if !o.has(name) {
		return time.Time{}
	}
	if o.rules >= Rules2 {
		if t, ok := parseLooseTime(o.get(name)); ok {
			return t
		}
	}
	t, err := ParseTime(o.text(name))
	if err != nil {
		o.fail(name, "%v", err)
	}
	return t
}

func readArtefacts(o *object, _ *Message, key string) (artefacts []Artefact) {
	key = o.spelling(key, "artifacts")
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
	apart := &object{rules: o.rules, path: o.path}
	apart.nested("refusal", o.get("refusal"), func(o *object) {
		if o.rules >= Rules2 {
			o.respellRefusal()
		}
		r = Refusal{
			Situation: o.text("situation"), Options: o.texts("options"), Refused: o.text("refused"),
			Reason: o.text("reason"), Tags: o.texts("tags"), Holdout: o.flag("holdout"),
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
