package group_test

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keepword/keepword/internal/bus/group"
)

func TestCallsThatComeDuringAStepShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps [][]int
		g := group.New(3, func(calls []*group.Call[int, int]) {
			var step []int
			for _, call := range calls {
				step, call.Out = append(step, call.In), -call.In
			}
			steps = append(steps, step)
			time.Sleep(time.Millisecond)
		})
		const givesUp = 2
		for n := range 6 {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				out, err := g.Do(ctx, n)
				if n == givesUp && !errors.Is(err, context.Canceled) || n != givesUp && (err != nil || out != -n) {
					t.Errorf("call %d gives %d, %v", n, out, err)
				}
			}()
			synctest.Wait()
			if n == givesUp {
				cancel()
			}
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if want := [][]int{{0}, {1, 3, 4}, {5}}; !reflect.DeepEqual(steps, want) {
			t.Errorf("the steps were %v, want %v", steps, want)
		}
	})
}

func TestAStepThatHangsHoldsUpOnlyItsOwnCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := group.New(1, func(calls []*group.Call[chan struct{}, struct{}]) { <-calls[0].In })
		hangs, ends := make(chan struct{}), make(chan struct{})
		defer close(hangs)
		close(ends)
		go g.Do(t.Context(), hangs) //nolint:errcheck // Its step sets no error.
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := g.Do(ctx, ends); err != nil {
			t.Error(err)
		}
	})
}

func TestCallersWhoComeBackShareOneStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		g := group.NewLingering(func(calls []*group.Call[int, int]) {
			sizes = append(sizes, len(calls))
			time.Sleep(3 * time.Millisecond)
		})
		const callers = 10
		var calling sync.WaitGroup
		for n := range callers {
			calling.Go(func() {
				for range 5 {
					time.Sleep(time.Duration(n+1) * 100 * time.Microsecond)
					_, _ = g.Do(t.Context(), n)
				}
			})
		}
		calling.Wait()
		// The first to come finds nobody to wait for, and at the end the rest give up on it.
		if want := []int{1, callers, callers, callers, callers, callers - 1}; !reflect.DeepEqual(sizes, want) {
			t.Errorf("the steps had %v calls, want %v", sizes, want)
		}
		time.Sleep(time.Second)
		began := time.Now() // This clock is simulated.
		if _, _ = g.Do(t.Context(), 0); time.Since(began) != 3*time.Millisecond {
			t.Errorf("a lone call after a pause takes %s", time.Since(began))
		}
	})
}
