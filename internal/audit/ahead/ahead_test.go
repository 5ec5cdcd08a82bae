package ahead_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/keepword/keepword/internal/audit/ahead"
)

var errEnd = errors.New("the end")

// count yields 0 to n-1 and then fails. It notes how far it has come.
func count(n int, made *int) func(func(int, error) bool) {
	return func(yield func(int, error) bool) {
		for ; *made < n; *made++ {
			if !yield(*made, nil) {
				return
			}
		}
		yield(0, errEnd)
	}
}

func TestEveryValueComesInOrderAndThenTheError(t *testing.T) {
	for _, n := range []int{0, 1, 255, 256, 257, 5000} {
		var got int
		var last error
		for v, err := range ahead.Of(count(n, new(int)), func(*int) int { return 0 }) {
			last = err
			if err == nil {
				if *v != got {
					t.Fatalf("of %d values, %d came in the place of %d", n, *v, got)
				}
				got++
			}
		}
		if got != n || !errors.Is(last, errEnd) {
			t.Errorf("of %d values, %d came, and then %v", n, got, last)
		}
	}
}

// The bubble also fails the test if the goroutine outlives the break.
func TestItRunsOnlySoFarAhead(t *testing.T) {
	for size, most := range map[int]int{0: 1024, 1 << 20: 4} {
		synctest.Test(t, func(t *testing.T) {
			var made int
			for _, err := range ahead.Of(count(1e6, &made), func(*int) int { return size }) {
				synctest.Wait()
				if made > most || err != nil {
					t.Errorf("it made %d values of %d bytes ahead: %v", made, size, err)
				}
				break
			}
		})
	}
}
