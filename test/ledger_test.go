package test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/testenv"
)

// chainOf returns guard's ledger with an entry for each situation. Every second is a holdout with an id that can be guessed.
func chainOf(situations ...string) refusal.Ledger {
	l := refusal.Ledger{Agent: "guard"}
	for i, situation := range situations {
		content := refusal.Content{Situation: situation, Options: []string{"go", "stay"}, Refused: "go", Reason: "risk"}
		l.Records = append(l.Records, refusal.Record{Entry: refusal.NewEntry(content, time.Unix(1e9, 0), fmt.Sprint("id-", i), l.Head()), Holdout: i%2 == 1})
	}
	return l
}

func TestPythonsLedgersRoundTrip(t *testing.T) {
	t.Parallel()
	s, files := up(t), map[string]string{
		"sample-agent": testenv.Data(t, "python-ledger", "full.json"), "odd-agent": "../internal/rules/refusal/testdata/awkward.json",
	}
	wantExports := func() {
		t.Helper()
		for agent, path := range files {
			if got := s.run("ledger", "export", agent, "--full").want(t, 0).stdout; got != string(must(os.ReadFile(path))) {
				t.Errorf("%s came back as:\n%s", path, got)
			}
		}
	}
	for _, path := range files {
		s.run("ledger", "import", path).want(t, 0)
	}
	wantExports()
	s.stop()
	s.wipe()
	s.up()
	wantExports()

	public := s.runAnonymously("ledger", "export", "sample-agent").want(t, 0).stdout
	keepword(t, nil, public, "ledger", "verify", "-").want(t, 0, "7 entries, 2 of them withheld")
	keepword(t, nil, "", "ledger", "verify", "--json", testenv.Data(t, "python-ledger", "public.json")).want(t, 1, `"fault": "withheld"`)
}

func TestAnImportExtendsAndNeverForks(t *testing.T) {
	t.Parallel()
	s := up(t)
	importing := func(situations ...string) result {
		return s.feed(string(chainOf(situations...).ExportFull()), "ledger", "import", "-")
	}
	importing("a", "b").want(t, 0, "2 new entries", "entry 2, have an id that is not random")
	importing("a").want(t, 0, "0 new entries", "has 2")
	importing("a", "b", "c").want(t, 0, "1 new entry", "has 3")
	importing("a", "b", "other", "d").want(t, 1, "forks", "entry 3")

	longer := string(chainOf("a", "b", "c", "d").ExportFull())
	changed := strings.Replace(longer, `"d"`, `"e"`, 1)
	s.feed(changed, "ledger", "import", "-").want(t, 1, "entry 4", "content has changed")
	s.wantStatus(http.StatusUnprocessableEntity, "entry 4", http.MethodPost, "/v1/ledgers", changed, "Authorization", "Bearer "+s.token())
	s.runAnonymously("ledger", "import", writeFile(t, "l.json", longer)).want(t, 2, "operator's token")
	s.feed(string(chainOf("a", "b", "c", "d").ExportPublic()), "ledger", "import", "-").want(t, 2, "full export")

	if s.run("ledger", "export", "guard", "--full").stdout != string(chainOf("a", "b", "c").ExportFull()) {
		t.Error("a refused import changed the ledger")
	}
}

func TestLedgerVerifyNamesTheFault(t *testing.T) {
	t.Parallel()
	verify := func(text []byte) result { return keepword(t, nil, string(text), "ledger", "verify", "-") }
	l := chainOf("a", "b", "c")
	verify(l.ExportFull()).want(t, 0, "verifies: 3 entries")
	l.Records[2].Entry.Reason = "whim"
	verify(l.ExportFull()).want(t, 1, "entry 3", "content has changed")
	l.Records = l.Records[1:]
	verify(l.ExportFull()).want(t, 1, "entry 1", "broken link")
	verify([]byte("hello")).want(t, 2, "not a ledger export")
}

func TestLoggingAndShowingEntries(t *testing.T) {
	t.Parallel()
	s := up(t)
	log := func(situation string, args ...string) result {
		return s.runAnonymously(append([]string{"ledger", "log", "a/b", "--situation", situation, "--option", "go, now", "--option", "stay", "--reason", "risk"}, args...)...)
	}
	log("Open day", "--refused", "go, now", "--tag", "care").want(t, 0, "1 entry, 0 withheld")
	log("Secret day", "--refused", "stay", "--holdout").want(t, 0, "2 entries, 1 withheld")
	log("Odd day", "--refused", "fly").want(t, 2, "refused: must be one of the options")

	s.runAnonymously("ledger", "show").want(t, 0, "a/b")
	wantNoText(t, s.runAnonymously("ledger", "show", "a/b").want(t, 0, "Open day", "care", "withheld").stdout, "Secret day")
	wantNoText(t, s.run("ledger", "show", "a/b", "--full", "--newest", "--limit", "1").want(t, 0, "Secret day", "--after").stdout, "Open day")
	s.runAnonymously("ledger", "show", "a/b", "--full").want(t, 2, "operator's token")
	s.run("ledger", "show", "nobody").want(t, 2, "no ledger")
}
