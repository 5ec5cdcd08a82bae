package transcript_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/formats"
)

// read returns a line for each message, rejection and note that a folder of files makes.
func read(t *testing.T, o formats.Options, files map[string]string) (lines []string, err error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	o.Rules, o.Progress = events.NewestRules, io.Discard
	o.Note = func(format string, args ...any) {
		lines = append(lines, "note: "+strings.ReplaceAll(fmt.Sprintf(format, args...), dir+string(filepath.Separator), ""))
	}
	set, err := formats.Open(t.Context(), []string{dir}, o)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	for e, err := range set.Entries() {
		if err != nil {
			return nil, err
		}
		m := e.Message
		line := fmt.Sprintln(m.CorrelationID, m.Sender, m.Word, m.Target, m.Parent, m.Verdict, m.Content)
		switch {
		case e.Invalid != nil:
			line = fmt.Sprintf("line %d: %s", e.Line, e.Invalid.Reason)
		case m.Tool != nil:
			line += fmt.Sprintf("[%s ok=%t %s]", m.Tool.Name, m.Tool.OK, m.Tool.Result)
		}
		if m.Usage != (events.Usage{}) {
			line += fmt.Sprintf(" (%d in, %d out)", m.Usage.InputTokens, m.Usage.OutputTokens)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines, nil
}

// scenarios returns those in testdata. Each has files after lines of the form "-- name --", and last what they make.
func scenarios(t testing.TB) map[string]map[string]string {
	paths, _ := filepath.Glob("testdata/*.txt")
	all := map[string]map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files := map[string]string{}
		for _, part := range strings.Split(string(text), "\n-- ")[1:] {
			name, body, _ := strings.Cut(part, " --\n")
			files[name] = body + "\n"
		}
		all[filepath.Base(path)] = files
	}
	if len(all) == 0 {
		t.Fatal("there is no scenario")
	}
	return all
}

func TestScenarios(t *testing.T) {
	for name, files := range scenarios(t) {
		t.Run(name, func(t *testing.T) {
			want, o := strings.Split(strings.TrimSpace(files["want"]), "\n"), formats.Options{Outcome: strings.TrimSpace(files["outcome"])}
			delete(files, "want")
			delete(files, "outcome")
			got, err := read(t, o, files)
			if diff := gocmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestAMisspeltOutcomeIsAnError(t *testing.T) {
	_, err := read(t, formats.Options{Outcome: "rewrad"}, map[string]string{"run.json": `{"reward": 1, "messages": [{"role": "user", "content": "Hi"}]}`})
	if err == nil || !strings.Contains(err.Error(), `no run has a value under "rewrad"`) {
		t.Errorf("got %v", err)
	}
}

// Whatever a file holds, each message that it makes is valid, which read reports as an error.
func FuzzRead(f *testing.F) {
	for _, files := range scenarios(f) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			f.Add(files[name])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []string{"chat", "claude-code", "codex"} {
			_, err := read(t, formats.Options{Format: format}, map[string]string{"file": text})
			if err != nil && !strings.HasPrefix(err.Error(), "read ") {
				t.Errorf("as %s: %v", format, err)
			}
		}
	})
}

// Otherwise a file that is published twice is recorded twice.
func TestARunHasTheSameChannelEachTimeItIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	run := `{"messages": [{"role": "user", "content": "Refund it."},
		{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {}}]},
		{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "no", "is_error": true}]}]}`
	if err := os.WriteFile(path, []byte(run), 0o600); err != nil {
		t.Fatal(err)
	}
	channels := map[string]bool{}
	for range 3 {
		set, err := formats.Open(t.Context(), []string{path}, formats.Options{Rules: events.NewestRules, Progress: io.Discard, Note: t.Logf})
		if err != nil {
			t.Fatal(err)
		}
		for e, err := range set.Entries() {
			if err != nil {
				t.Fatal(err)
			}
			channels[e.Message.Channel] = true
		}
		set.Close()
	}
	if len(channels) != 1 {
		t.Errorf("three readings made the channels %v, want one", slices.Sorted(maps.Keys(channels)))
	}
}
