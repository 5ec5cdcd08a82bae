package state

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Row is a saved row with its fields' names, so that another release can read it.
// The row of a [Series] is all of one span, however it was saved.
type Row struct {
	Table string         `json:"table"`
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value"`
}

// A portable keyspace turns its saved rows into JSON and back.
type portable interface {
	// rowKey returns the key of the [Row] that a saved row belongs to.
	rowKey(savedKey string) string
	encode(tx *Tx, saved [][]byte) (jsontext.Value, error)
	decode(r Row) (rawRow, error)
	has(tx *Tx, rowKey string) bool
	valueType() reflect.Type
	slotInTx() int
}

// declared has every keyspace, by name. A name that was used twice has none.
var declared sync.Map

func declare(name string, p portable) {
	if _, twice := declared.LoadOrStore(name, p); twice {
		declared.Store(name, nil)
	}
}

func declaredAs(name string) (portable, error) {
	found, _ := declared.Load(name)
	p, ok := found.(portable)
	if !ok {
		return nil, fmt.Errorf("this keepword has no table %.40q", name)
	}
	return p, nil
}

// Tables returns the type of the values of each table's rows, by name.
func Tables() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for name, found := range declared.Range {
		if p, ok := found.(portable); ok {
			types[name.(string)] = p.valueType()
		}
	}
	return types
}

var rowOptions = json.JoinOptions(json.Deterministic(true), json.OmitZeroStructFields(true), json.RejectUnknownMembers(true))

func (p *keyspace[V]) rowKey(savedKey string) string { return savedKey }

func (p *keyspace[V]) has(tx *Tx, rowKey string) bool { return p.read(tx, rowKey) != nil }

func (p *keyspace[V]) valueType() reflect.Type { return reflect.TypeFor[V]() }

func (p *keyspace[V]) encode(tx *Tx, saved [][]byte) (jsontext.Value, error) {
	return json.Marshal(p.unpack(tx, saved[0]), rowOptions)
}

func (p *keyspace[V]) decode(r Row) (rawRow, error) {
	var v V
	err := json.Unmarshal(r.Value, &v, rowOptions)
	return rawRow{[]byte(p.prefix + r.Key), p.codec.Append([]byte{}, &v)}, err
}

// splitSaved returns the key of a series, and the greatest sequence in one of its saved rows.
func splitSaved(savedKey string) (key string, last uint64) {
	at := max(strings.LastIndex(savedKey, Key("", "")), 0)
	return savedKey[:at], ParseNum(savedKey[min(at+1, len(savedKey)):])
}

func (s Series[K, V]) rowKey(savedKey string) string {
	key, last := splitSaved(savedKey)
	return Key(key, Num(last&^spanMask))
}

func (s Series[K, V]) has(tx *Tx, rowKey string) (found bool) {
	key, first := splitSaved(rowKey)
	r := Range{Prefix: Key(key, "")}
	if first > 0 {
		r.After = Num(first - 1)
	}
	s.scan(tx, r, func(savedKey string, _ []byte) bool {
		found = s.rowKey(savedKey) == rowKey
		return false
	})
	return found
}

func (s Series[K, V]) encode(tx *Tx, saved [][]byte) (jsontext.Value, error) {
	var span []entry[V]
	for _, part := range saved {
		span = append(span, s.unpack(tx, part)...)
	}
	slices.SortFunc(span, bySeq)
	return json.Marshal(span, rowOptions)
}

func (s Series[K, V]) decode(r Row) (rawRow, error) {
	var span []entry[V]
	err := json.Unmarshal(r.Value, &span, rowOptions)
	key, last := splitSaved(r.Key)
	if len(span) > 0 {
		last = span[len(span)-1].Seq
	}
	return rawRow{[]byte(s.prefix + Key(key, Num(last))), s.codec.Append(nil, &span)}, err
}

// Rows yields the saved rows of the tables that include selects, in an order that
// follows from their keys. An error ends it.
func (tx *Tx) Rows(include func(table string) bool) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var (
			row   Row
			of    portable
			parts [][]byte
		)
		flush := func() (going bool) {
			var err error
			if row.Value, err = of.encode(tx, parts); err == nil {
				err = tx.err
			}
			parts = parts[:0]
			return yield(row, err) && err == nil
		}
		going := true
		err := tx.backend.Scan(Range{}, func(savedKey string, saved []byte) bool {
			table, key, _ := strings.Cut(savedKey, "/")
			if !include(table) {
				return true
			}
			p, err := declaredAs(table)
			if err != nil {
				yield(Row{}, err)
				going = false
				return false
			}
			if key = p.rowKey(key); len(parts) > 0 && (table != row.Table || key != row.Key) {
				going = flush()
			}
			row, of, parts = Row{Table: table, Key: key}, p, append(parts, slices.Clone(saved))
			return going
		})
		switch {
		case going && err != nil:
			yield(Row{}, err)
		case going && len(parts) > 0:
			flush()
		}
	}
}

// Has reports whether [Tx.Rows] would yield a row with that table and key.
func (tx *Tx) Has(table, key string) bool {
	p, err := declaredAs(table)
	return err == nil && p.has(tx, key)
}

// Load adds a row at the next save. Until then its table must not be used.
func (tx *Tx) Load(r Row) error {
	p, err := declaredAs(r.Table)
	if err != nil {
		return err
	}
	row, err := p.decode(r)
	if err != nil {
		return fmt.Errorf("a row of %s: %w", r.Table, err)
	}
	tx.overwrite(row.key, row.value)
	return nil
}
