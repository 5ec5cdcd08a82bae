package bus_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
)

// A pair is two stages' readers of one stream, of which the second is the guest of the first.
type pair struct {
	*bus.Bus
	t       *testing.T
	readers [2]*bus.Reader
	taken   [2]uint64
}

const host, guest = 0, 1

func newPair(t *testing.T) *pair {
	p := &pair{Bus: openBus(t), t: t}
	p.store(1)
	var first string
	for i := range p.readers {
		p.readers[i] = must(p.Commitments.FollowAsStage(t.Context(), 1, func(bus.Record) {}))
		t.Cleanup(p.readers[i].Stop)
		if i == 0 {
			first = p.consumers()[0]
		}
	}
	for deadline := time.Now().Add(10 * time.Second); len(p.consumers()) != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("each reader still has a consumer")
		}
	}
	if p.consumers()[0] != first {
		slices.Reverse(p.readers[:])
	}
	return p
}

func (p *pair) consumers() (names []string) {
	for name := range must(p.JS.Stream(p.t.Context(), p.Commitments.Name)).ConsumerNames(p.t.Context()).Name() {
		names = append(names, name)
	}
	return names
}

func (p *pair) store(records int) {
	msgs := make([]*nats.Msg, records)
	for i := range msgs {
		msgs[i] = &nats.Msg{Subject: p.Subject("commitments", "0"), Data: []byte("x")}
	}
	must(p.Publish(p.t.Context(), msgs...))
}

// take has a reader go on in order through a sequence, and returns why it ended if it does so first.
func (p *pair) take(reader int, through uint64) error {
	for ; p.taken[reader] < through; p.taken[reader]++ {
		select {
		case r, ok := <-p.readers[reader].Records:
			if !ok {
				return p.readers[reader].Err()
			}
			if r.Seq != p.taken[reader]+1 {
				return fmt.Errorf("reader %d got %d after %d", reader, r.Seq, p.taken[reader])
			}
		case <-time.After(10 * time.Second):
			return fmt.Errorf("reader %d is held up after %d", reader, p.taken[reader])
		}
	}
	return nil
}

func TestReadersThatShareAConsumerEachGetEveryRecord(t *testing.T) {
	p := newPair(t)
	for through := uint64(21); through < 100; through += 20 {
		p.store(20)
		if err := errors.Join(p.take(guest, through), p.take(host, through)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestASlowReaderHoldsUpNoOtherForLong(t *testing.T) {
	for slow, name := range []string{host: "the host", guest: "the guest"} {
		for _, pause := range []time.Duration{20 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(name, " takes ", pause), func(t *testing.T) {
				t.Parallel()
				p := newPair(t)
				p.store(1000)
				var ended [2]error
				quickEnded := make(chan struct{})
				var slowly sync.WaitGroup
				slowly.Go(func() {
					for ended[slow] == nil && p.taken[slow] < 1001 {
						select {
						case <-time.After(pause):
						case <-quickEnded:
						}
						ended[slow] = p.take(slow, p.taken[slow]+1)
					}
				})
				ended[1-slow] = p.take(1-slow, 1001)
				close(quickEnded)
				slowly.Wait()
				if ended[host] != nil || !errors.Is(ended[guest], bus.ErrParted) {
					t.Errorf("the host ended with %v, and the guest with %v", ended[host], ended[guest])
				}
			})
		}
	}
}

func TestEitherSharingReaderMayStop(t *testing.T) {
	p := newPair(t)
	p.readers[host].Stop()
	if err := p.take(guest, 2); !errors.Is(err, bus.ErrParted) {
		t.Errorf("the guest ended with %v", err)
	}
	p = newPair(t)
	p.readers[guest].Stop()
	p.store(1000)
	if err := p.take(host, 1001); err != nil {
		t.Error(err)
	}
}
