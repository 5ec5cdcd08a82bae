package refusal

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxDepth  = 1000    // Python's own recursion limit
	maxValues = 8 << 20 // bounds memory; some 500,000 ordinary entries
)

var (
	numberSyntax = regexp.MustCompile(`^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?`)
	literals     = [...]struct {
		kind kind
		text string
	}{
		{kindNull, "null"}, {kindBool, "true"}, {kindBool, "false"},
		{kindNumber, "NaN"}, {kindNumber, "Infinity"}, {kindNumber, "-Infinity"},
	}
)

// parse reads text as Python's json.loads does. Its errors give a place and
// never quote the text.
func parse(text string) (value, error) {
	p := parser{text: text, rest: text}
	v, err := p.value(0)
	if err != nil {
		return value{}, err
	}
	p.skipSpace()
	if p.rest != "" {
		return value{}, p.fail("more follows the JSON value")
	}
	return v, nil
}

type parser struct {
	text, rest string
	values     int
}

func (p *parser) fail(problem string) error {
	if p.rest == "" {
		problem = "the JSON ends too soon"
	}
	read := p.text[:len(p.text)-len(p.rest)]
	line, column := 1+strings.Count(read, "\n"), len(read)-strings.LastIndexByte(read, '\n')
	return fmt.Errorf("line %d, column %d: %s", line, column, problem)
}

func (p *parser) skipSpace() {
	if p.rest != "" && p.rest[0] <= ' ' {
		p.rest = strings.TrimLeft(p.rest, " \t\r\n")
	}
}

// accept consumes token if it comes next.
func (p *parser) accept(token string) (ok bool) {
	p.skipSpace()
	p.rest, ok = strings.CutPrefix(p.rest, token)
	return ok
}

func (p *parser) value(depth int) (value, error) {
	switch p.values++; {
	case depth > maxDepth:
		return value{}, p.fail("nested too deeply")
	case p.values > maxValues:
		return value{}, p.fail("too many values")
	case p.accept(`"`):
		s, err := p.string()
		return stringOf(s), err
	case p.accept("["):
		return p.list(depth)
	case p.accept("{"):
		return p.object(depth)
	}
	for _, l := range literals {
		if !p.accept(l.text) {
			continue
		}
		if l.kind == kindNull {
			return value{}, nil
		}
		return value{kind: l.kind, text: l.text}, nil
	}
	return p.number()
}

func (p *parser) number() (value, error) {
	text := numberSyntax.FindString(p.rest)
	p.rest = p.rest[len(text):]
	switch {
	case text == "":
		return value{}, p.fail("expected a JSON value")
	case text == "-0":
		return intOf(0), nil
	case strings.ContainsAny(text, ".eE"):
		f, _ := strconv.ParseFloat(text, 64) // Out of range is infinite, as in Python.
		return floatOf(f), nil
	}
	return value{kind: kindNumber, text: text}, nil
}

func (p *parser) list(depth int) (value, error) {
	list := value{kind: kindList}
	for !p.accept("]") {
		if len(list.members) > 0 && !p.accept(",") {
			return value{}, p.fail("expected , or ]")
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return value{}, err
		}
		list.add(item)
	}
	return list, nil
}

// object keeps a repeated key in its first place with its last value, as a dict does.
func (p *parser) object(depth int) (value, error) {
	object, places := objectOf(), map[string]int{}
	for !p.accept("}") {
		if len(object.members) > 0 && !p.accept(",") {
			return value{}, p.fail("expected , or }")
		}
		m, err := p.member(depth)
		if err != nil {
			return value{}, err
		}
		if i, repeated := places[m.key]; repeated {
			object.members[i] = m
			continue
		}
		places[m.key] = len(object.members)
		object.members = append(object.members, m)
	}
	return object, nil
}

func (p *parser) member(depth int) (member, error) {
	if !p.accept(`"`) {
		return member{}, p.fail("expected a key")
	}
	key, err := p.string()
	if err != nil {
		return member{}, err
	}
	if !p.accept(":") {
		return member{}, p.fail("expected :")
	}
	v, err := p.value(depth + 1)
	return member{key, v}, err
}

// string reads from after the opening quote to after the closing one.
func (p *parser) string() (string, error) {
	var b []byte
	for {
		plain := p.rest[:plainLen(p.rest)]
		p.rest = p.rest[len(plain):]
		if b == nil && strings.HasPrefix(p.rest, `"`) {
			p.rest = p.rest[1:]
			return plain, nil
		}
		b = append(b, plain...)
		r, size := utf8.DecodeRuneInString(p.rest)
		switch {
		case r == utf8.RuneError && size <= 1:
			return "", p.fail("not UTF-8")
		case r < ' ':
			return "", p.fail("a control character in a string")
		case r == '"':
			p.rest = p.rest[1:]
			return string(b), nil
		case r == '\\':
			if r, size = unescape(p.rest); size == 0 {
				return "", p.fail("a bad escape in a string")
			}
		}
		b, p.rest = appendCodePoint(b, r), p.rest[size:]
	}
}

// unescape reads the escape at the start of s. The size is 0 if it is invalid.
func unescape(s string) (r rune, size int) {
	if r, ok := codeUnit(s); ok {
		low, _ := codeUnit(s[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
		return r, 6
	}
	if len(s) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(shortEscapes+"/", s[1]); i >= 0 {
		return rune((shortEscaped + "/")[i]), 2
	}
	return 0, 0
}

func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil
}
