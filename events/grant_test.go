package events_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

func TestAStarInAGrantIsAnyText(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		pattern, channel := rapid.StringMatching(`[ab*]{1,5}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{1,5}`).Draw(t, "channel")
		g := events.Grant{Channels: []string{pattern}}
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(channel); g.Allows(channel) != want {
			t.Fatalf("want %t", want)
		}
		g.Revoked = true
		if g.Allows(channel) {
			t.Fatal("a revoked grant allows it")
		}
	})
}
