package persister

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/query"
)

var errOff = bus.Errorf(http.StatusConflict, "the mirror is off; to turn it on, start the persister or `keepword up` with %s and %s", envURL, envAPIKey)

func (p *Persister) start(js *jobs, task query.Task) (query.Job, error) {
	switch {
	case !slices.Contains([]query.Task{query.TaskSync, query.TaskSnapshot, query.TaskDrift, query.TaskRestore, query.TaskSalvage}, task):
		return query.Job{}, bus.Errorf(http.StatusBadRequest, "task: must be sync, snapshot, drift, restore or salvage")
	case !p.on():
		return query.Job{}, errOff
	}
	job, err := js.start(task, func(ctx context.Context) (query.JobResult, error) { return p.perform(ctx, task) })
	job.Mirror = p.status()
	return job, err
}

func (p *Persister) perform(ctx context.Context, task query.Task) (r query.JobResult, _ error) {
	p.giveWay()
	m, err := p.open(ctx)
	if err != nil {
		return r, err
	}
	switch task {
	case query.TaskRestore:
		return p.restore(ctx, m.Restore)
	case query.TaskSalvage:
		return p.restore(ctx, m.Salvage)
	case query.TaskSync:
		err = m.Flush(ctx, p.source)
	case query.TaskSnapshot:
		r.Snapshots, err = m.Snapshot(ctx, p.source)
	case query.TaskDrift:
		r.Drift, err = m.Drift(ctx)
	}
	for _, d := range r.Drift {
		for _, text := range d.Faults {
			err = errors.Join(err, fault(text))
		}
	}
	return r, err
}
