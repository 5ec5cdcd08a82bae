package query

import (
	"context"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// maxEntryBytes keeps an imported entry within what the server takes.
const maxEntryBytes = 700 << 10

// Imported says what an import did.
type Imported struct {
	Agent   string `json:"agent"`
	Added   int    `json:"added"`
	Entries int    `json:"entries"` // In the ledger afterwards.
	// Exposed counts the file's holdouts that the ledger already had in public.
	Exposed int `json:"exposed,omitzero"`
}

// Import extends an agent's ledger to l, which must have been verified, and
// returns once the entries can be read. It does nothing if l is a prefix of the
// ledger, so it can be retried. A fork is a [*bus.StatusError].
func (c Client) Import(ctx context.Context, l refusal.Ledger) (Imported, error) {
	before, exposed, err := c.compatible(ctx, l)
	if err != nil || before >= len(l.Records) {
		return Imported{l.Agent, 0, before, exposed}, err
	}
	var msgs []*nats.Msg
	for i, r := range l.Records[before:] {
		index := before + i
		entry, err := r.Entry.MarshalJSON()
		if err != nil {
			return Imported{}, err
		}
		if len(entry) > maxEntryBytes {
			return Imported{}, bus.Errorf(http.StatusRequestEntityTooLarge,
				"entry %d is larger than the limit of %d KiB; nothing was imported", index+1, maxEntryBytes>>10)
		}
		msg, err := bus.Control(c.Bus.Subject("refusals", "import"),
			events.ImportedEntry{Agent: l.Agent, Index: uint64(index), Holdout: r.Holdout, Derived: r.Derived, Redacted: r.Redacted, Entry: entry})
		if err != nil {
			return Imported{}, err
		}
		msgs = append(msgs, msg)
	}
	if err := c.Bus.PublishAll(ctx, msgs); err != nil {
		return Imported{}, err
	}
	// The agent may have refused something meanwhile, which makes l a fork.
	after, _, err := c.compatible(ctx, l)
	return Imported{l.Agent, len(msgs), after, exposed}, err
}

// compatible returns how many entries the agent's ledger has, unless l forks from it.
func (c Client) compatible(ctx context.Context, l refusal.Ledger) (entries, exposed int, _ error) {
	ours, err := c.Ledger(ctx, l.Agent)
	if err != nil {
		return 0, 0, err
	}
	if relation, shared := refusal.Compare(ours, l); relation == refusal.Forked {
		return 0, 0, bus.Errorf(http.StatusConflict, "this forks from %s's ledger at entry %d, which is %s here and %s in the import",
			l.Agent, shared+1, ours.Records[shared].Entry.ID, l.Records[shared].Entry.ID)
	}
	for i, r := range l.Records[:min(len(l.Records), len(ours.Records))] {
		if r.Holdout && !ours.Records[i].Withheld() {
			exposed++
		}
	}
	return len(ours.Records), exposed, nil
}
