package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/audit/snapshot"
)

// checkSnapshot holds the bundle's later snapshot to the state that the records give.
func (r *run) checkSnapshot(ctx context.Context, at Reached) error {
	if _, err := r.check.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := at.State.Sweep(ctx, at.Cull, nil); err != nil {
		return err
	}
	differs, err := firstDifference(snapshot.Read(r.check.file, r.check.SHA256), at.State.Lines(at.Cull))
	claimed := r.check.Cut
	if claimed.Time.Equal(at.Time) {
		claimed.Time = at.Time
	}
	if differs == "" && !reflect.DeepEqual(claimed, at.Cut) {
		differs = "where each stream stood"
	}
	if differs != "" {
		r.fault(Fault{Kind: Forged, Detail: fmt.Sprintf("the snapshot after record %d of MESSAGES is not what the record gives: it differs in %s", at.Through, differs)})
	} else if err == nil {
		r.Snapshots++
	}
	return err
}

// firstDifference names the first line in which two snapshots differ, if they do.
func firstDifference(claimed, found snapshot.Lines) (string, error) {
	next, stop := iter.Pull2(claimed)
	defer stop()
	for want, err := range found {
		got, unread, _ := next()
		if err = cmp.Or(err, unread); err != nil {
			return "", err
		}
		if !alike(got, want) {
			return nameOf(want), nil
		}
	}
	extra, err, more := next()
	if more && err == nil {
		return nameOf(extra), nil
	}
	return "", err
}

func nameOf(l snapshot.Line) string {
	if l.Row == nil {
		return "what is forgotten or live"
	}
	return fmt.Sprintf("the row %.100q of %.40s, in the %.40s's state", l.Row.Key, l.Row.Table, l.Row.Service)
}

func alike(a, b snapshot.Line) bool {
	if a.Row == nil || b.Row == nil {
		var left, right snapshot.Digest
		left.Add(a)
		right.Add(b)
		return left.String() == right.String()
	}
	return a.Row.Service == b.Row.Service && a.Row.Table == b.Row.Table && a.Row.Key == b.Row.Key &&
		(bytes.Equal(a.Row.Value, b.Row.Value) || nearlyEqual(a.Row.Value, b.Row.Value))
}

// nearlyEqual allows fractions to differ in their last digits, as they do between processors.
func nearlyEqual(a, b jsontext.Value) bool {
	left, right := jsontext.NewDecoder(bytes.NewReader(a)), jsontext.NewDecoder(bytes.NewReader(b))
	for {
		x, err1 := left.ReadToken()
		y, err2 := right.ReadToken()
		if err1 != nil || err2 != nil {
			return errors.Is(err1, io.EOF) && errors.Is(err2, io.EOF)
		}
		if x.Kind() != y.Kind() || x.String() != y.String() && (x.Kind() != '0' || !isNear(x, y)) {
			return false
		}
	}
}

func isNear(x, y jsontext.Token) bool {
	a, err1 := x.Float()
	b, err2 := y.Float()
	return err1 == nil && err2 == nil && math.Abs(a-b) <= 1e-9*min(max(math.Abs(a), 1), 1e8)
}
