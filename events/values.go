package events

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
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

func readDeadline(o *object, _ *Message, key string) time.Time {
	deadline := o.time(key)
	if deadline.IsZero() && o.has(key) {
		return deadline.Add(time.Nanosecond) // It is long past, and not absent.
	}
	return deadline
}

func readTimeout(o *object, _ *Message, key string) (d Duration) {
	if !o.has(key) {
		return 0
	}
	if err := d.UnmarshalText([]byte(asContent(o.get(key)))); err != nil || d == 0 {
		o.fail(key, "%v", cmp.Or(err, errDuration))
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
	t, err := ParseTime(o.text(name))
	if err != nil {
		o.fail(name, "%v", err)
	}
	return t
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
