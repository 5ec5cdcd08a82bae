// Package mask hides what looks like a credential in someone else's text. It knows
// the common forms, and cannot know them all.
package mask

import (
	"regexp"
	"slices"
	"strings"
)

// Mask stands for what was hidden.
const Mask = "[masked]"

// leastSecret is the length below which a value is too likely to be an ordinary word.
const leastSecret = 6

const secretName = `(?:token|secret|passw(?:or)?d|pwd|credentials?|(?:api|access|private|secret|signing|seal)[_-]?key)`

// forms match a credential, after a first group that is kept.
var forms = []*regexp.Regexp{
	regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`(?i)(\b(?:authorization|cookie)["']?\s*[:=]\s*["']?)[^\r\n"']+`),
	regexp.MustCompile(`(?i)(\bbearer\s+)[\w.~+/=-]{8,}`),
	regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+(@)`),
	regexp.MustCompile(`(?i)(` + secretName + `["']?\s*[:=]\s*|--[\w-]*` + secretName + `\s+)(?:"[^"\r\n]+"|'[^'\r\n]+'|[^\s"',;&]+)`),
	regexp.MustCompile(`()\b(?:kwa_|sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|npm_|AIza|whsec_)[\w-]{16,}`),
	regexp.MustCompile(`()\b(?:A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`),
}

var secretVariable = regexp.MustCompile(`(?i)(?:^|_)(?:token|secret|passw(?:or)?d|pass|credentials?|(?:api)?key)(?:_|$)`)

// Text returns text without the known secrets, or anything in the form of a credential.
func Text(text string, known ...string) string {
	// A secret that holds another must go first.
	for _, secret := range slices.SortedFunc(slices.Values(known), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= leastSecret {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	for _, form := range forms {
		text = form.ReplaceAllString(text, "${1}"+Mask+"${2}")
	}
	return text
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
