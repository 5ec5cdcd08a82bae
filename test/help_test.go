package test

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/cli"
)

func TestEveryCommandHasAnExampleOfItselfWithFlagsThatExist(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || cmd.Short == "" {
			t.Errorf("%s lacks a summary or an example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if _, args, ok := strings.Cut(line, cmd.CommandPath()+" "); ok && !cmd.HasSubCommands() {
				wantFlags(t, cmd, strings.Fields(args))
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	root := cli.New()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	check(root)
}

func wantFlags(t *testing.T, cmd *cobra.Command, args []string) {
	t.Helper()
	for _, arg := range args {
		if arg == "--" || arg == "|" || arg == "&&" {
			return
		}
		name, _, _ := strings.Cut(strings.Trim(arg, `"')`), "=")
		if name, isFlag := strings.CutPrefix(name, "--"); isFlag && cmd.Flag(name) == nil {
			t.Errorf("the example of %s has --%s, which it does not take", cmd.CommandPath(), name)
		}
	}
}

func TestEveryProgramHasAVersionAndAnExample(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"keepword", "ingest", "attestor", "verifier", "persister"} {
		start(t, nil, program, "--version").wait().want(t, 0, program+" version ")
		start(t, nil, program, "--help").wait().want(t, 0, "Examples:\n  ")
	}
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		keepword(t, nil, "", "completion", shell).want(t, 0, "__complete")
	}
	keepword(t, nil, "", "__complete", "ledger", "ex").want(t, 0, "export\t")
	keepword(t, nil, "", "__complete", "audit", "--ht").want(t, 0, "--html\t")
}
