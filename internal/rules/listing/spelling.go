package listing

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Plain returns what the spellings of a name have in common, if they differ only in
// spaces, case, quotes or Unicode form.
func Plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '`' || unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}

// farOff is the distance between names that are not alike.
const farOff = 3

// slips counts those between two plain names. It allows one in a short name and two in a longer.
func slips(wanted, spelt string) int {
	if max(len(spelt)-len(wanted), len(wanted)-len(spelt)) <= 2*utf8.UTFMax {
		if n := levenshtein.ComputeDistance(wanted, spelt); n <= min(len(wanted)/3, 2) {
			return n
		}
	}
	return farOff
}

// Likely returns the one of some names that a name may be a slip for, or "".
func Likely(name string, among []string) (likely string) {
	wanted, best := Plain(name), farOff
	for _, other := range among {
		if n := slips(wanted, Plain(other)); n < best {
			likely, best = other, n
		}
	}
	return likely
}

// Near returns the names that a text may be a slip for or a part of, the nearest first.
func Near(text string, among []string) (near []string) {
	wanted, distance := Plain(text), map[string]int{}
	for _, name := range among {
		spelt := Plain(name)
		if n := slips(wanted, spelt); wanted != "" && (n < farOff || strings.Contains(spelt, wanted)) {
			near, distance[name] = append(near, name), n
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(distance[a], distance[b]) })
	return near
}
