package retryafter_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/adapter/retryafter"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		text, date string
		wait       time.Duration
		ok         bool
	}{
		{"120", "", 2 * time.Minute, true},
		{"0", "", 0, true},
		{"99999999999999999999999", "", 24 * time.Hour, true},
		{date(time.Minute), "", time.Minute, true},
		{date(-time.Minute), "", 0, true},
		{date(time.Hour + time.Second), date(time.Hour), time.Second, true},
		{"-1", "", 0, false},
		{"soon", "", 0, false},
		{"", "", 0, false},
	} {
		if wait, ok := retryafter.Parse(http.Header{"Retry-After": {c.text}, "Date": {c.date}}, now); wait != c.wait || ok != c.ok {
			t.Errorf("%+v: got %s, %t", c, wait, ok)
		}
	}
}
