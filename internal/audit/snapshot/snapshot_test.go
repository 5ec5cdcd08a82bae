package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// fill gives every field a value that is not zero.
func fill(v reflect.Value) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(1, 2).UTC()))
		return
	case events.Duration:
		v.SetInt(int64(time.Second))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Array:
		fill(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("a")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// The file has one row of each table with every field set, as format 1 writes it. A table
// or a field that is added, renamed or dropped is a change of format.
func TestEveryFieldOfEveryTableIsKeptUnderItsName(t *testing.T) {
	tables := state.Tables()
	var got strings.Builder
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		// These are the verifier's, the notary's and a store's own.
		if store.IsOwn(table) || strings.HasPrefix(table, "verdict") ||
			slices.Contains([]string{"entry", "stain", "shown", "tile", "size", "beginning", "swept"}, table) {
			continue
		}
		want, back := reflect.New(tables[table]), reflect.New(tables[table])
		fill(want.Elem())
		text, err := json.Marshal(want.Interface(), json.Deterministic(true))
		if err = errors.Join(err, json.Unmarshal(text, back.Interface())); err != nil || !reflect.DeepEqual(want.Interface(), back.Interface()) {
			t.Errorf("%s loses something in %s: %v", table, text, err)
		}
		fmt.Fprintf(&got, "%s %s\n", table, text)
	}
	if want, _ := os.ReadFile("testdata/format-1.txt"); got.String() != string(want) {
		t.Errorf("the tables are no longer those of format 1, but:\n%s", got.String())
	}
}

func TestAFileIsHeldToItsDigest(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file)
	row := Line{Row: &Row{views.Ingest, state.Row{Table: "live", Key: state.Num(7), Value: []byte("{}")}}}
	if err := errors.Join(w.Write(Line{Preface: &Preface{Needs: []uint64{7}}}), w.Write(row), w.Close()); err != nil {
		t.Fatal(err)
	}
	err := Temporary(t.TempDir(), Read(bytes.NewReader(file.Bytes()), w.String()), func(s State) error {
		if !s[views.Ingest].Has("live", state.Num(7)) || s[views.Attestor].Has("live", state.Num(7)) {
			t.Error("the row is not in its service's state alone")
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
	if err := Temporary(t.TempDir(), Read(&file, "another"), func(State) error { return nil }); !errors.Is(err, ErrNotSigned) {
		t.Errorf("under another digest: %v", err)
	}
}
