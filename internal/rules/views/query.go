package views

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/state"
)

// A Snapshot is one service's state, and when the latest record of its input was stored.
type Snapshot struct {
	*state.Tx
	Clock time.Time
}

// A Query is something that one service's state can answer. Replicas of different
// releases ask each other, so its name and its JSON stay as they are.
type Query[Request, Answer any] struct {
	service, name string
	read          func(Snapshot, Request) Answer
}

// Ask returns an answer that reflects every message stored before the call.
func (q Query[Request, Answer]) Ask(ctx context.Context, r Reader, request Request) (answer Answer, _ error) {
	if q.service != Ingest {
		if _, err := r.clock(ctx); err != nil {
			return answer, err
		}
	}
	return q.AskAlone(ctx, r, request)
}

// AskAlone is Ask without the wait for the tracker, which every other stage follows.
func (q Query[Request, Answer]) AskAlone(ctx context.Context, r Reader, request Request) (answer Answer, err error) {
	if local, ok := r.Local[q.service]; ok {
		return q.read(local, request), local.Err()
	}
	err = r.Remote(ctx, q.service, q.name, request, &answer)
	return answer, err
}

// Of returns Ask for one reader.
func (q Query[Request, Answer]) Of(r Reader) func(context.Context, Request) (Answer, error) {
	return func(ctx context.Context, request Request) (Answer, error) { return q.Ask(ctx, r, request) }
}

// A Handler takes a request as JSON. It returns how to answer it from a snapshot,
// and the input that the snapshot must have reached, or 0 for the newest.
type Handler func(request []byte) (answer func(Snapshot) any, through uint64, _ error)

// Handlers has every query's handler, by service and name.
var Handlers = map[string]map[string]Handler{Ingest: {}, Attestor: {}, Verifier: {}}

func (q Query[Request, Answer]) handle(text []byte) (answer func(Snapshot) any, through uint64, err error) {
	var request Request
	err = json.Unmarshal(text, &request)
	if past, ok := any(request).(interface{ AsOf() uint64 }); ok {
		through = past.AsOf() // The past is settled, so what came since need not be waited for.
	}
	return func(s Snapshot) any { return q.read(s, request) }, through, err
}

func register[Request, Answer any](service, name string, read func(Snapshot, Request) Answer) Query[Request, Answer] {
	q := Query[Request, Answer]{service, name, read}
	Handlers[service][name] = q.handle
	return q
}

func declare[Request, Answer any](service, name string, read func(*state.Tx, Request) Answer) Query[Request, Answer] {
	return register(service, name, stateOnly(read))
}

func declareForEach[Request, Answer any](name string, read func(Snapshot, Request) Answer) map[string]Query[Request, Answer] {
	queries := map[string]Query[Request, Answer]{}
	for _, service := range Services {
		queries[service] = register(service, name, read)
	}
	return queries
}

func stateOnly[Request, Answer any](read func(*state.Tx, Request) Answer) func(Snapshot, Request) Answer {
	return func(s Snapshot, request Request) Answer { return read(s.Tx, request) }
}
