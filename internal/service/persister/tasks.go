package persister

import (
	"context"
	"errors"
	"net/http"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/service/query"
)

var errOff = bus.Errorf(http.StatusConflict, "the mirror is off; to turn it on, start the persister or `keepword up` with %s and %s", envURL, envAPIKey)

var tasks = map[query.Task]func(*Persister, context.Context, *mirror.Mirror) (query.JobResult, error){
	query.TaskSync:     (*Persister).flush,
	query.TaskSnapshot: (*Persister).snapshot,
	query.TaskDrift:    (*Persister).drift,
	query.TaskRestore:  (*Persister).restore,
	query.TaskSalvage:  (*Persister).salvage,
}

func (p *Persister) start(js *jobs, task query.Task) (query.Job, error) {
	perform, known := tasks[task]
	switch {
	case !known:
		return query.Job{}, bus.Errorf(http.StatusBadRequest, "task: must be sync, snapshot, drift, restore or salvage")
	case !p.on():
		return query.Job{}, errOff
	}
	job, err := js.start(task, func(ctx context.Context) (query.JobResult, error) {
		p.giveWay()
		m, err := p.open(ctx)
		if err != nil {
			return query.JobResult{}, err
		}
		return perform(p, ctx, m)
	})
	job.Mirror = p.status()
	return job, err
}

func (p *Persister) flush(ctx context.Context, m *mirror.Mirror) (query.JobResult, error) {
	return query.JobResult{}, m.Flush(ctx, p.source)
}

func (p *Persister) snapshot(ctx context.Context, m *mirror.Mirror) (query.JobResult, error) {
	taken, err := m.Snapshot(ctx, p.source)
	return query.JobResult{Snapshots: taken}, err
}

func (p *Persister) drift(ctx context.Context, m *mirror.Mirror) (query.JobResult, error) {
	reports, err := m.Drift(ctx)
	for _, d := range reports {
		for _, text := range d.Faults {
			err = errors.Join(err, fault(text))
		}
	}
	return query.JobResult{Drift: reports}, err
}
