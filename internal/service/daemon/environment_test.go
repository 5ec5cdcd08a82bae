package daemon

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestWarningsAboutTheEnvironment(t *testing.T) {
	for pair, want := range map[string]string{
		"KEEPWORD_TOKNE=hush":                "KEEPWORD_TOKNE is not one of keepword's variables; did you mean KEEPWORD_TOKEN?",
		"keepword_stall=1m":                  "keepword_stall is not one of keepword's variables; did you mean KEEPWORD_STALL?",
		"KEEPWORD_FLAVOUR=hush":              "KEEPWORD_FLAVOUR is not one of keepword's variables",
		"KEEPWORD_LOG=loud":                  "KEEPWORD_LOG is not a level such as debug, info or warn, so the level is info",
		"KEEPWORD_LOG=debug":                 "",
		"KEEPWORD_HALF_LIFE_FOR=1d":          "",
		"KEEPWORD_SERVICE_HOST=a":            "",
		"KEEPWORD_NATS_PORT_4222_TCP_ADDR=a": "",
		"KEEPWORD_FLAVOUR=":                  "",
		"FLAVOUR=KEEPWORD_FLAVOUR":           "",
	} {
		if got := strings.Join(environmentWarnings([]string{pair}), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", pair, got, want)
		}
	}
}

func TestEveryVariableInUseIsKnown(t *testing.T) {
	variable := regexp.MustCompile(`KEEPWORD_[A-Z_]+`)
	wantKnown := func(where, text string) {
		for _, name := range variable.FindAllString(text, -1) {
			if len(environmentWarnings([]string{name + "=info"})) > 0 {
				t.Errorf("%s has %s; add it to the list in environment.go", where, name)
			}
		}
	}
	wantKnown("a service's help", Command("service", "", nil).UsageString())
	root := os.DirFS("../../..")
	for _, top := range []string{"cmd", "events", "internal", "docs", "docker-compose.yml"} {
		err := fs.WalkDir(root, top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(root, path)
			wantKnown(path, string(text))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
