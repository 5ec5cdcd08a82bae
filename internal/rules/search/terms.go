// Package search finds requests and answers by their words, or by the start of a correlation id.
//
// Its index holds a short hash of each term and no text. So it gives candidates, which
// whoever asks must read from the stream and hold to [Query.Matches].
package search

import (
	"bytes"
	"hash/fnv"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

const (
	// MaxWords bounds a query.
	MaxWords = 16
	// maxPrefixBytes is the longest start of an id that is a term.
	maxPrefixBytes = 48
)

// Covers reports whether messages with a word are searched.
func Covers(word events.Word) bool {
	switch word {
	case events.WordStatus, events.WordEvent, events.WordReview, events.WordRefusal, "":
		return false
	}
	return true
}

// Text returns what is searched of a message: its content, and the values in its other data.
func Text(m events.Message) string {
	data := views.OtherData(m)
	if data == nil {
		return m.Content
	}
	parts := []string{m.Content}
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		within, read := in.StackIndex(in.StackDepth())
		if isName := within == '{' && read%2 == 1; token.Kind() == '0' || token.Kind() == '"' && !isName {
			parts = append(parts, token.String())
		}
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// Words splits a text into runs of letters and digits, in lower case. In a script
// that has no spaces, each character is a word.
func Words(text string) (words []string) {
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) }
	for run := range strings.FieldsFuncSeq(strings.ToLower(norm.NFKC.String(text)), isBreak) {
		from := 0
		for i, r := range run {
			if r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
				words, from = append(words, run[from:i], string(r)), i+len(string(r))
			}
		}
		words = append(words, run[from:])
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// A term is the hash of a word or of an id's start.
type term uint32

func termOf(kind byte, text string) term {
	h := fnv.New64a()
	_, _ = h.Write(append([]byte{kind}, text...))     // It never fails.
	return term(h.Sum64() * 0x9e3779b97f4a7c15 >> 32) // FNV alone spreads a text's last byte badly.
}

func wordTerms(text string) (terms []term) {
	for _, word := range Words(text) {
		terms = append(terms, termOf('w', word))
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

func prefixTerm(plainID string) term { return termOf('i', plainID[:min(len(plainID), maxPrefixBytes)]) }

func isRequest(m events.Message) bool {
	return m.Word == events.WordCommand || m.Word == events.WordQuery
}

func termsOf(m events.Message) []term {
	terms := wordTerms(Text(m))
	if isRequest(m) {
		id := listing.Plain(m.CorrelationID)
		for i := range min(len(id), maxPrefixBytes) {
			terms = append(terms, prefixTerm(id[:i+1]))
		}
	}
	return terms
}

// Matches reports whether a message has all of q's words, or is a request whose id starts with its text.
func (q Query) Matches(m events.Message) bool {
	if id := listing.Plain(q.Text); isRequest(m) && id != "" && strings.HasPrefix(listing.Plain(m.CorrelationID), id) {
		return true
	}
	wanted, has := Words(q.Text), Words(Text(m))
	return Covers(m.Word) && len(wanted) > 0 && !slices.ContainsFunc(wanted, func(word string) bool { return !slices.Contains(has, word) })
}
