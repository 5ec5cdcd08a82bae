package traces

import "testing"

func TestTheLastTextOfARole(t *testing.T) {
	const first = `{"role": "user", "content": "one"}`
	for text, want := range map[string]string{
		`[` + first + `, {"role": "assistant", "content": "no"}]`:                                     "one",
		`[` + first + `, {"content": "t\u0077o", "r\u006fle": "user"}]`:                               "two",
		`[` + first + `, {"role": "user", "content": "cut sho`:                                        "one",
		`[` + first + `, {"role": "user", "content": "two", "name": "cut sho`:                         "two",
		`[` + first + `, null, {"role": "user", "content": null}]`:                                    "one",
		`[` + first + `, {"role": 7}, {"role": "user", "content": "past a fault"}]`:                   "one",
		`[{"role": "user", "parts": [{"text": "a"}, {"text": "b", "thought": true}, {"text": "c"}]}]`: "a\nc",
		`[{"role": "user", "parts": [{"type": "image", "content": "x"}, {"content": "y"}]}]`:          "y",
		`[{"role": "user", "content": [1, 2]}]`:                                                       "[1, 2]",
		`{"system": "s", "messages": [` + first + `], "prompt": "p"}`:                                 "one",
		`{"contents": [` + first + `]}`:                                                               "one",
		`{"content": ` + first + `}`:                                                                  "one",
		`{"prompt": "p"}`:                                                                             "p",
		`plain`:                                                                                       "",
	} {
		if got := lastText(text, "user"); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
