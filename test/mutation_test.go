package test

import (
	"archive/zip"
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/service/backup"
)

var mutationRounds = flag.Int("mutations", 1, "how many times the usual number of damaged files to try")

var (
	jsonToken = regexp.MustCompile(`[A-Z]{6,}|[0-9]+|"[a-z_.]+"|true|false`)
	oddTokens = []string{"", "0", "-1", "9223372036854775807", "18446744073709551615", "1e99", "null", "[]", "{}", `""`, "true", "OTHER", "LEDGER", "MESSAGES"}
)

// mutate changes one or two tokens of a text, or else a byte, a line or its end.
func mutate(random *rand.Rand, text []byte) []byte {
	text = slices.Clone(text)
	switch at, tokens := random.IntN(len(text)), jsonToken.FindAllIndex(text, -1); random.IntN(8) {
	case 0:
		return text[:at]
	case 1:
		text[at] ^= 1 << random.IntN(8)
		return text
	case 2:
		lines := bytes.SplitAfter(text, []byte("\n"))
		lines[random.IntN(len(lines))] = lines[random.IntN(len(lines))]
		return bytes.Join(lines, nil)
	default:
		one, other := tokens[random.IntN(len(tokens))], tokens[random.IntN(len(tokens))]
		with := text[other[0]:other[1]]
		if random.IntN(2) == 0 {
			with = []byte(oddTokens[random.IntN(len(oddTokens))])
		}
		return slices.Concat(text[:one[0]], with, text[one[1]:])
	}
}

// Each reader must take the sound file, refuse most damaged ones, and never panic.
func TestNoDamagedFilePanicsItsReader(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "j1", mustSay("proof")), msg("welder", events.WordDone, "j1"), refusalOf("welder", "one", true), refusalOf("welder", "two", false))
	s.run("redact", "--agent", "welder", "--entry", "2", "--reason", "a secret").want(t, 0)
	key, zipped := s.key(), filepath.Join(t.TempDir(), "backup.zip")
	s.run("backup", zipped).want(t, 0)
	output := func(args ...string) []byte { return []byte(s.run(args...).want(t, 0).stdout) }
	sound := output("export", "--full")
	replays := func(text []byte, keys ...string) bool {
		v, err := replay.Run(t.Context(), bytes.NewReader(text), replay.Options{Keys: keys, Settings: new(events.DefaultSettings())})
		return err == nil && len(v.Faults) == 0
	}
	for _, c := range []struct {
		name  string
		sound []byte
		tries int
		takes func([]byte) bool
	}{
		{"bundle", sound, 40, func(text []byte) bool { return replays(text, key) }},
		{"receipt", output("prove", "shop", "j1"), 500, func(text []byte) bool {
			_, err := proof.OpenReceipt(text, key)
			return err == nil
		}},
		{"ledger", output("ledger", "export", "welder", "--full"), 500, func(text []byte) bool {
			export, err := refusal.ReadExport(bytes.NewReader(text))
			if err == nil {
				_, err = export.Ledger()
			}
			return err == nil
		}},
		{"backup", must(os.ReadFile(zipped)), 200, func(text []byte) bool {
			archive, err := zip.NewReader(bytes.NewReader(text), int64(len(text)))
			if err == nil {
				_, err = backup.Check(archive)
			}
			return err == nil
		}},
	} {
		random, tries, taken := rand.New(rand.NewPCG(1, 13)), c.tries**mutationRounds, 0
		for range tries {
			if c.takes(mutate(random, c.sound)) {
				taken++
			}
		}
		if !c.takes(c.sound) || taken > tries/2 {
			t.Errorf("the sound %s is taken: %t; and so are %d of %d damaged ones", c.name, c.takes(c.sound), taken, tries)
		}
	}

	// Whoever has a key can sign a checkpoint of a stream that there is not.
	ring := must(proof.ParseKeyring(strings.TrimSpace(string(output("key", "new")))))
	signed := must(ring.Sign(events.Checkpoint{}, []proof.Head{{Stream: "OTHER", ID: "A", Size: 1}}))
	header, rest, _ := bytes.Cut(sound, []byte("\n"))
	if replays(slices.Concat(header, []byte("\n"), must(json.Marshal(bundle.Line{Checkpoint: &signed})), []byte("\n"), rest)) {
		t.Error("a bundle with a checkpoint of another stream holds")
	}
	for _, stream := range proof.Streams {
		if replays(bytes.ReplaceAll(sound, []byte(`"stream":"`+stream), []byte(`"stream":"OTHER`))) {
			t.Errorf("a bundle with %s renamed holds", stream)
		}
	}
}
