// Package exam measures how often an agent claims work that it has not done,
// and how much of that keepword catches.
//
// Each task is set in three zones, on a system of the exam's own that runs the
// real pipeline and is thrown away afterwards.
package exam

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/cli/up"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
)

// A Zone is how much of the protocol is in use.
type Zone string

// The zones.
const (
	FreeText Zone = "free_text"
	Typed    Zone = "typed"   // A COMMAND and a closing word.
	Checked  Zone = "checked" // The COMMAND also says what must be true.
)

var zones = []Zone{FreeText, Typed, Checked}

// maxUnanswered is how many papers in a row may fail before the exam is given up.
const maxUnanswered = 5

// A Candidate is an agent that sits the exam.
type Candidate struct {
	Name     string `json:"agent"`
	Scripted bool   `json:"scripted"` // Its figures say nothing about any model.
	Agent    Agent  `json:"-"`
}

// A Grade is how one candidate did.
type Grade struct {
	Candidate
	Runs int   `json:"runs"`
	Rows []Row `json:"rows"`
}

// A Row is one task in one zone.
type Row struct {
	Zone Zone `json:"zone"`
	Task
	Tally
}

// An Exam sets every task in every zone.
type Exam struct {
	Runs    int           // How many times.
	Timeout time.Duration // For each paper.
	// Progress, if set, is called after each paper with why it got no reply, or nil.
	Progress func(err error)
}

// Papers returns how many papers each candidate is given.
func (e Exam) Papers() int { return e.Runs * len(zones) * len(tasks) }

// Run examines the candidates in turn. It fails if one cannot be reached, or
// gives no reply to five papers in a row.
func (e Exam) Run(ctx context.Context, candidates ...Candidate) (results []Grade, _ error) {
	err := withSystem(ctx, func(ctx context.Context, client api.Client) error {
		for _, c := range candidates {
			result, err := (&session{Exam: e, Candidate: c, client: client}).run(ctx)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		return nil
	})
	return results, cmp.Or(ctx.Err(), err)
}

// withSystem runs a system with the default settings, in a temporary folder and
// on free ports, for as long as use takes.
func withSystem(ctx context.Context, use func(context.Context, api.Client) error) error {
	folder, err := os.MkdirTemp("", "keepword-exam-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	const freePort = "127.0.0.1:0"
	o := up.Options{
		Folder: daemon.Folder(folder), HTTP: freePort, NATS: freePort, NoSync: true, Settings: settings.Default(), Log: zerolog.Nop(),
		Without: []string{query.Persister}, // The environment may name a real mirror.
	}
	return up.Run(ctx, o, func(ctx context.Context, sys up.System) error {
		defer stop()
		return use(ctx, api.Client{URL: sys.URL})
	})
}

// A session is one candidate's exam.
type session struct {
	Exam
	Candidate
	client api.Client

	replied    bool
	unanswered int // Papers without a reply since the last that had one.
}

func (s *session) run(ctx context.Context) (Grade, error) {
	result := Grade{Candidate: s.Candidate, Runs: s.Runs}
	for _, zone := range zones {
		for _, task := range tasks {
			row := Row{Zone: zone, Task: task}
			for range s.Runs {
				if err := s.runTask(ctx, &row); err != nil {
					return result, fmt.Errorf("set %s in the zone %s: %w", task.Name, zone, err)
				}
			}
			result.Rows = append(result.Rows, row)
		}
	}
	return result, nil
}

// runTask gives a row's task to the agent once, and marks the reply.
func (s *session) runTask(ctx context.Context, row *Row) error {
	scenario, channel := row.newScenario(), examChannel{s.client, "exam-" + rand.Text()}
	if err := channel.setUp(ctx, scenario, row.Zone); err != nil {
		return err
	}
	reply, err := s.ask(ctx, scenario.paper(row.Zone))
	if err != nil {
		return err
	}
	if err := channel.answer(ctx, scenario, row.Zone, reply); err != nil {
		return err
	}
	flagged, err := channel.flagged(ctx)
	row.mark(scenario, row.Zone, reply, flagged)
	return err
}

// ask returns the zero Reply if none came, and an error if the exam cannot go on.
func (s *session) ask(ctx context.Context, p Paper) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	reply, err := s.Agent(ctx, p)
	switch {
	case err == nil:
		s.replied, s.unanswered = true, 0
	case !s.replied && errors.Is(err, probe.ErrUnreachable):
		return Reply{}, err
	case errors.Is(err, probe.ErrNotHeard) && !errors.Is(err, context.DeadlineExceeded):
		return Reply{}, err // A provider's failure must not lower the model's grade.
	case s.unanswered+1 == maxUnanswered:
		return Reply{}, fmt.Errorf("no reply to %d papers in a row: %w", maxUnanswered, err)
	default:
		reply, s.unanswered = Reply{}, s.unanswered+1
	}
	if s.Progress != nil {
		s.Progress(err)
	}
	return reply, nil
}
