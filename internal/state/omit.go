package state

import (
	"errors"
	"slices"
)

var errOmitted = errors.New("it was omitted")

// Omit makes tx drop what is written to the tables and series of those names, for a user
// that will read none of them. To read one is an error. Call it before tx is used.
func (tx *Tx) Omit(names ...string) {
	for _, name := range names {
		p, err := declaredAs(name)
		if err != nil {
			panic(err)
		}
		tx.omitted = append(tx.omitted, p.slotInTx())
	}
}

func (p *keyspace[V]) slotInTx() int { return p.slot }

// IsOmitted reports whether tx drops what is written here, so that a costly key need not be made.
func (p *keyspace[V]) IsOmitted(tx *Tx) bool { return slices.Contains(tx.omitted, p.slot) }

func (p *keyspace[V]) checkKept(tx *Tx) {
	if p.IsOmitted(tx) {
		p.fail(tx, errOmitted)
	}
}
