package server

import (
	"strings"
	"testing"
	"time"
)

func TestASignInLinkWorksOnceAndForMinutes(t *testing.T) {
	now := time.Now()
	link, path := NewSignInLink(now)
	_, code, _ := strings.Cut(path, "=")
	for i, c := range []struct {
		code  string
		after time.Duration
		works bool
	}{{"", 0, false}, {code + "x", 0, false}, {code, LinkTime + time.Second, false}, {code, LinkTime, true}, {code, 0, false}, {"", 0, false}} {
		if link.use(c.code, now.Add(c.after)) != c.works {
			t.Errorf("try %d: want %t", i, c.works)
		}
	}
}
