package calls

import "testing"

func TestNoCallerTakesEveryPlaceToWait(t *testing.T) {
	n := newNotifier()
	takeAll := func(caller string) (taken int) {
		for n.listen(caller, make(chan struct{}), nil) {
			taken++
		}
		return taken
	}
	if first, second := takeAll("greedy"), takeAll("eager"); first != maxWaiting/2 || second != maxWaiting/4 {
		t.Errorf("two callers took %d and %d of %d places", first, second, maxWaiting)
	}
	for range maxWaiting / 2 {
		n.leave("greedy", nil, nil)
	}
	if again := takeAll("greedy"); again != 3*maxWaiting/8 {
		t.Errorf("after leaving, a caller took %d places", again)
	}
}
