package mask_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/text/mask"
)

func TestText(t *testing.T) {
	known := mask.InEnvironment([]string{"DEPLOY_TOKEN=open-sesame", "MONKEY=capuchin", "DB_PASS=abc", "PWD=/srv/checks"})
	for text, want := range map[string]string{
		"2 of 3 tokens were refused by capuchin abc in /srv/checks": "",
		"the task-runner is down; see https://ci.example/run?id=4":  "",
		"said open-sesame twice: open-sesame":                       "said [masked] twice: [masked]",
		"> Authorization: Basic YTpi\n< 401":                        "> Authorization: [masked]\n< 401",
		"sent bearer abcdefgh123 to it":                             "sent bearer [masked] to it",
		"postgres://app:p@ss@db/main is down":                       "postgres://app:[masked]@db/main is down",
		`{"password": "two words", "user": "ada"}`:                  `{"password": [masked], "user": "ada"}`,
		"GET /v1?api_key=k1&page=2":                                 "GET /v1?api_key=[masked]&page=2",
		"+ deploy --auth-token t0k --force":                         "+ deploy --auth-token [masked] --force",
		"key ghp_" + strings.Repeat("a", 36) + ".":                  "key [masked].",
		"id AKIA" + strings.Repeat("A", 16):                         "id [masked]",
		"a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\ncut short":       "a\n[masked]",
	} {
		if got := mask.Text(text, known...); got != cmp.Or(want, text) {
			t.Errorf("%q becomes %q, want %q", text, got, cmp.Or(want, text))
		}
	}
}
