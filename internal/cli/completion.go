package cli

import "github.com/spf13/cobra"

// addHelpAndCompletion adds cobra's own two commands, with an example each.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, c := range []struct {
		path    []string
		example string
	}{
		{[]string{"help"}, "keepword help ledger export"},
		{[]string{"completion"}, "source <(keepword completion bash)"},
		{[]string{"completion", "bash"}, "source <(keepword completion bash)"},
		{[]string{"completion", "zsh"}, "source <(keepword completion zsh)"},
		{[]string{"completion", "fish"}, "keepword completion fish | source"},
		{[]string{"completion", "powershell"}, "keepword completion powershell | Out-String | Invoke-Expression"},
	} {
		if cmd, _, err := root.Find(c.path); err == nil {
			cmd.Example = "  " + c.example
		}
	}
}
