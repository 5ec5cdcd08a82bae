package events

import (
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A field of a [Message] is declared in one of these lists. Decoding, encoding and
// [Received] all follow them. Their order is that in which faults are found, so
// it is part of each version of the rules.
var (
	// extensions are the attributes beside those of every CloudEvent and the correlation id.
	extensions = []field{
		newField(attrVia, func(m *Message) *string { return &m.Via }, readText),
		newField("traceparent", func(m *Message) *string { return &m.TraceParent }, readTraceParent),
		newField("inreplyto", func(m *Message) *string { return &m.InReplyTo }, readInReplyTo).sinceRules2(),
		newField("agentversion", func(m *Message) *string { return &m.AgentVersion }, readAgentVersion).sinceRules2(),
		newField("inferred", func(m *Message) *bool { return &m.Inferred }, readFlag).sinceRules2(),
	}
	dataFields = []field{
		newField("content", func(m *Message) *string { return &m.Content }, readContent).evenIfAbsent(),
		newField("target", func(m *Message) *string { return &m.Target }, readTarget, WordCommand, WordQuery, WordHandoff).evenIfAbsent(),
		newField("parent", func(m *Message) *string { return &m.Parent }, readIdentifier, WordCommand, WordQuery),
		newField("deadline", func(m *Message) *time.Time { return &m.Deadline }, readDeadline, WordCommand, WordQuery),
		newField("timeout", func(m *Message) *Duration { return (*Duration)(&m.Timeout) }, readTimeout, WordCommand, WordQuery),
		newField("capability", func(m *Message) *string { return &m.Capability }, readName, WordCommand),
		newField("expect", func(m *Message) *Expect { return &m.Expect }, readExpect, WordCommand, WordQuery),
		newField("artefacts", func(m *Message) *[]Artefact { return &m.Artefacts }, readArtefacts, WordDone).evenIfAbsent(),
		newField("token", func(m *Message) *string { return &m.Token }, readText, WordDone),
		newField("refusal", func(m *Message) **Refusal { return &m.Refusal }, readRefusal, WordDecline, WordRefusal).evenIfAbsent(),
		newField("verdict", func(m *Message) *Opinion { return &m.Verdict }, readVerdict, WordReview).evenIfAbsent(),
		newField("min_trust", func(m *Message) *float64 { return &m.MinTrust }, readMinTrust, WordCommand, WordQuery).sinceRules2(),
		newField("tool", func(m *Message) **ToolCall { return &m.Tool }, readTool, WordStatus).sinceRules2(),
		newField("drawn", func(m *Message) *bool { return &m.Drawn }, readFlag, WordReview).sinceRules2(),
		newField("usage", func(m *Message) *Usage { return &m.Usage }, readUsage, WordStatus, WordHandoff, WordResponse, WordDone, WordFailure).sinceRules2(),
	}
)

// A field is one key of an event, and its place in a message.
type field struct {
	key    string
	words  []Word // Those that it is read on; nil for all.
	first  Rules  // The first version that reads it.
	always bool   // It is read even without its key, which may be required or have another spelling.
	read   func(*object, *Message)
	place  func(*Message) reflect.Value
}

func newField[T any](key string, place func(*Message) *T, read func(o *object, m *Message, key string) T, words ...Word) field {
	return field{
		key: key, words: words,
		read:  func(o *object, m *Message) { *place(m) = read(o, m, key) },
		place: func(m *Message) reflect.Value { return reflect.ValueOf(place(m)).Elem() },
	}
}

func (f field) sinceRules2() field {
	f.first = Rules2
	return f
}

func (f field) evenIfAbsent() field {
	f.always = true
	return f
}

func (f *field) isReadOn(word Word, rules Rules) bool {
	return rules >= f.first && (f.words == nil || slices.Contains(f.words, word))
}

// readData fills in what the message's data says.
func (m *Message) readData(data *object, qhorus bool) error {
	if data.rules >= Rules2 {
		m.respellData(data)
		m.checkHoldout(data)
	}
	m.CorrelationID = data.correlationID(m.CorrelationID)
	m.readFields(data, dataFields)
	if qhorus {
		m.readQhorus(data)
	}
	return data.err
}

func (m *Message) readFields(o *object, fields []field) {
	var initials [256]bool // Most fields are absent, and most of those are known by this.
	for _, given := range o.members {
		if len(given.name) > 0 {
			initials[given.name[0]] = true
		}
	}
	for i := range fields {
		if f := &fields[i]; (f.always || initials[f.key[0]] && o.has(f.key)) && f.isReadOn(m.Word, o.rules) {
			f.read(o, m)
		}
	}
}

// marshalFields returns those of the fields that m has set, as a JSON object.
func (m *Message) marshalFields(fields []field) (jsontext.Value, error) {
	text := append(make([]byte, 0, 128+len(m.Content)), '{')
	for _, f := range fields {
		v := f.place(m)
		if isUnset(v) {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(append(append(text, '"'), f.key...), `":`...)
		if v.Kind() == reflect.String {
			text, _ = jsontext.AppendQuote(text, v.String()) // It fails only to say that it replaced what is not UTF-8.
			continue
		}
		value, err := json.Marshal(v.Interface(), halfSurrogates)
		if err != nil {
			return nil, err
		}
		text = append(text, value...)
	}
	return append(text, '}'), nil
}

// unmarshalFields undoes marshalFields, and checks nothing but the types.
func (m *Message) unmarshalFields(text jsontext.Value, fields []field) error {
	given := object{members: appendMembers(make([]member, 0, 2*usualMembers), text)}
	for _, f := range fields {
		switch value := given.get(f.key); {
		case value == nil:
		case value.Kind() == '"' && f.place(m).Kind() == reflect.String:
			f.place(m).SetString(unquote(value))
		default:
			if err := json.Unmarshal(value, f.place(m).Addr().Interface(), halfSurrogates); err != nil {
				return err
			}
		}
	}
	return nil
}

func isUnset(v reflect.Value) bool {
	if t, ok := reflect.TypeAssert[time.Time](v); ok {
		return t.IsZero() // In any zone.
	}
	return v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0
}
