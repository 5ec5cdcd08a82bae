package group_test

import (
	"context"
	"errors"
	"reflect"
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
