package daemon

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

const variablePrefix = "KEEPWORD_"

// variables are those of all keepword's programs, since they often share one
// environment. The settings have more. A test holds this list to the source.
var variables = []string{
	"AGENT", "CHAT_KEY", "DATA", "EMBEDDINGS_KEY", "HEALTH", "LOG", "SETTINGS", "SIGNING_KEY", "TOKEN", "URL",
	"NATS", "NATS_CA", "NATS_CERT", "NATS_CREDS", "NATS_KEY", "NATS_MONITOR", "PREFIX",
	"MIRROR_ACCOUNTS", "MIRROR_BRIDGE", "MIRROR_UNPACED", "SEAL_KEY",
	"NATS_AGENTS", "NATS_PASSWORD", // Compose reads these.
}

// serviceLink matches what Kubernetes sets for a Service whose name starts with keepword.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST$|SERVICE_PORT|PORT$|PORT_\d+_)`)

// warnOfEnvironment names the variables that look like keepword's and set nothing.
func warnOfEnvironment(cmd *cobra.Command) {
	for _, warning := range environmentWarnings(os.Environ()) {
		screen.New(cmd.ErrOrStderr()).Line("%s: warning: %s", cmd.Name(), warning)
	}
}

// environmentWarnings quotes no value, since one may be a secret.
func environmentWarnings(environ []string) (warnings []string) {
	known := settings.Variables()
	for _, name := range variables {
		known = append(known, variablePrefix+name)
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case value == "" || !strings.HasPrefix(strings.ToUpper(name), variablePrefix) || serviceLink.MatchString(name):
		case name == "KEEPWORD_LOG":
			if _, err := zerolog.ParseLevel(value); err != nil {
				warnings = append(warnings, name+" is not a level such as debug, info or warn, so the level is info")
			}
		case !slices.Contains(known, name):
			warnings = append(warnings, name+" is not one of keepword's variables"+suggestion(name, known))
		}
	}
	return warnings
}

// suggestion borrows cobra's search for a misspelt command.
func suggestion(name string, known []string) string {
	var all cobra.Command
	for _, variable := range known {
		all.AddCommand(&cobra.Command{Use: variable, Run: func(*cobra.Command, []string) {}})
	}
	for all.SuggestionsMinimumDistance = range 3 {
		if near := all.SuggestionsFor(name); len(near) > 0 {
			return fmt.Sprintf("; did you mean %s?", strings.Join(near, " or "))
		}
	}
	return ""
}
