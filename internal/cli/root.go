// Package cli is the keepword command.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/text/screen"
)

// New returns the command with all its subcommands.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:     "keepword",
		Short:   "Who owes what among your agents, and whose DONE to believe",
		Long:    "keepword tracks who owes what among agents, flags the wrong word and the false DONE, and scores trust.\n\nExit status: 0 done, 1 a check or verdict came out against, 2 it could not be done.",
		Example: "  keepword up --demo\n  keepword audit conversation.jsonl",
		Version: daemon.Version(),
	}
	cobra.EnableCommandSorting = false
	for _, g := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run", []*cobra.Command{upCommand(), auditCommand(), publishCommand(), convertCommand(), artefactCommand(), examCommand(), agentCommand(), checksCommand(), statusCommand(), upgradeCommand()}},
		{"Speak as an agent", []*cobra.Command{sendCommand(), watchCommand(), mcpCommand(), a2aCommand(), hookCommand()}},
		{"Look", []*cobra.Command{reportCommand(), commitmentsCommand(), findingsCommand(), attestationsCommand(), activityCommand(), traceCommand(), trustCommand(), doubtsCommand(), reviewCommand(), spansCommand()}},
		{"Correct", []*cobra.Command{amendCommand(), redactCommand()}},
		{"Keep", []*cobra.Command{archiveCommand(), forgetCommand(), holdCommand(), backupCommand(), restoreCommand()}},
		{"Prove", []*cobra.Command{replayCommand(), exportCommand(), proveCommand(), checkCommand(), checkpointCommand(), witnessCommand(), keyCommand()}},
		{"Refusals and identity", append(identityCommands(), mirrorCommand())},
	} {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	addHelpAndCompletion(root)
	return root
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs, Example: commands[0].Example,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// arguments requires from least to most arguments, or any more if most is -1.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// An output is how a command prints its result.
type output struct {
	cmd  *cobra.Command
	json bool
}

// withOutput adds --json.
func withOutput(cmd *cobra.Command) *output {
	o := &output{cmd: cmd}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return o
}

// print writes result as JSON, or else calls forPerson.
func (o *output) print(result any, forPerson func(*screen.Printer)) error {
	if o.json {
		return screen.JSON(o.cmd.OutOrStdout(), result)
	}
	p := screen.New(o.cmd.OutOrStdout())
	forPerson(p)
	return p.Err()
}

// show prints what a command's work returned, unless that failed. A result that
// came out against is printed too.
func show[T any](o *output, result T, err error, forPerson func(*screen.Printer, T)) error {
	if err != nil && !errors.Is(err, daemon.ErrAgainst) {
		return err
	}
	return cmp.Or(o.print(result, func(p *screen.Printer) { forPerson(p, result) }), err)
}

// against returns [daemon.ErrAgainst] if a check came out so.
func against(so bool) error {
	if so {
		return daemon.ErrAgainst
	}
	return nil
}

// note tells the person something beside the result.
func note(cmd *cobra.Command, format string, args ...any) {
	screen.New(cmd.ErrOrStderr()).Line(format, args...)
}

// withRemote adds --url and --data, and makes run the command's work.
func withRemote(cmd *cobra.Command, run func(c api.Client, args []string) error) *cobra.Command {
	var folder daemon.Folder
	url := cmd.Flags().String("url", cmp.Or(os.Getenv("KEEPWORD_URL"), "http://"+api.DefaultAddr), "where keepword is running (KEEPWORD_URL)")
	folder.Flag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		token, err := folder.Token()
		if err != nil {
			return err
		}
		return run(api.Client{URL: *url, Token: token, Waiting: func(why string) { note(cmd, "still waiting: %s", why) }}, args)
	}
	return cmd
}

// withAnswer is withRemote for work whose result is printed, as JSON or for a person.
func withAnswer[T any](cmd *cobra.Command, forPerson func(*screen.Printer, T), run func(c api.Client, args []string) (T, error)) *cobra.Command {
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, args []string) error {
		result, err := run(c, args)
		return show(out, result, err, forPerson)
	})
}

// open opens a file, or standard input for "-".
func open(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}
