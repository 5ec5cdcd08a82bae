package observed_test

import (
	"testing"

	"github.com/keepword/keepword/internal/adapter/observed"
)

func TestOnlyAResultThatSaysSoLooksFailed(t *testing.T) {
	for result, want := range map[string]bool{
		"Error: no such order":                       true,
		"ValueError: bad":                            true,
		"Traceback (most recent call last):":         true,
		"Exit code: 1\nOutput:":                      true,
		`{"error": {"code": 5}}`:                     true,
		`{"status": "error"}`:                        true,
		` {"error": "declined", "metadata": "r-1"}`:  true,
		`{'error': 'declined'}`:                      true,
		`[{"type":"text","text":"Error: declined"}]`: true,
		"stripe.error.CardError: declined":           true,
		"Error 402: declined":                        true,
		`{"ok": false}`:                              true,
		`{"error": {"code": 0, "message": ""}}`:      false,
		`{"error": "None"}`:                          false,
		`{'error': None}`:                            false,
		`{"success": false}`:                         true,
		`{"isError": true, "status": 502}`:           true,
		`{"metadata": {"exit_code": 2}}`:             true,
		"Error rate is 0%":                           false,
		"log.txt: Error: an old one":                 false,
		"Exit code: 0\nOutput:\nExit code: 1":        false,
		`{"error": null, "exit_code": 0.0}`:          false,
		`{"rows": [{"error": "in a record"}]}`:       false,
	} {
		if got := observed.LooksFailed(result); got != want {
			t.Errorf("%q: got %t", result, got)
		}
	}
}
