// Package access keeps the grants in memory, for checking credentials.
// The grants themselves are records in MESSAGES.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

// A Registry follows the grants. The zero value has none, and is safe for
// concurrent use.
type Registry struct {
	// Changed, if set, is called with a name whose earlier credential has ended.
	Changed func(name string)

	mu      sync.RWMutex
	seq     uint64 // Of the last grant taken in.
	byName  map[string]events.Grant
	byToken map[string]string // Names, by the token's digest.
}

const grantToken = "grant"

// TokenPrefix starts every token but the operator's.
const TokenPrefix = "kwa_"

// NewToken returns a token and the digest that is kept in its place. A token is
// 128 random bits, so a slow hash would add nothing.
func NewToken() (token, digest string) {
	token = TokenPrefix + rand.Text()
	return token, digestOf(token)
}

func digestOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Load takes in every grant stored so far.
func (r *Registry) Load(ctx context.Context, b *bus.Bus) error {
	for record, err := range b.Messages.Read(ctx, b.ControlSubject("0", grantToken), r.next()) {
		if err == nil {
			err = r.take(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Follow takes in the grants that other replicas store, until ctx is done.
func (r *Registry) Follow(ctx context.Context, b *bus.Bus) error {
	return b.Messages.Tail(ctx, r.next(), r.take, b.ControlSubject("0", grantToken))
}

// Record stores a grant in every partition at once, and returns when it is in force here.
func (r *Registry) Record(ctx context.Context, b *bus.Bus, g events.Grant) error {
	msgs, err := b.ForEachPartition(grantToken, g)
	if err == nil {
		err = b.PublishAll(ctx, msgs)
	}
	if err != nil {
		return err
	}
	return r.Load(ctx, b)
}

func (r *Registry) next() uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.seq + 1
}

func (r *Registry) take(record bus.Record) error {
	f, err := record.Fact()
	g, ok := f.Body.(events.Grant)
	if !ok {
		return err
	}
	r.mu.Lock()
	before, replaced := r.byName[g.Name]
	if record.Seq > r.seq {
		if r.byName == nil {
			r.byName, r.byToken = map[string]events.Grant{}, map[string]string{}
		}
		delete(r.byToken, before.TokenSHA256)
		r.seq, r.byName[g.Name], r.byToken[g.TokenSHA256] = record.Seq, g, g.Name
	}
	ended := r.seq == record.Seq && (!replaced || before.TokenSHA256 != g.TokenSHA256)
	r.mu.Unlock()
	if ended && r.Changed != nil {
		r.Changed(g.Name)
	}
	return nil
}

// Holder returns the grant that a token is the credential of, if it is in force.
func (r *Registry) Holder(token string) (events.Grant, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	g, ok := r.byName[r.byToken[digestOf(token)]]
	return g, ok && !g.Revoked
}

// Get returns a name's latest grant, revoked or not.
func (r *Registry) Get(name string) (events.Grant, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	g, ok := r.byName[name]
	return g, ok
}

// All returns every name's latest grant, by name.
func (r *Registry) All() []events.Grant {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.byName), func(a, b events.Grant) int { return strings.Compare(a.Name, b.Name) })
}
