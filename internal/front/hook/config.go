package hook

import (
	"regexp"
	"strings"
	"time"
)

// Programs are those whose hooks are served, with their events and where their settings go.
var Programs = map[string]struct {
	Events []string
	File   string
}{
	"claude-code": {
		[]string{"UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "SubagentStart", "SubagentStop", "Stop", "StopFailure", "Interrupt", "SessionEnd"},
		"~/.claude/settings.json",
	},
	"codex": {[]string{"UserPromptSubmit", "PostToolUse", "SubagentStart", "SubagentStop", "Stop", "Interrupt", "SessionEnd"}, "~/.codex/hooks.json"},
}

// A Config is the part of a program's settings that names its hooks.
type Config struct {
	Hooks map[string][]group `json:"hooks"` // By event.
}

type group struct {
	Hooks []handler `json:"hooks"`
}

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Seconds int    `json:"timeout"`
}

// Config returns the settings that make a program run that command at each of its events.
func (h Hook) Config(program string, command []string) Config {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = quote(word)
	}
	config := Config{Hooks: map[string][]group{}}
	for _, name := range Programs[program].Events {
		limit := 30 * time.Second
		for _, c := range h.Checks {
			if name == "Stop" {
				limit += time.Duration(c.Timeout)
			}
		}
		config.Hooks[name] = []group{{[]handler{{"command", strings.Join(words, " "), int(limit.Seconds())}}}}
	}
	return config
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes one word for a POSIX shell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
