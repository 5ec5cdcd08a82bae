package server

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// runReaders is how many runs are read from the stream at once.
const runReaders = 4

// A runCache has the runs of the latest ranking, so that the next reads only what is new.
// Doubt is worked out when it is asked for, and so costs the pipeline nothing until then.
type runCache struct {
	mu     sync.Mutex // It is held through a ranking, so that there is one at a time.
	erased uint64     // How many messages had been redacted when they were read.
	runs   map[uint64]*doubt.Run
}

func (s *server) doubts(r *http.Request) (api.Doubts, error) {
	f, err := doubtFilter.parse(r.URL.Query())
	if err != nil {
		return api.Doubts{}, err
	}
	return s.rank(r.Context(), f)
}

func (s *server) rank(ctx context.Context, f listing.Filter) (answer api.Doubts, _ error) {
	s.runs.mu.Lock()
	defer s.runs.mu.Unlock()
	cases, cut, err := s.Cases(ctx, f, api.MaxRanked)
	if err == nil {
		err = s.addRuns(ctx, cases)
	}
	if err != nil {
		return answer, err
	}
	horizon, err := s.keeper.Horizon(ctx)
	if err != nil {
		return answer, err
	}
	unreadable := 0
	for _, c := range cases {
		if c.Asked && c.Run == nil {
			unreadable++
		}
	}
	read := slices.DeleteFunc(slices.Clone(cases), func(c doubt.Case) bool { return c.Run == nil })
	adviser := doubt.NewAdviser(read)
	if len(read) < len(cases) {
		adviser.Text += " That is without the runs in the archive."
	}
	all := adviser.Rank(read)
	limit := min(listing.PageSize(f.Limit), len(all))
	answer = api.Doubts{Rows: all[:limit], Ranked: len(all), Cut: cut, Unreadable: unreadable, Forgotten: horizon.Before, Quality: adviser.Quality}
	if f.Channel == "" && f.Since.IsZero() && f.Until.IsZero() {
		for _, i := range rand.Perm(len(all))[:limit] {
			answer.Drawn = append(answer.Drawn, all[i])
		}
	}
	return answer, nil
}

// addRuns gives each case its run, unless the archive cannot. What it has read stays in the cache even if it fails.
func (s *server) addRuns(ctx context.Context, cases []doubt.Case) error {
	erased, err := s.Bus.Messages.Erased(ctx)
	if err != nil {
		return err
	}
	if erased != s.runs.erased {
		s.runs.erased, s.runs.runs = erased, nil
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(runReaders)
	for i := range cases {
		c := &cases[i]
		if c.Run = s.runs.runs[c.Commitment]; c.Run == nil && ctx.Err() == nil {
			readers.Go(func() (err error) {
				c.Run, err = s.Run(ctx, c.Commitment)
				if errors.As(err, new(*bus.ArchiveError)) {
					return nil
				}
				return err
			})
		}
	}
	cancelled := ctx.Err()
	err = readers.Wait()
	s.runs.runs = make(map[uint64]*doubt.Run, len(cases))
	for _, c := range cases {
		s.runs.runs[c.Commitment] = c.Run
	}
	return cmp.Or(err, cancelled)
}

func (s *server) work(r *http.Request) (views.Work, error) {
	id, err := strconv.ParseUint(r.PathValue("commitment"), 10, 64)
	if err != nil {
		return views.Work{}, badField("commitment", "must be a commitment's number")
	}
	work, err := s.Work(r.Context(), id)
	if err == nil && work.Request.Seq == 0 {
		err = api.NewProblem(http.StatusNotFound, "the commitment %d is no COMMAND that was fulfilled", id)
	}
	return work, err
}
