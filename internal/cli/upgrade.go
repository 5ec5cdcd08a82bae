package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/text/screen"
)

// A rulesFlag is a version of the rules that this release knows.
type rulesFlag struct{ rules *events.Rules }

func (rulesFlag) Type() string     { return "N" }
func (f rulesFlag) String() string { return f.rules.String() }

func (f rulesFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	*f.rules = events.Rules(n)
	if err != nil || *f.rules < events.Rules1 || *f.rules > events.NewestRules {
		return fmt.Errorf("must be a version from 1 up, and the newest that this keepword knows is %s", events.NewestRules)
	}
	return nil
}

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "upgrade", Short: "Judge by the newest rules from now on", Args: arguments(0, 0), Example: "  keepword upgrade",
		Long: "Judge by the newest rules from now on. Nothing that is stored already is judged again, and there is no way back.\n" +
			"It changes nothing while any replica is too old for those rules.",
	}
	var to events.Rules
	cmd.Flags().Var(rulesFlag{&to}, "rules", "the version to move to (default the newest)")
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) error {
		before, err := api.Get[api.Rules](cmd.Context(), c, "/v1/rules", nil)
		if api.HasStatus(err, http.StatusNotFound) {
			return fmt.Errorf("%w; if that is an older keepword, restart it from this one first", err)
		}
		if err != nil {
			return err
		}
		// If this command is newer than the system, the answer says so.
		request := events.Upgrade{Rules: cmp.Or(to, max(before.Newest, events.NewestRules))}
		after, err := api.Call[api.Rules](cmd.Context(), c, http.MethodPost, "/v1/rules", request)
		return show(out, after, err, func(p *screen.Printer, after api.Rules) {
			if after.InForce == before.InForce {
				p.Line("Rules %s are in force already.", after.InForce)
			} else {
				p.Line("Rules %s are in force from now on. What was stored before stays judged as it was.", after.InForce)
			}
		})
	})
}
