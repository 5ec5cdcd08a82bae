package cli

import (
	"fmt"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/text/screen"
)

func accountTitle(name string) string {
	if name == "" {
		return "The shared account"
	}
	return "The account of " + name
}

func printMirror(p *screen.Printer, m query.Mirror) {
	if !m.On {
		p.Line("The mirror is off. To turn it on, start `keepword up` or the persister with CATHEDRAL_URL and CATHEDRAL_API_KEY.")
		return
	}
	rows := [][]string{{"Server", m.Server}}
	if m.SealKeyID != "" {
		synced := "not since the persister started"
		if !m.Synced.IsZero() {
			synced = report.When(m.Synced)
		}
		rows = append(rows, []string{"Seal key id", m.SealKeyID}, []string{"Last complete", synced}, []string{"Backlog", screen.Count(m.Backlog, "entry")})
	}
	if m.Retrying != "" {
		rows = append(rows, []string{"Retrying", m.Retrying})
	}
	if m.Bridge {
		rows = append(rows, []string{"Bridge form", "on, which shows holdouts to whoever wakes the account"})
	}
	p.Table("", rows)
	for _, a := range m.Accounts {
		printAccount(p, a, m.Bridge)
	}
	if len(m.Conditions) > 0 {
		p.Heading("Held up by")
	}
	for _, c := range m.Conditions {
		p.Line("  %s: %s", c.Kind, c.Detail)
	}
}

func printAccount(p *screen.Printer, a mirror.AccountStatus, bridge bool) {
	if a.Quota > 0 {
		p.Heading("%s: %d of %d memories", accountTitle(a.Name), a.Memories, a.Quota)
	} else {
		p.Heading("%s", accountTitle(a.Name))
	}
	rows := [][]string{{"AGENT", "ENTRIES", "MIRRORED"}}
	if bridge {
		rows[0] = append(rows[0], "BRIDGE FORM")
	}
	for _, s := range a.Agents {
		rows = append(rows, []string{s.Agent, fmt.Sprint(s.Entries), fmt.Sprint(s.Mirrored), string(s.Bridge)})
	}
	if len(a.Agents) > 0 {
		p.Table("  ", rows)
	}
}

func printSynced(p *screen.Printer, job query.Job) {
	var agents, entries int
	for _, a := range job.Mirror.Accounts {
		for _, s := range a.Agents {
			agents, entries = agents+1, entries+s.Mirrored
		}
	}
	if job.Outcome == query.Done {
		p.Line("The mirror is up to date: %s, %s.", screen.Count(agents, "agent"), screen.Count(entries, "entry"))
	}
}

func printSnapshots(p *screen.Printer, job query.Job) {
	for _, s := range job.Snapshots {
		p.Line("%s: snapshot %s vouches for %s.", accountTitle(s.Account), s.ID, screen.Count(s.Entries, "entry"))
	}
}

func printDrift(p *screen.Printer, job query.Job) {
	for _, d := range job.Drift {
		if d.Snapshot == nil {
			p.Line("%s has no snapshot of the mirror; `keepword mirror snapshot` takes one.", accountTitle(d.Account))
		} else {
			p.Line("%s has %s more than snapshot %s of %s.",
				accountTitle(d.Account), screen.Count(d.Added, "entry"), d.Snapshot.ID, report.When(d.Snapshot.CreatedAt))
		}
		if len(d.Faults) == 0 {
			p.Line("  Every stored ledger verifies.")
		}
		if d.Server.HasSnapshot {
			p.Line("  Cathedral's own divergence score is %.2f; it counts each rewritten summary as a change.", d.Server.Score)
		}
	}
}

func printRestored(p *screen.Printer, job query.Job) {
	if job.Outcome == query.Done && len(job.Ledgers)+len(job.Balances) == 0 {
		p.Line("The mirror has no ledger and no trust to restore.")
	}
	if len(job.Ledgers) > 0 {
		p.Heading("Ledgers")
		screen.Tabulate(p, "  ", []string{"AGENT", "ENTRIES", "RESTORED NOW"}, job.Ledgers, func(l query.Imported) []string {
			return []string{l.Agent, fmt.Sprint(l.Entries), fmt.Sprint(l.Added)}
		})
	}
	if len(job.Balances) > 0 {
		p.Heading("Trust")
		screen.Tabulate(p, "  ", []string{"AGENT", "SCORE", "AS OF"}, job.Balances, func(b query.Balance) []string {
			how := "already here"
			if b.Entered {
				how = "restored as an opening balance"
			}
			return []string{b.Agent, fmt.Sprintf("%.2f", b.Score), report.When(b.AsOf), how}
		})
	}
	for _, text := range job.Notes {
		p.Line("")
		p.Line("%s", text)
	}
}

func printFaults(p *screen.Printer, job query.Job) {
	p.Heading("Faults")
	for _, cause := range job.Causes {
		p.Line("  %s", cause)
	}
	if job.Task == query.TaskRestore && len(job.Notes) == 0 {
		p.Line("")
		p.Line("Nothing was restored. `keepword mirror sync` on a machine that has the ledgers mends the mirror; with none, --salvage takes what verifies.")
	}
}
