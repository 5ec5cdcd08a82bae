package cli

import (
	"cmp"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/retention"
	"github.com/keepword/keepword/internal/text/screen"
)

const beforeUsage = `what was stored before this time, or is older than this: such as 90d, 2026-01-01 or 0s for now (required)`

func archiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "archive --before TIME_OR_AGE", Short: "Move old records into compressed files, and make a snapshot", Args: arguments(0, 0),
		Long: "Move old records out of JetStream into compressed files, and make a snapshot of the state. Everything can still be read and proved.\n" +
			"If it is interrupted, nothing is lost: run it again.",
		Example: "  keepword archive --before 30d\n  keepword archive --before 2026-01-01 --to s3://audit/keepword", DisableFlagsInUseLine: true,
	}
	var request retention.ArchiveRequest
	cmd.Flags().Var(timeFlag{t: &request.Before, past: true}, "before", beforeUsage)
	cmd.Flags().StringVar(&request.To, "to", "", "a folder that the services can reach, or s3://BUCKET/PREFIX (default where the last went, or the data folder)")
	_ = cmd.MarkFlagRequired("before") // It is there.
	return withAnswer(cmd, printArchived, func(c api.Client, _ []string) (done retention.Archived, err error) {
		if request.To != "" && !strings.Contains(request.To, "://") {
			if request.To, err = filepath.Abs(request.To); err != nil {
				return done, err
			}
		}
		done, err = api.Call[retention.Archived](cmd.Context(), c, http.MethodPost, "/v1/archive", request)
		return done, cmp.Or(err, against(done.Status.Fault != ""))
	})
}

func printArchived(p *screen.Printer, done retention.Archived) {
	if done.Records == 0 {
		p.Line("Nothing that old is left to archive.")
	} else {
		p.Line("Archived %s, after holding them to a signed checkpoint.", screen.Count(done.Records, "record"))
	}
	printArchive(p, done.Status)
}

func printArchive(p *screen.Printer, s retention.Status) {
	if s.Files > 0 {
		place := s.Place
		if !strings.Contains(place, "/") {
			place = "the data folder"
		}
		p.Line("The archive in %s has %s, in %s of %s in all.", place, screen.Count(s.Records, "record"), screen.Count(s.Files, "file"), humanize.Bytes(uint64(s.Bytes)))
	}
	for _, point := range []struct {
		retention.Point
		what string
	}{{s.Forgotten, "Messages are forgotten up to"}, {s.Archived, "Messages are archived up to"}, {s.Snapshot, "The snapshot is as of"}} {
		if point.Through > 0 {
			p.Line("  %s #%d, of %s.", point.what, point.Through, report.When(point.Time))
		}
	}
	printHold(p, s.Hold)
	if u := s.Unfinished; u.Through > 0 {
		p.Line("A FORGET WAS LEFT UNFINISHED: the rules no longer know what came before %s, but its records are still there. Run it again, once there is no hold.", report.When(u.Time))
	}
	if s.Fault != "" {
		p.Line("OLD RECORDS CANNOT BE READ: %s.", s.Fault)
	}
	if s.Failing != "" {
		p.Line("OLD RECORDS ARE NOT BEING ARCHIVED OR FORGOTTEN: %s.", s.Failing)
	}
}

func printHold(p *screen.Printer, h *retention.Hold) {
	if h != nil {
		p.Line("Forgetting is stopped by a legal hold that %s placed at %s: %s", h.By, report.When(h.Since), h.Reason)
	}
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "forget --before TIME_OR_AGE --reason WHY", Short: "Delete old records for good", Args: arguments(0, 0), DisableFlagsInUseLine: true,
		Long: "Delete old messages, their facts and their artefacts for good, archived or not. Trust, live work, grants and the ledgers stay.\n" +
			"If it is interrupted, run it again.",
		Example: "  keepword forget --before 90d --dry-run\n  keepword forget --before 90d --reason \"we keep 90 days\"",
	}
	var request retention.ForgetRequest
	cmd.Flags().Var(timeFlag{t: &request.Before, past: true}, "before", beforeUsage)
	actFlags(cmd, &request.By, &request.Reason)
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would be deleted")
	_ = cmd.MarkFlagRequired("before") // It is there.
	return withAnswer(cmd, printForgotten, func(c api.Client, _ []string) (retention.Forgotten, error) {
		return api.Call[retention.Forgotten](cmd.Context(), c, http.MethodPost, "/v1/forgettings", request)
	})
}

// actFlags adds who does something to the record, and why.
func actFlags(cmd *cobra.Command, by, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the record (required)")
	cmd.Flags().StringVar(by, "by", "", `who, for the record (default "operator")`)
}

func printForgotten(p *screen.Printer, f retention.Forgotten) {
	printHold(p, f.Hold)
	if f.Messages == 0 {
		p.Line("Nothing that old is left to forget.")
		return
	}
	verb, bodies := "Forgot", ""
	if f.DryRun {
		verb, bodies = "This would forget", "up to "
	}
	p.Line("%s %s of MESSAGES, up to #%d and from before %s, with their facts and the bodies of %s%s.",
		verb, screen.Count(f.Messages, "record"), f.Through, report.When(f.Before), bodies, screen.Count(f.Artefacts, "artefact"))
	for _, list := range []struct {
		heading string
		items   []string
	}{
		{"What stays", []string{
			"trust, grants, the refusal ledgers and identity verdicts, and the names of agents, channels and artefacts",
			"a digest of each request that expired or was taken from its agent, so that a late answer is known for one",
			"work that was live at that time, with its parents, its subtasks and their messages; and any artefact that what stays cites",
			"receipts and checkpoints that were given out, which still verify",
			"backups, exports, Cathedral, and on a cluster each node's Raft log until later traffic replaces it",
			"in the NATS server's files, until they are full and all in them has gone: up to 8 MiB each of facts, and of messages if over 500 were archived at once; and artefacts' bodies",
		}},
		{"What can no longer be shown", []string{
			"a task that had closed by then: its trace, receipt, findings and attestations, open or not",
			"which of those attestations a score rests on, and nor can they be voided",
			"that a message repeats one from before then: it counts as new, so a repeated COMMAND is asked again",
			"that a late reply or a REVIEW is about such a task; and a DONE that expects one to be fulfilled is unverified",
			"that a second answer is to such a task, if its id is used again: it counts for the new one",
			"that a subtask which stays was done, if it had closed by then: it can no longer be reviewed",
		}},
	} {
		p.Heading("%s", list.heading)
		for _, item := range list.items {
			p.Line("  - %s", item)
		}
	}
}

func holdCommand() *cobra.Command {
	return group("hold", "Place or lift a legal hold, which stops all forgetting",
		holdActCommand("place", "Stop all forgetting until the hold is lifted", `"case 2026-114"`, false),
		holdActCommand("lift", "Let forgetting go on", `"case 2026-114 is closed"`, true))
}

func holdActCommand(verb, short, reason string, lifts bool) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " --reason WHY", Short: short, Args: arguments(0, 0), Example: "  keepword hold " + verb + " --reason " + reason, DisableFlagsInUseLine: true,
	}
	hold := events.Hold{Lifted: lifts}
	actFlags(cmd, &hold.By, &hold.Reason)
	return withAnswer(cmd, func(p *screen.Printer, s retention.Status) {
		if s.Hold == nil {
			p.Line("The hold is lifted.")
		}
		printArchive(p, s)
	}, func(c api.Client, _ []string) (retention.Status, error) {
		return api.Call[retention.Status](cmd.Context(), c, http.MethodPost, "/v1/holds", hold)
	})
}
