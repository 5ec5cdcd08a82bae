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
		`{"api_keys": ["k1", "k2"], "tokens": ["a"]}`:               `{"api_keys": [masked], "tokens": ["a"]}`,
		`{'password': {'value': 'two words'}}`:                      `{'password': [masked]}`,
		`[{"name": "Authorization", "value": "Basic YTpi"}]`:        `[{"name": "Authorization", "value": [masked]}]`,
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

func TestFormsThatOnlyGitleaksKnows(t *testing.T) {
	const random = "q7Zp2LxV9cKd4RmT8wYb3NhG6sJf1AeU5oXi0DvCtHnEyWkMrBgSzPlQaFuIjO"
	for _, secret := range []string{
		"dapi" + "0f3a9c1b7e5d2846a1c9e07b3f5d8264", "SG." + random[:22] + "." + random[19:], "shpat_" + "0f3a9c1b7e5d2846a1c9e07b3f5d8264",
		"lin_api_" + random[:40], "pypi-AgEIcHlwaS5vcmc" + strings.Repeat(random, 5),
	} {
		padding := strings.Repeat("plain words ", 50)
		if got := mask.Text(padding + secret + " " + padding); got != padding+mask.Mask+" "+padding {
			t.Errorf("%s becomes %q", secret, strings.ReplaceAll(got, padding, ""))
		}
	}
	if got := mask.Text(`datadog: "` + strings.ToLower(random[:40]) + `"`); got != `datadog: "[masked]"` {
		t.Errorf("a key known by its name becomes %s", got)
	}
}

func BenchmarkText(b *testing.B) {
	for name, sentence := range map[string]string{
		"prose": "The order was shipped on Monday, and the customer has been told. ",
		"code":  `if key := api.Author(ctx); key != nil { return fetch("https://shop.example/access") } `,
	} {
		text := strings.Repeat(sentence, 50)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				mask.Text(text)
			}
		})
	}
}

func TestKeysThatCallAValueSecret(t *testing.T) {
	for _, key := range []string{"Token", "my_secrets", "passwd", "PWD", "credentials", "apiKey", "seal-key", "Authorization", "Set-Cookie", "ſecret", "api\u212Aey"} {
		if !mask.IsSecretKey(key) {
			t.Errorf("%q is not taken for a secret's name", key)
		}
	}
	for _, key := range []string{"", "key", "tokens", "secretary", "name"} {
		if mask.IsSecretKey(key) {
			t.Errorf("%q is taken for a secret's name", key)
		}
	}
}

func TestMayHideMissesNothing(t *testing.T) {
	for _, name := range []string{"TOKEN", "to\u212Aen", "\u017Fecret", "Passwd", "pwd", "credentials", "seal_key", "Authorization", "cookies"} {
		if !mask.IsSecretKey(name) || !mask.MayHide(`{"`+name+`": 1}`) {
			t.Errorf("%q is not taken for a secret's name", name)
		}
	}
	if !mask.MayHide("dapi"+"0f3a9c1b7e5d2846a1c9e07b3f5d8264") || mask.MayHide(`{"hinge": "welded"}`) {
		t.Error("a text with a credential is not told from one without")
	}
}
