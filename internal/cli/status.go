package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/text/screen"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show each service, its partitions and its lag", Args: arguments(0, 0), Example: "  keepword status",
	}
	return withAnswer(cmd, printStatus, func(c api.Client, _ []string) (api.Status, error) {
		status, err := api.Get[api.Status](cmd.Context(), c, "/v1/status", nil)
		// The first release knows only rules 1, and does not say.
		status.Rules = api.Rules{InForce: max(status.InForce, events.Rules1), Newest: max(status.Newest, events.Rules1)}
		for i, r := range status.Replicas {
			status.Replicas[i].Rules = max(r.Rules, events.Rules1)
		}
		return status, cmp.Or(err, against(status.Refusing != "" || status.NotSigning != "" || status.Archive.Fault+status.Archive.Failing != "" || status.Archive.Unfinished.Through > 0 ||
			len(status.Missing) > 0 || slices.ContainsFunc(status.Replicas, isHeldUp)))
	})
}

func isHeldUp(r api.Replica) bool { return r.HeldUp != "" }

func printStatus(p *screen.Printer, s api.Status) {
	p.Line("NATS %s, with %s of each stream. Writes: %s.", s.Server, screen.Count(s.Copies, "replica"), s.Writes)
	if s.Writes == bus.Unknown {
		p.Line("Start ingest with --nats-monitor to learn whether they are synced.")
	}
	if s.InForce < s.Newest {
		p.Line("Rules %s are in force, and stay so until you run `keepword upgrade`, which moves to rules %s.", s.InForce, s.Newest)
	} else {
		p.Line("Rules %s are in force.", s.InForce)
	}
	printArchive(p, s.Archive)
	if s.Refusing != "" {
		p.Line("NO MESSAGE IS TAKEN: %s.", s.Refusing)
	}
	if s.NotSigning != "" {
		p.Line("NO CHECKPOINT IS SIGNED: %s.", s.NotSigning)
	}
	for _, stage := range s.Missing {
		p.Line("NO REPLICA RUNS THE %s.", strings.ToUpper(stage))
	}
	for _, r := range s.Replicas {
		if isHeldUp(r) {
			p.Line("THE %s ON %s IS HELD UP: %s.", strings.ToUpper(r.Stage), r.Host, r.HeldUp)
		}
	}
	rows := [][]string{{"SERVICE", "STAGE", "HOST/PID", "LAG", "KNOWS RULES", "PARTITIONS"}}
	for _, r := range s.Replicas {
		lag := fmt.Sprint(r.Lag)
		if r.Service == query.Persister {
			lag = "-"
		}
		rows = append(rows, []string{r.Service, r.Stage, r.Host, lag, r.Rules.String(), shareText(r)})
	}
	p.Line("")
	p.Table("", rows)
}

func shareText(r api.Replica) string {
	switch {
	case isHeldUp(r):
		return "held up"
	case !r.Ready && r.Service == query.Persister:
		return "off"
	case !r.Ready:
		return "catching up"
	case len(r.Partitions) == 0:
		return "standing by"
	case len(r.Partitions) == bus.Partitions:
		return "all"
	case r.Service == query.Persister || r.Stage == "ledger":
		return "active"
	}
	return strings.Trim(fmt.Sprint(r.Partitions), "[]")
}
