package events

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DefaultPrefix is the first token of every subject, unless the operator has
// chosen another.
const DefaultPrefix = "keepword"

const maxNameBytes = 256

// CheckName says why s cannot name an agent, a channel or a commitment, or
// returns nil.
func CheckName(s string) error {
	switch {
	case s == "":
		return errors.New("must not be empty")
	case len(s) > maxNameBytes:
		return fmt.Errorf("is %d bytes long, and a name has at most %d", len(s), maxNameBytes)
	case isPrintableASCII(s):
		return nil
	case !utf8.ValidString(s):
		return errors.New("is not UTF-8")
	case strings.ContainsFunc(s, unicode.IsControl):
		return errors.New("must not hold control characters")
	}
	return nil
}

func isPrintableASCII(s string) bool {
	for _, c := range []byte(s) {
		if c-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// EscapeName spells a name as one token of a NATS subject: every byte outside
// A-Z a-z 0-9 _ - is written %XX.
func EscapeName(name string) string {
	const hex = "0123456789ABCDEF"
	token := make([]byte, 0, 64)
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-':
			token = append(token, c)
		default:
			token = append(token, '%', hex[c>>4], hex[c&15])
		}
	}
	if len(token) == len(name) {
		return name
	}
	return string(token)
}

// UnescapeName undoes [EscapeName]. It reports false for any other spelling,
// and for a token that spells no name.
func UnescapeName(token string) (string, bool) {
	name, err := url.PathUnescape(token)
	if err != nil || EscapeName(name) != token || CheckName(name) != nil {
		return "", false
	}
	return name, true
}

// Subject returns the NATS subject that m is published on, under a prefix such
// as [DefaultPrefix].
func (m Message) Subject(prefix string) string { return prefix + "." + m.route() }

func (m Message) route() string {
	if m.Word == WordRefusal {
		return "refusal." + EscapeName(m.Sender)
	}
	channel := m.Channel
	if channel == "" {
		channel = DefaultChannel
	}
	return "msg." + EscapeName(channel) + "." + EscapeName(m.Sender)
}

// ParseSubject returns the channel and the sender that a message's subject
// spells, whether as published or as stored. Either is empty if it spells none.
func ParseSubject(subject string) (channel, sender string) {
	_, names, _ := strings.Cut(routeOf(subject), ".")
	if first, second, two := strings.Cut(names, "."); two {
		channel, _ = UnescapeName(first)
		names = second
	}
	sender, _ = UnescapeName(names)
	return channel, sender
}

// routeOf returns the end of a subject that says who spoke: msg.CHANNEL.SENDER
// or refusal.SENDER.
func routeOf(subject string) string {
	if route := lastTokens(subject, 3); strings.HasPrefix(route, "msg.") {
		return route
	}
	if route := lastTokens(subject, 2); strings.HasPrefix(route, "refusal.") {
		return route
	}
	return ""
}

// lastTokens returns the end of a subject, or "" unless it has more than n tokens.
func lastTokens(subject string, n int) string {
	dot := len(subject)
	for range n {
		if dot = strings.LastIndexByte(subject[:dot], '.'); dot < 0 {
			return ""
		}
	}
	return subject[dot+1:]
}
