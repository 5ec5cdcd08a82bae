package otlp

import "github.com/go-json-experiment/json/jsontext"

// A value is an attribute's, or a part of one.
type value struct {
	text   string
	isJSON bool
}

func (v value) appendTo(json []byte) []byte {
	if v.isJSON {
		return append(json, v.text...)
	}
	json, _ = jsontext.AppendQuote(json, v.text) // The text is UTF-8.
	return json
}

// A list is the inside of a JSON array or object, with a comma at its end.
type list []byte

func (l *list) add(v value) { *l = append(v.appendTo(*l), ',') }

func (l *list) addPair(key string, v value) {
	*l = append(value{text: key}.appendTo(*l), ':')
	l.add(v)
}

func (l list) between(opening, closing string) value {
	return value{opening + string(l[:max(0, len(l)-1)]) + closing, true}
}
