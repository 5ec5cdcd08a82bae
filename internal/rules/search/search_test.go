package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

func TestWords(t *testing.T) {
	if got, want := Words("Ｒefund #42, for_CAFÉ 退款ok"), strings.Fields("refund 42 for café 退 款 ok"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheIndexFindsWhatAScanDoes(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	word := func() string { return fmt.Sprint("w", random.IntN(30)) }
	tx := state.New(nil)
	var b Builder
	var all []events.Received
	for i := range 1000 {
		m := events.Received{Seq: uint64(3*i + 1), Stored: start.Add(time.Duration(i) * time.Second), Message: events.Message{
			Word: []events.Word{events.WordCommand, events.WordDone, events.WordStatus}[i%3], Channel: fmt.Sprint("desk-", random.IntN(12)),
			CorrelationID: fmt.Sprint("Job-", random.IntN(500)), Content: word() + " " + word() + ", " + word(),
		}}
		all = append(all, m)
		if b.Add(m); random.IntN(100) == 0 {
			b.Save(tx)
		}
	}
	b.Save(tx)
	found := 0
	for i := range 200 {
		q := Query{Text: []string{word(), word() + " " + word(), fmt.Sprint(" job-", random.IntN(60))}[i%3], Channels: []string{"*", "desk-1*"}[i%2:], Limit: 20}
		if i%5 == 0 {
			q.Since, q.Until, q.Before = start.Add(time.Minute), start.Add(10*time.Minute), random.Uint64N(3000)
		}
		var want []uint64
		for _, m := range slices.Backward(all) {
			selected := events.Grant{Channels: q.Channels}.Allows(m.Channel) && listing.Filter{Since: q.Since, Until: q.Until}.During(m.Stored)
			if selected && (q.Before == 0 || m.Seq < q.Before) && q.Matches(m.Message) && len(want) < q.Limit {
				want = append(want, m.Seq)
			}
		}
		if got := Candidates(tx, q); !slices.Equal(got, want) {
			t.Fatalf("%+v: got %d, want %d", q, got, want)
		}
		found += len(want)
	}
	if found < 1000 {
		t.Errorf("only %d were found", found)
	}
}
