// Package mask hides what looks like a credential in someone else's text. It knows
// the forms in Gitleaks' rules and a few more, and cannot know them all.
package mask

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Mask stands for what was hidden.
const Mask = "[masked]"

// leastSecret is the length below which a value is too likely to be an ordinary word.
const leastSecret = 6

// reach is how far from one of its keywords a rule is tried. Rules are slow, and
// this keeps them off most of a text.
const reach = 120

var (
	secretVariable = regexp.MustCompile(`(?i)(?:^|_)(?:token|secret|passw(?:or)?d|pass|credentials?|(?:api)?key)(?:_|$)`)
	secretKey      = regexp.MustCompile(`(?i)(?:` + secretName + `|` + secretNames + `|authorization|cookies?)$`)
)

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// Text returns text without the known secrets, or anything in the form of a credential.
func Text(text string, known ...string) string {
	// A secret that holds another must go first.
	known = slices.Clone(known)
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range known {
		if len(secret) >= leastSecret {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	var secrets []span
	for r, places := range allRules().placesIn(text) {
		for _, place := range places {
			secrets = r.appendSecrets(secrets, text, place)
		}
	}
	if secrets == nil {
		return text
	}
	slices.SortFunc(secrets, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var masked strings.Builder
	done := 0
	for i, s := range secrets {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start])
			masked.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	return masked.String() + text[done:]
}

// MayHide is quick, and false only if [Text] with no known secrets leaves every part
// of a text as it is, and [IsSecretKey] is false for every part.
func MayHide(text string) bool {
	// Each of secretWords is a keyword. A pattern takes the last two for an s and a k.
	return allRules().hasKeyword(text) || strings.Contains(text, "\u017f") || strings.Contains(text, "\u212a")
}

// IsSecretKey reports whether a key of that name, such as "api_key", holds a credential.
func IsSecretKey(name string) bool { return MayNameSecret(name) && secretKey.MatchString(name) }

// MayNameSecret is quick, and false only if [IsSecretKey] is false for every part of a text.
func MayNameSecret(text string) bool {
	lower := strings.ToLower(text)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(lower, word) }) ||
		strings.Contains(lower, "ſ") // A pattern takes it for an s.
}

// InEnvironment returns the values of those variables whose names say that they are secret.
func InEnvironment(environ []string) (secrets []string) {
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); secretVariable.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
