package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/service/settings"
)

func load(t *testing.T, file string, args ...string) (settings.Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), settings.File)
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	var source settings.Loader
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	source.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return settings.Settings{}, err
	}
	return source.Load(path)
}

func TestFlagsAreOverTheEnvironmentAndThatOverTheFile(t *testing.T) {
	t.Setenv("KEEPWORD_CONFIDENCE_FAILURE", "0.2")
	t.Setenv("KEEPWORD_CONFIDENCE_DECLINE", "0.2")
	s, err := load(t, "\uFEFFstall = 90\r\n[confidence]\r\ndone = 1\r\nfailure = 0.1\r\ndecline = 0.1\r\n[checks.\"a.b\"]\r\nsubject = \"checks.ab\"\r\n",
		"--confidence-decline", "0.3")
	c := s.Rules.Confidence
	if err != nil || c.Done != 1 || c.Failure != 0.2 || c.Decline != 0.3 || c.Expired != 0.7 || s.Rules.Stall != events.Duration(90*time.Second) ||
		s.Rules.Checks["a.b"] != (events.RemoteCheck{Subject: "checks.ab", Timeout: events.Duration(time.Minute)}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestABadSettingIsRefusedByName(t *testing.T) {
	for file, want := range map[string]string{
		`stal = "5m"`:                                 "unknown key stal",
		"[confidence]\ndnoe = 0.5":                    "unknown key confidence.dnoe",
		"[confidenec]":                                "unknown key confidenec",
		"confidence.done = 1.5":                       "confidence.done must be a number from 0 to 1",
		"confidence.done = nan":                       "confidence.done must be",
		"half_life.for = 0":                           "half_life.for must be more than 0",
		"\nstall = 10m":                               "line 2",
		"[checks.deploy]\ntimeout = 5":                "checks.deploy must have exactly one of command, url",
		"[checks.deploy]\nsubject = 'a.*'":            "checks.deploy.subject must be a NATS subject",
		"[checks.deploy]\nsubject = 'keepword.log.1'": "keepword's own",
		"checks = 5":                                  "checks must be tables",
	} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
	if _, err := load(t, "", "--confidence-done", "-0.1"); err == nil || !strings.Contains(err.Error(), "confidence-done") {
		t.Errorf("a bad flag gives %v", err)
	}
	if _, err := load(t, "", "--settings", "missing.toml"); err == nil {
		t.Error("a file that was named may be missing")
	}
	t.Setenv("KEEPWORD_STALL", "soon")
	if _, err := load(t, ""); err == nil || !strings.Contains(err.Error(), "KEEPWORD_STALL") {
		t.Errorf("a bad variable gives %v", err)
	}
}
