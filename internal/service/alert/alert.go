// Package alert tells webhooks of findings, failures and challenges, of trust that falls below a level,
// of a filling disk and of a stage that makes no progress.
//
// Each webhook has one [progress] in a JetStream bucket: how far it has read,
// and the alerts still to be sent to it. Every ingest replica works on it, and each
// change is a compare-and-set. An alert is stored before it is sent and removed
// after, so it arrives at least once, always under the same id.
package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// A Kind says what an alert is about.
type Kind string

// The kinds of alert.
const (
	KindFinding   Kind = "finding"
	KindFailure   Kind = "failure"
	KindChallenge Kind = "challenge"
	KindTrust     Kind = "trust"
	KindDisk      Kind = "disk"
	KindStage     Kind = "stage"
	KindSummary   Kind = "summary"
)

// An Alert is the data of the event io.keepword.alert. It has the one of
// Finding, Attestation, Trust, Disk, Stage and Counts that its kind names.
type Alert struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
	Link string `json:"link"` // To the dashboard.

	Finding     *events.Finding     `json:"finding,omitzero"`
	Attestation *events.Attestation `json:"attestation,omitzero"`
	Trust       *trust.Score        `json:"trust,omitzero"`
	Disk        *Disk               `json:"disk,omitzero"`
	Stage       *Stall              `json:"stage,omitzero"`
	// Counts are the alerts that a summary stands for, by kind of finding, or
	// else by their own kind.
	Counts map[string]int `json:"counts,omitempty"`
}

// A queuedAlert is an alert in a webhook's outbox.
type queuedAlert struct {
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`
	Alert Alert     `json:"alert"` // Its link is only a path.
}

func ofFinding(f events.Finding) Alert {
	link := "/findings"
	if f.Commitment != 0 {
		link = report.TaskPath(f.Ref)
	}
	return Alert{Kind: KindFinding, Finding: &f, Link: link, Text: fmt.Sprintf("%s in %s: %s", f.Kind.Title(), f.Channel, f.Text)}
}

// ofAttestation returns the alert for a FAILURE, or for a challenge that is no finding.
func ofAttestation(a events.Attestation) (alert Alert) {
	switch {
	case a.Word == events.WordFailure:
		alert = Alert{Kind: KindFailure, Text: fmt.Sprintf("Failure in %s: %s could not do %s's COMMAND %q.", a.Channel, a.Agent, a.Requester, a.CorrelationID)}
	case a.Verdict == events.Challenged && a.Reviewer != a.Requester:
		alert = Alert{Kind: KindChallenge, Text: fmt.Sprintf("Challenge in %s: %s disputes %s's DONE for %q.", a.Channel, a.Reviewer, a.Agent, a.CorrelationID)}
	}
	alert.Attestation, alert.Link = &a, report.TaskPath(a.Ref)
	return alert
}

// levels are the score and the recent score below which a webhook is told.
type levels struct{ score, recent float64 }

func ofTrust(s trust.Score, below levels) Alert {
	text := fmt.Sprintf("Trust in %s is %.2f, below %g.", s.Agent, s.Score, below.score)
	if s.Score >= below.score {
		text = fmt.Sprintf("Recent trust in %s is %.2f, below %g, while its score is %.2f.", s.Agent, s.Recent, below.recent, s.Score)
	}
	return Alert{Kind: KindTrust, Trust: &s, Link: report.AgentPath(s.Agent), Text: fmt.Sprintf(
		"%s Its 95%% range is %.2f to %.2f; %s.", text, s.Low, s.High, strings.Join(report.Grounds(s), ", "))}
}

func ofDisk(d Disk) Alert {
	return Alert{Kind: KindDisk, Disk: &d, Link: "/system", Text: fmt.Sprintf(
		"%s is %.0f%% full, with %.1f GB free. When it is full, keepword refuses new messages.", d.Name, 100*d.usedFraction(), float64(d.FreeBytes)/1e9)}
}

// A digest counts any number of alerts, and keeps only the first few.
type digest struct {
	first  []Alert // At most a burst of them.
	counts map[string]int
	total  int
}

func (d *digest) add(a Alert) {
	d.total++
	if len(d.first) < burst {
		d.first = append(d.first, a)
	}
	if d.counts == nil {
		d.counts = map[string]int{}
	}
	if a.Finding != nil {
		d.counts[string(a.Finding.Kind)]++
	} else {
		d.counts[string(a.Kind)]++
	}
}

// summary folds the digest into one alert, the commonest kind first.
func (d *digest) summary() Alert {
	kinds := slices.Sorted(maps.Keys(d.counts))
	slices.SortStableFunc(kinds, func(a, b string) int { return cmp.Compare(d.counts[b], d.counts[a]) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d %s", d.counts[kind], kind)
	}
	return Alert{Kind: KindSummary, Counts: d.counts, Link: "/", Text: fmt.Sprintf(
		"A summary of %s: %s. The first: %s", screen.Count(d.total, "alert"), strings.Join(kinds, ", "), d.first[0].Text)}
}
