package observed_test

import (
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/adapter/observed"
)

func TestAValueIsMaskedHoweverItIsSpelt(t *testing.T) {
	token := strings.Repeat("x7Q", 12)
	for text, want := range map[string]string{
		` {"b": [1.0, "<é>"], "a": null} `:                `{"b":[1.0,"<é>"],"a":null}`,
		`{"password": "hunter2"}`:                         `{"password":"[masked]"}`,
		`{"pass\u0077ord": "hunter2"}`:                    `{"password":"[masked]"}`,
		`["ghp_` + token + `"]`:                           `["[masked]"]`,
		`["g\u0068p_` + token + `"]`:                      `["[masked]"]`,
		`{"a": 1, "a": 2}`:                                `"{\"a\": 1, \"a\": 2}"`,
		`1 2`:                                             `"1 2"`,
		strings.Repeat("[", 33) + strings.Repeat("]", 33): `"` + strings.Repeat("[", 33) + strings.Repeat("]", 33) + `"`,
	} {
		if got := string(observed.Options{}.Value(text)); got != want {
			t.Errorf("%s is kept as %s, want %s", text, got, want)
		}
	}
}
