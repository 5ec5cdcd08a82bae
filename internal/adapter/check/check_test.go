//go:build unix

package check_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
)

func ask(t *testing.T, c check.Check, timeout time.Duration) check.Answer {
	t.Helper()
	q := check.Question{Agent: "$(exit 1)", Request: []byte(`{}`), Reply: []byte(`{"content":"all green"}`)}
	a, err := check.Ask(t.Context(), c, q, events.Duration(timeout))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestOnlyACommandThatSaysNoCountsAgainstTheAgent(t *testing.T) {
	t.Setenv("KEEPWORD_TOKEN", "the operator's")
	t.Setenv("DEPLOY_PASSWORD", "swordfish")
	for line, want := range map[string]struct {
		outcome events.CheckOutcome
		text    string
	}{
		`grep -o 'all green'`:                                           {events.Passed, "all green"},
		`echo 3 tests fail >&2; exit 1`:                                 {events.Failed, "3 tests fail"},
		`test -z "$KEEPWORD_TOKEN" && echo unset`:                       {events.Passed, "unset"},
		`echo "as $DEPLOY_PASSWORD"; exit 2`:                            {events.Failed, "as [masked]"},
		`seq 500000; exit 1`:                                            {events.Failed, "499999\n500000"},
		`sleep 600 & echo left a child`:                                 {events.Passed, "left a child"},
		`sh no-such-script.sh`:                                          {events.Unanswered, "no-such-script.sh"},
		`test -f 'out`:                                                  {events.Unanswered, "syntax error"},
		`echo "python3: can't open file 'chekc.py'"; exit 2`:            {events.Unanswered, "script is missing"},
		`grep done no-such-report.txt`:                                  {events.Failed, "no-such-report.txt"},
		`echo "/bin/python3: No module named nope"; exit 1`:             {events.Unanswered, "script is missing"},
		`echo "{ code: 'MODULE_NOT_FOUND', requireStack: [] }"; exit 1`: {events.Unanswered, "script is missing"},
		`exit 125`:                 {events.Unanswered, "could not tell"},
		`no-such-program-anywhere`: {events.Unanswered, "exited with 127"},
		`kill -9 $$`:               {events.Unanswered, "was killed"},
	} {
		if a := ask(t, check.Command{Line: line}, time.Minute); a.Outcome != want.outcome || !strings.Contains(a.Why+a.Output, want.text) || len(a.Output) > 5000 {
			t.Errorf("%s: got %.200v", line, a)
		}
	}
	if a := ask(t, check.Command{Line: "sleep 600"}, 50*time.Millisecond); a.Outcome != events.Unanswered || a.Why != "did not answer within 0.05s" {
		t.Errorf("a slow command: got %v", a)
	}
}

func TestOnlyAURLThatSaysNoCountsAgainstTheAgent(t *testing.T) {
	var busy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/no":
			_, _ = w.Write([]byte(`{"ok": false, "evidence": "I was sent ` + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + `"}`))
		case path == "/counts":
			_, _ = w.Write([]byte(`{"ok": false, "evidence": {"failed": 3}}`))
		case path == "/moved":
			http.Redirect(w, r, "/yes", http.StatusTemporaryRedirect)
		case path == "/babble":
			_, _ = w.Write([]byte("fine"))
		case path == "/huge":
			_, _ = w.Write([]byte(`{"ok": true}` + strings.Repeat(" ", 1<<20)))
		case path == "/busy" && busy.CompareAndSwap(false, true):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = w.Write([]byte(`{"ok": true}`))
		}
	}))
	defer server.Close()
	for path, want := range map[string]check.Answer{
		"/yes":    {Outcome: events.Passed},
		"/busy":   {Outcome: events.Passed},
		"/no":     {Outcome: events.Failed, Output: "I was sent [masked]"},
		"/counts": {Outcome: events.Failed, Output: `{"failed": 3}`},
		"/moved":  {Outcome: events.Unanswered, Why: "answered with the status 307"},
		"/babble": {Outcome: events.Unanswered, Why: `did not answer with {"ok": true} or {"ok": false}`},
		"/huge":   {Outcome: events.Unanswered, Why: "answered with over 64 KiB"},
	} {
		if got := ask(t, check.URL{Address: server.URL + path, Token: "swordfish"}, time.Minute); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}
