package persister

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// maxJobs bounds the jobs that are running or remembered.
	maxJobs = 32
	// pollWait is how long a question about a running job is held.
	pollWait = 2 * time.Second
)

// jobs runs work that outlasts a query. A job goes on if whoever started it
// stops asking.
type jobs struct {
	ctx     context.Context // Ends every job.
	replica query.Replica
	running sync.WaitGroup

	mu  sync.Mutex
	all []*job // Oldest first.
}

type job struct {
	begun query.Job
	ended query.Job // Set before done is closed.
	done  chan struct{}
}

func (j *job) hasEnded() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// start runs work, and to make room forgets the oldest job that has ended.
func (js *jobs) start(task query.Task, work func(context.Context) (query.JobResult, error)) (query.Job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if len(js.all) == maxJobs {
		i := slices.IndexFunc(js.all, (*job).hasEnded)
		if i < 0 {
			return query.Job{}, bus.Errorf(http.StatusTooManyRequests, "%d jobs are running on the mirror; wait for one to end", maxJobs)
		}
		js.all = slices.Delete(js.all, i, i+1)
	}
	j := &job{begun: query.Job{ID: js.replica.NewJobID(), Task: task, Outcome: query.Running}, done: make(chan struct{})}
	js.all = append(js.all, j)
	js.running.Go(func() {
		defer close(j.done)
		result, err := work(js.ctx)
		if err != nil && js.ctx.Err() != nil {
			err = errors.New("the persister was stopped; it is safe to start the job again")
		}
		j.ended = conclude(j.begun, result, err)
	})
	return j.begun, nil
}

// A fault is a check that came out against, beside those that [mirror.IsFault] knows.
type fault string

func (f fault) Error() string { return string(f) }

func conclude(j query.Job, result query.JobResult, err error) query.Job {
	j.JobResult, j.Outcome = result, query.Done
	if err != nil {
		j.Outcome, j.Causes = query.Failed, strings.Split(err.Error(), "\n")
	}
	if mirror.IsFault(err) || errors.As(err, new(fault)) {
		j.Outcome = query.Against
	}
	return j
}

// await returns a job once it has ended, or else after pollWait.
func (js *jobs) await(ctx context.Context, id string) (query.Job, error) {
	j := js.find(id)
	if j == nil {
		return query.Job{}, query.ErrNoJob
	}
	select {
	case <-j.done:
		return j.ended, nil
	case <-time.After(pollWait):
	case <-ctx.Done():
	}
	return j.begun, nil
}

func (js *jobs) find(id string) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.all {
		if j.begun.ID == id {
			return j
		}
	}
	return nil
}
