package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/front/hook"
	"github.com/keepword/keepword/internal/service/settings"
)

// hookFlags are those of the hook, which `hook config` takes too and passes on.
type hookFlags struct {
	hook.Hook
	tokenFile string
	source    settings.Loader
}

func withHookFlags(flags *pflag.FlagSet) *hookFlags {
	h := new(hookFlags)
	// The variable KEEPWORD_SETTINGS is not read, since a project's own files can set it for its agent.
	flags.StringVar(&h.SettingsPath, "settings", "", "the file with the checks to run and what to expect; keep it outside the agent's folder")
	flags.StringVar(&h.Client.URL, "url", cmp.Or(os.Getenv("KEEPWORD_URL"), "http://"+api.DefaultAddr), "where keepword is running (KEEPWORD_URL)")
	flags.StringVar(&h.tokenFile, "token-file", "", "a file with a relay's token, if credentials are required; or set KEEPWORD_TOKEN")
	flags.StringVar(&h.Agent, "agent", "", "the agent's name on the record; by default its program's")
	flags.StringVar(&h.Channel, "channel", "", "where it is recorded; by default a channel for each session")
	flags.IntVar(&h.MaxReturns, "max-returns", 3, "how often the work for one prompt is sent back")
	h.source.ObservedFlags(flags)
	return h
}

// open reads the settings and the token.
func (h *hookFlags) open() error {
	h.Agent = cmp.Or(h.Agent, "claude-code")
	if err := cmp.Or(checkFlag("agent", h.Agent), checkFlag("channel", cmp.Or(h.Channel, "any"))); err != nil {
		return err
	}
	if h.SettingsPath != "" && !filepath.IsAbs(h.SettingsPath) {
		return errors.New("--settings must be an absolute path, as `keepword hook config` prints it")
	}
	s, err := h.source.LoadFile(h.SettingsPath)
	if err != nil {
		return err
	}
	h.Options = s.Observed
	for _, name := range slices.Sorted(maps.Keys(s.Checks)) {
		c := hook.Check{Name: name, RemoteCheck: s.Rules.Checks[name]}
		if c.Target, err = s.Checks[name].Open(); err != nil {
			return fmt.Errorf("checks.%s.%w", name, err)
		}
		if c.Target == nil || c.Capability != "" {
			return fmt.Errorf("checks.%s has a subject or a capability, which a hook has no use for; give the hook a settings file of its own", name)
		}
		h.Checks = append(h.Checks, c)
	}

	token := os.Getenv("KEEPWORD_TOKEN")
	if h.tokenFile != "" {
		text, err := os.ReadFile(h.tokenFile)
		if token = strings.TrimSpace(string(text)); err != nil || !strings.HasPrefix(token, access.TokenPrefix) {
			return fmt.Errorf("--token-file: %w", cmp.Or(err, errors.New("it must hold a token from `keepword agent add`")))
		}
	}
	if strings.HasPrefix(token, access.TokenPrefix) { // The operator's is never sent.
		h.Client.Token = token
	}
	cache, err := os.UserCacheDir()
	h.StateDir = filepath.Join(cache, "keepword", "hook")
	return err
}

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook", Short: "Serve one call of a coding agent's hook, and send a false DONE back to work", Args: arguments(0, 0),
		Long: "Serve one call of a hook of Claude Code or Codex, from standard input. `keepword hook config` prints the settings that call it.\n\n" +
			"It exits with 0 whatever goes wrong, since 2 would stop the agent.",
		Example: "  keepword hook config --settings ~/checks.toml",
	}
	cmd.AddCommand(hookConfigCommand())
	h := withHookFlags(cmd.Flags())
	answer := func(a hook.Answer) {
		if a != (hook.Answer{}) {
			_ = json.MarshalWrite(cmd.OutOrStdout(), a, jsontext.AllowInvalidUTF8(true)) // If nobody reads it, the agent goes on.
		}
	}
	cmd.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if c != cmd {
			return cmd.Root().FlagErrorFunc()(c, err)
		}
		answer(hook.Warn(err))
		return nil
	})
	cmd.Run = func(*cobra.Command, []string) {
		if err := h.open(); err != nil {
			answer(hook.Warn(err))
			return
		}
		answer(h.Serve(cmd.Context(), cmd.InOrStdin()))
	}
	return cmd
}

func hookConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "config [claude-code|codex]", Short: "Print the settings to paste into a coding agent's", Args: arguments(0, 1),
		Example:   "  keepword hook config --settings ~/checks.toml\n  keepword hook config codex --settings ~/checks.toml",
		ValidArgs: slices.Sorted(maps.Keys(hook.Programs)),
	}
	h := withHookFlags(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		program := append(args, "claude-code")[0]
		if !slices.Contains(cmd.ValidArgs, program) {
			return fmt.Errorf("the program must be %s", strings.Join(cmd.ValidArgs, " or "))
		}
		self, err := os.Executable()
		h.Agent, h.SettingsPath = cmp.Or(h.Agent, program), cmp.Or(h.SettingsPath, os.Getenv("KEEPWORD_SETTINGS"))
		for _, path := range []*string{&h.SettingsPath, &h.tokenFile} {
			if *path != "" && err == nil {
				*path, err = filepath.Abs(*path)
			}
		}
		if err = cmp.Or(err, h.open()); err != nil {
			return err
		}
		command := []string{self, "hook"}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			switch value := f.Value.String(); {
			case f.Name != "url" && value == f.DefValue:
			case f.NoOptDefVal != "":
				command = append(command, "--"+f.Name)
			default:
				command = append(command, "--"+f.Name, value)
			}
		})
		text, err := json.Marshal(h.Config(program, command), json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil {
			return err
		}
		note(cmd, "Paste this into %s.", hook.Programs[program].File)
		for _, e := range h.Options.Expect {
			if e.Agent != "" && !e.Covers(h.Agent, "") {
				note(cmd, "warning: the settings expect something of %q, and this agent is %q; only a subagent could have that name.", e.Agent, h.Agent)
			}
		}
		if len(h.Checks) == 0 {
			note(cmd, "It runs no check. For one, give --settings a file with the lines [checks.tests] and command = \"go test ./...\".")
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
		return err
	}
	return cmd
}
