package views

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

// OtherData returns the part of a message's data that views show in no other way, or nil.
// It never has a DONE's token or a DECLINE's refusal, which may be marked as a holdout.
func OtherData(m events.Message) jsontext.Value {
	data := jsontext.Value(m.Data())
	if data.Kind() != '{' {
		return nil // It is the content.
	}
	shown := []string{"content", "token", "refusal", "correlation_id"}
	for key, has := range map[string]bool{
		"target": m.Target != "", "parent": m.Parent != "", "expect": !m.Expect.IsZero(), "artefacts": m.Artefacts != nil,
		"tool": m.Tool != nil, "verdict": m.Verdict != "", "drawn": m.Drawn, "usage": m.Usage != events.Usage{},
	} {
		if has {
			shown = append(shown, key)
		}
	}
	var members [][]byte
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for _, err := in.ReadToken(); err == nil && in.PeekKind() == '"'; {
		name, _ := in.ReadValue()
		name = name.Clone()
		var value jsontext.Value
		value, err = in.ReadValue()
		if !slices.ContainsFunc(shown, func(key string) bool { return bytes.EqualFold(name[1:len(name)-1], []byte(key)) }) {
			members = append(members, slices.Concat(name, []byte(":"), value))
		}
	}
	if members == nil {
		return nil
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
