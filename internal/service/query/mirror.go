package query

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/views"
)

// What the persister answers.
var (
	MirrorStatus = bus.Query[views.None, Mirror]{Service: Persister, Name: "status"}
	MirrorHealth = bus.Query[views.None, Health]{Service: Persister, Name: "health"}
	StartJob     = bus.Query[Task, Job]{Service: Persister, Name: "start"}
)

// Mirror is how the mirror stands.
type Mirror struct {
	// On is false if the persister has no API key.
	On     bool   `json:"on"`
	Server string `json:"server,omitzero"`
	// Bridge says that ledgers are also kept in the form that shows holdouts.
	Bridge bool `json:"bridge"`
	// Retrying is why the latest request to the server is being tried again.
	Retrying string `json:"retrying,omitzero"`
	mirror.Status
}

// Health is the kinds of the conditions that hold. It names no agent, so
// anyone may see it.
type Health []mirror.ConditionKind

// Err returns nil if the persister is ready.
func (h Health) Err() error {
	if len(h) == 0 {
		return nil
	}
	var kinds []string
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(h))) {
		kinds = append(kinds, string(kind))
	}
	return errors.New("the mirror is held up: " + strings.Join(kinds, ", ") + "; see `keepword mirror status`")
}

// A Task is work on the mirror that can take minutes.
type Task string

// The tasks. Salvage is a restore that takes what verifies of a damaged mirror.
const (
	TaskSync     Task = "sync"
	TaskSnapshot Task = "snapshot"
	TaskDrift    Task = "drift"
	TaskRestore  Task = "restore"
	TaskSalvage  Task = "salvage"
)

// An Outcome says how a job stands.
type Outcome string

// The outcomes.
const (
	Running Outcome = "running"
	Done    Outcome = "done"
	Against Outcome = "against" // The mirror is forked, damaged or incomplete.
	Failed  Outcome = "failed"  // It could not be done.
)

// A Job is one run of a task. It lives only in the memory of its persister.
type Job struct {
	ID      string  `json:"id"`
	Task    Task    `json:"task"`
	Outcome Outcome `json:"outcome"`
	// Causes say why the outcome is Against or Failed.
	Causes []string `json:"causes"`
	JobResult
	// Mirror is as it stood when the job was asked about.
	Mirror Mirror `json:"mirror"`
}

// A JobResult is what a job did, which may be something even if it failed.
type JobResult struct {
	Snapshots []mirror.Snapshot `json:"snapshots,omitempty"`
	Drift     []mirror.Drift    `json:"drift,omitempty"`
	Ledgers   []Imported        `json:"ledgers,omitempty"`
	Balances  []Balance         `json:"balances,omitempty"`
	Notes     []string          `json:"notes,omitempty"`
}

// A Balance is an agent's trust as a restore found it in the mirror.
type Balance struct {
	Agent string    `json:"agent"`
	AsOf  time.Time `json:"as_of"`
	format.Weights
	// Entered is false if this installation stored it, and so has it already.
	Entered bool `json:"entered"`
}

// A Replica names one persister for as long as it runs. A job's id starts with
// it, so that questions about the job reach the persister that has it.
type Replica string

// NewReplica returns a name that no other persister has.
func NewReplica() Replica { return Replica(rand.Text()) }

// NewJobID returns the id of a new job of r.
func (r Replica) NewJobID() string { return string(r) + "-" + rand.Text() }

// Jobs is the query for r's jobs, by id.
func (r Replica) Jobs() bus.Query[string, Job] {
	return bus.Query[string, Job]{Service: Persister, Name: "job-" + string(r)}
}

var jobIDForm = regexp.MustCompile(`^([A-Z2-7]{1,64})-[A-Z2-7]{1,64}$`)

// ErrNoJob says that no running persister knows of a job.
var ErrNoJob = bus.Errorf(http.StatusNotFound, "no running persister has this job; if one was stopped, it is safe to start the job again")

// Job returns a job as soon as it has ended, or else after a short wait.
func (c Client) Job(ctx context.Context, id string) (Job, error) {
	parts := jobIDForm.FindStringSubmatch(id)
	if parts == nil {
		return Job{}, ErrNoJob
	}
	job, err := Replica(parts[1]).Jobs().Ask(ctx, c.Bus, id)
	if errors.Is(err, bus.ErrNotRunning) {
		err = ErrNoJob
	}
	return job, err
}
