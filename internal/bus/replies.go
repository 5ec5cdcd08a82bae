package bus

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// replies takes the answers to every query of a process on one subscription. One for
// each query would have the server change its routing twice for each.
type replies struct {
	conn   *nats.Conn
	closed chan struct{} // Closed when the connection is.

	mu      sync.Mutex
	prefix  string // Of the reply subjects; empty until it has subscribed.
	asked   uint64
	waiting map[string]*pendingReply // By reply subject.
}

// A pendingReply gathers the parts of one answer.
type pendingReply struct {
	taken atomic.Bool   // A replica has said that it is at work on it.
	whole chan struct{} // Closed once the rest is set.
	body  []byte
	err   error
}

// request asks a question once, and returns its whole answer.
func (r *replies) request(ctx context.Context, subject string, body []byte) ([]byte, error) {
	p := &pendingReply{whole: make(chan struct{})}
	replyTo, err := r.expect(p)
	if err != nil {
		return nil, err
	}
	defer r.forget(replyTo)
	if err := r.conn.PublishRequest(subject, replyTo, body); err != nil {
		return nil, err
	}
	for late := time.After(takeTime); ; late = nil {
		select {
		case <-p.whole:
			return p.body, p.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-r.closed:
			return nil, nats.ErrConnectionClosed
		case <-late:
			if !p.taken.Load() {
				return nil, errNotTaken
			}
		}
	}
}

func (r *replies) expect(p *pendingReply) (replyTo string, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.prefix == "" {
		prefix := r.conn.NewInbox() + "."
		subscription, err := r.conn.Subscribe(prefix+"*", r.receive)
		if err != nil {
			return "", err
		}
		// A part that was dropped would leave a hole in its answer.
		_ = subscription.SetPendingLimits(-1, -1) // It fails only on a closed connection.
		subscription.SetClosedHandler(func(string) { close(r.closed) })
		r.prefix, r.waiting = prefix, map[string]*pendingReply{}
	}
	r.asked++
	replyTo = r.prefix + strconv.FormatUint(r.asked, 10)
	r.waiting[replyTo] = p
	return replyTo, nil
}

func (r *replies) forget(replyTo string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, replyTo)
}

func (r *replies) receive(msg *nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.waiting[msg.Subject]
	switch {
	case p == nil:
		return
	case msg.Header.Get("Status") == "503":
		p.err = nats.ErrNoResponders
	case !p.taken.Swap(true):
		return
	default:
		p.body = append(p.body, msg.Data...)
		if msg.Header.Get(moreHeader) != "" {
			return
		}
	}
	delete(r.waiting, msg.Subject)
	close(p.whole)
}
