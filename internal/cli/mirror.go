package cli

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/text/screen"
)

func mirrorCommand() *cobra.Command {
	cmd := group("mirror", "Keep ledgers and trust in Cathedral, and bring them back",
		mirrorStatus(),
		mirrorJob(query.TaskSync, "Return when the mirror is up to date", printSynced),
		mirrorJob(query.TaskSnapshot, "Sync, and take a snapshot by which a restore notices a lost tail", printSnapshots),
		mirrorJob(query.TaskDrift, "Verify the mirror, and compare it with its snapshots", printDrift),
		mirrorRestore())
	cmd.Long = cmd.Short + ".\n\nThe mirror is on when `keepword up` or the persister is started with CATHEDRAL_URL and\n" +
		"CATHEDRAL_API_KEY. To restore, it also needs KEEPWORD_SEAL_KEY. These commands need the operator's token."
	return cmd
}

func mirrorStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show how much is mirrored; exit status 1 if anything holds the mirror up", Args: arguments(0, 0),
		Example: "  keepword mirror status",
	}
	return withAnswer(cmd, printMirror, func(c api.Client, _ []string) (query.Mirror, error) {
		m, err := api.Get[query.Mirror](cmd.Context(), c, "/v1/mirror", nil)
		return m, cmp.Or(err, against(len(m.Conditions) > 0))
	})
}

func mirrorJob(task query.Task, short string, forPerson func(*screen.Printer, query.Job)) *cobra.Command {
	cmd := &cobra.Command{Use: string(task), Short: short, Args: arguments(0, 0), Example: "  keepword mirror " + string(task)}
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) error { return runJob(c, out, task, forPerson) })
}

func mirrorRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore", Short: "Bring ledgers and trust back from the mirror", Args: arguments(0, 0),
		Example: "  CATHEDRAL_URL=... CATHEDRAL_API_KEY=... KEEPWORD_SEAL_KEY=... keepword up &\n  keepword mirror restore",
	}
	salvage := cmd.Flags().Bool("salvage", false, "take what verifies of a damaged mirror, and list what does not")
	out := withOutput(cmd)
	return withRemote(cmd, func(c api.Client, _ []string) error {
		if *salvage {
			return runJob(c, out, query.TaskSalvage, printRestored)
		}
		return runJob(c, out, query.TaskRestore, printRestored)
	})
}

// runJob runs a task to its end, and prints what it did.
func runJob(c api.Client, out *output, task query.Task, forPerson func(*screen.Printer, query.Job)) error {
	job, err := awaitJob(out.cmd, c, task)
	if err != nil {
		return err
	}
	err = out.print(job, func(p *screen.Printer) {
		forPerson(p, job)
		if job.Outcome == query.Against {
			printFaults(p, job)
		}
	})
	switch {
	case err == nil && job.Outcome == query.Against:
		return daemon.ErrAgainst
	case err == nil && job.Outcome == query.Failed:
		return errors.New(strings.Join(job.Causes, "\n"))
	}
	return err
}

// awaitJob starts a task, and says what it is waiting for whenever that changes.
func awaitJob(cmd *cobra.Command, c api.Client, task query.Task) (query.Job, error) {
	job, err := api.Call[query.Job](cmd.Context(), c, http.MethodPost, "/v1/mirror/jobs", api.JobRequest{Task: task})
	for said := ""; err == nil && job.Outcome == query.Running; {
		job, err = api.Get[query.Job](cmd.Context(), c, api.Path("/v1/mirror/jobs", job.ID), nil)
		if now := jobProgress(job); job.Outcome == query.Running && now != said {
			note(cmd, "still waiting: %s", now)
			said = now
		}
	}
	if err != nil && cmd.Context().Err() != nil {
		err = errors.New("stopped waiting; the persister carries on with the " + string(task))
	}
	return job, err
}

func jobProgress(job query.Job) string {
	uploads := job.Task == query.TaskSync || job.Task == query.TaskSnapshot
	switch {
	case job.Mirror.Retrying != "":
		return job.Mirror.Retrying
	case uploads && job.Mirror.Backlog > 0:
		return screen.Count(job.Mirror.Backlog, "entry") + " to go"
	}
	return "the " + string(job.Task) + " is under way"
}
