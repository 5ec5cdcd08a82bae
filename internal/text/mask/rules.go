package mask

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// A rule is one form of credential, with the keys that Gitleaks' file gives it. The
// secret is the group SecretGroup of Regex, or else the first that matched.
type rule struct {
	Regex       string
	Keywords    []string // In lower case. Each match has one.
	SecretGroup int
	Entropy     float64 // A secret has more bits than this to a character.
	Path        string  // It is only for files of this name.
	Allowlists  []allowlist

	toEnd    bool // A match may run on over any number of lines.
	compiled func() *regexp.Regexp
}

// An allowlist says which matches of a rule are no secret.
type allowlist struct {
	Regexes, Stopwords, Paths []string
	RegexTarget               string // Empty for the secret, and not the whole match.

	compiled func() *regexp.Regexp
}

const secretName = `(?:token|secret|passw(?:or)?d|pwd|credentials?|(?:api|access|private|secret|signing|seal)[_-]?key)`

// secretNames are the plurals, less "tokens" alone, which are mostly a model's.
const secretNames = `(?:secret|passw(?:or)?d|(?:api|access|private|secret|signing)[_-]?key|(?:api|access|auth|refresh)[_-]?token)s`

// Every name of a secret or of a header that carries one has one of these in it.
var secretWords = []string{"token", "secret", "passw", "pwd", "credential", "key", "authorization", "cookie"}

// ownRules are what a scanner of source code lets pass, since it must not cry wolf:
// weak passwords, headers, keys that were cut short, and keepword's own tokens.
func ownRules() []*rule {
	const assigned = `\\?["']?\s*[:=]\s*`
	const quote, quoted = `\\?["']`, `(\\?"[^"\r\n]+"|'[^'\r\n]+')`
	const pairName = `(?:name|key)` + assigned + quote + `[\w-]*(?:` + secretName + `|authorization|cookie)` + quote
	return []*rule{
		// A list or an object under a secret's name, up to its first closing bracket.
		{Keywords: secretWords, toEnd: true, Regex: `(?i)(?:` + secretName + `|` + secretNames + `)` + assigned + `([\[{]\s*` + quote + `[^\]}]*[\]}]?)`},
		// A header or a variable, as a name and a value.
		{Keywords: secretWords, toEnd: true, Regex: `(?i)` + pairName + `\s*,\s*` + quote + `?value` + assigned + quoted},
		{Keywords: []string{"private key-----"}, toEnd: true, Regex: `-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)`},
		{Keywords: []string{"authorization", "cookie"}, toEnd: true, Regex: `(?i)\b(?:authorization|cookie)` + assigned + `\\?["']?([^\r\n"']+)`},
		{Keywords: []string{"bearer"}, Regex: `(?i)\bbearer\s+([\w.~+/=-]{8,})`},
		{Keywords: []string{"://"}, Regex: `://[^\s/:@]*:([^\s/]+)@`},
		{
			Keywords: []string{"token", "secret", "passw", "pwd", "credential", "key"},
			Regex:    `(?i)(?:` + secretName + assigned + `|--[\w-]*` + secretName + `\s+)(\\?"[^"\r\n]+"|'[^'\r\n]+'|[^\s"',;&]+)`,
		},
		{
			Keywords: strings.Fields("kwa_ sk- k_live_ k_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox hf_ npm_ aiza whsec_"),
			Regex:    `(?:\b|\\[nrt])((?:kwa_|sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|npm_|AIza|whsec_)[\w-]{16,})`,
		},
		{Keywords: []string{"akia", "asia", "eyj"}, Regex: `(?:\b|\\[nrt])(A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`},
	}
}

// A ruleSet finds the rules that are worth trying on a text, in one pass over it.
type ruleSet struct {
	keywords *ahocorasick.Trie
	rules    [][]*rule // Those of each keyword.
}

// allRules reads Gitleaks' rules, and not with its detector, which links a dozen archive
// formats and compiles every rule before it looks at a text.
var allRules = sync.OnceValue(func() ruleSet {
	var file struct{ Rules []*rule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &file); err != nil {
		panic(err) // The text is a constant.
	}
	var set ruleSet
	var keywords []string
	for _, r := range append(ownRules(), file.Rules...) {
		if r.Path != "" {
			continue
		}
		// Many start with any name at all, which is slow to match and hides nothing.
		r.compiled = lazily(strings.ReplaceAll(r.Regex, `[\w.-]{0,50}?`, ""))
		r.Allowlists = slices.DeleteFunc(r.Allowlists, func(a allowlist) bool { return a.Paths != nil })
		for i, a := range r.Allowlists {
			r.Allowlists[i].compiled = lazily("(?:" + strings.Join(a.Regexes, ")|(?:") + ")")
		}
		for _, keyword := range r.Keywords {
			i := slices.Index(keywords, keyword)
			if i < 0 {
				i, keywords, set.rules = len(keywords), append(keywords, keyword), append(set.rules, nil)
			}
			set.rules[i] = append(set.rules[i], r)
		}
	}
	set.keywords = ahocorasick.NewTrieBuilder().AddStrings(keywords).Build()
	return set
})

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func lowerASCII(text string) []byte {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return lower
}

func (s ruleSet) hasKeyword(text string) (found bool) {
	s.keywords.Walk(lowerASCII(text), func(_, _, _ int64) bool {
		found = true
		return false
	})
	return found
}

// placesIn returns, for each rule, the parts of text that are near its keywords. They
// do not overlap, and none ends inside a word.
func (s ruleSet) placesIn(text string) map[*rule][]span {
	var places map[*rule][]span
	end := 0
	s.keywords.Walk(lowerASCII(text), func(last, length, keyword int64) bool {
		if places == nil {
			places = map[*rule][]span{}
		}
		if int(last)+reach > end {
			end = min(int(last)+reach, len(text))
			for end < len(text) && text[end] > ' ' {
				end++
			}
		}
		for _, r := range s.rules[keyword] {
			near := span{max(0, int(last-length)-reach), end}
			if r.toEnd {
				near.end = len(text)
			}
			if n := len(places[r]); n > 0 && places[r][n-1].end >= near.start {
				places[r][n-1].end = near.end
			} else {
				places[r] = append(places[r], near)
			}
		}
		return true
	})
	return places
}

func (r *rule) appendSecrets(secrets []span, text string, within span) []span {
	text = text[within.start:within.end]
	for _, groups := range r.compiled().FindAllStringSubmatchIndex(text, -1) {
		g := 2 * r.SecretGroup
		for i := 2; g == 0 && i < len(groups); i += 2 {
			if groups[i] < groups[i+1] {
				g = i
			}
		}
		if groups[g] >= 0 && r.isSecret(text[groups[g]:groups[g+1]], text[groups[0]:groups[1]]) {
			secrets = append(secrets, span{within.start + groups[g], within.start + groups[g+1]})
		}
	}
	return secrets
}

func (r *rule) isSecret(secret, match string) bool {
	if r.Entropy > 0 && entropy(secret) <= r.Entropy {
		return false
	}
	lower := strings.ToLower(secret)
	return !slices.ContainsFunc(r.Allowlists, func(a allowlist) bool {
		target := match
		if a.RegexTarget == "" {
			target = secret
		}
		return a.Regexes != nil && a.compiled().MatchString(target) ||
			slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
	})
}

// entropy returns Shannon's, in bits to a byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for _, c := range []byte(text) {
		counts[c]++
	}
	for _, n := range counts {
		if share := float64(n) / float64(len(text)); n > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
