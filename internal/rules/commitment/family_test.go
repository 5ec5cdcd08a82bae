package commitment_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/testenv"
)

var upgraded = terms.Input{Time: epoch, Body: events.Upgrade{Rules: events.Rules2}}

func decoded(at time.Time, m events.Message) terms.Input {
	m.Channel = "shop"
	text, err := m.Encode()
	if err == nil {
		m, err = events.Decode(nil, text)
	}
	if err != nil {
		panic(err)
	}
	return terms.Input{Time: at, Message: &m}
}

// families draws the request "root" from boss to a, and whole seconds of talk about its children.
var families = rapid.Custom(func(t *rapid.T) []terms.Input {
	spans := rapid.SampledFrom([]time.Duration{0, 20 * time.Second, 50 * time.Second})
	root := events.Message{ID: "root", Word: events.WordCommand, Sender: "boss", CorrelationID: "root", Target: "a", Timeout: spans.Draw(t, "timeout")}
	if rapid.Bool().Draw(t, "has a deadline") {
		root.Deadline = epoch.Add(90 * time.Second)
	}
	inputs, now := []terms.Input{upgraded, decoded(epoch, root)}, epoch
	for i := range rapid.IntRange(5, 25).Draw(t, "messages") {
		now = now.Add(time.Duration(rapid.IntRange(0, 12).Draw(t, "pause")) * time.Second)
		agents := rapid.SampledFrom([]string{"boss", "b", "boss", "a"})
		m := events.Message{
			ID: fmt.Sprint(i), Sender: agents.Draw(t, "sender"), Target: agents.Draw(t, "target"), Parent: "root", Timeout: spans.Draw(t, "timeout"),
			Word:          rapid.SampledFrom([]events.Word{events.WordQuery, events.WordResponse, events.WordHandoff, events.WordStatus}).Draw(t, "word"),
			CorrelationID: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "id"),
		}
		if m.Word == events.WordQuery {
			m.Sender = "a"
		}
		inputs = append(inputs, decoded(now, m))
	}
	return append(inputs, terms.Input{Time: now.Add(time.Hour), Body: events.Tick{}})
})

// A spell is the life of one of the root's children's commitments.
type spell struct {
	from, to    time.Time // The end is zero if it never came.
	holds, owed bool
}

func spellsOf(facts []events.Fact, root events.Commitment) map[uint64]*spell {
	spells := map[uint64]*spell{}
	for _, f := range facts {
		switch t, _ := f.Body.(events.Transition); {
		case t.Parent == 0 || t.State == events.StateAcknowledged:
		case t.State == events.StateOpen:
			spells[t.ID] = &spell{from: f.Time, owed: t.Obligor == "boss"}
			if t.Previous != 0 {
				spells[t.ID].holds = spells[t.Previous].holds
			} else {
				spells[t.ID].holds = t.Obligor != "a" && (root.Timeout == 0 || t.Timeout > 0 || t.Obligor == "boss")
			}
		case t.State == events.StateExpired:
			spells[t.ID].to = t.Due
		default:
			spells[t.ID].to = f.Time
		}
	}
	return spells
}

// The tracker keeps counts. This works out the same from the children's lives, second by second.
func TestAParentsExpiryFollowsFromItsChildren(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		tx, facts := run(families.Draw(t, "family"))
		root := all(tx)[0]
		spells := spellsOf(facts, root)

		due, restarted, owed := time.Time{}, epoch, time.Duration(0)
		for now := epoch; due.IsZero() && now.Before(epoch.Add(10*time.Minute)); now = now.Add(time.Second) {
			var waiting, owing bool
			for _, s := range spells {
				live := !s.from.After(now) && (s.to.IsZero() || s.to.After(now))
				waiting, owing = waiting || live && s.holds, owing || live && s.owed
				if s.holds && s.to.Equal(now) {
					restarted = now
				}
			}
			if now.Equal(root.Deadline) || !waiting && root.Timeout > 0 && now.Sub(restarted) == time.Duration(root.Timeout) {
				due = now
			} else if owing {
				owed += time.Second
			}
		}
		if (root.State == events.StateExpired) == due.IsZero() || !root.Due.Equal(due) {
			t.Fatalf("it is %s and due at %v, want due at %v", root.State, root.Due, due)
		}
		want := "a"
		if due.Equal(root.Deadline) && owed > 45*time.Second {
			want = "boss"
		}
		for _, f := range facts {
			if got, _ := f.Body.(events.Finding); got.Kind == events.FindingExpired && got.Commitment == root.ID && got.Agent != want {
				t.Fatalf("the expiry names %s after boss owed for %v, want %s", got.Agent, owed, want)
			}
		}
	})
}

func kindsIn(facts []events.Fact) (found []string) {
	for _, f := range facts {
		if finding, ok := f.Body.(events.Finding); ok {
			found = append(found, fmt.Sprint(finding.Kind, " ", finding.Agent, " at ", f.Time.Sub(epoch)))
		}
	}
	return found
}

func TestNoProgressFollowsFromTheLastNews(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		inputs := []terms.Input{upgraded, decoded(epoch, events.Message{ID: "c", Word: events.WordCommand, Sender: "boss", CorrelationID: "j", Target: "a", Timeout: 10 * time.Second})}
		var want []string
		now, news, last := epoch, time.Time{}, ""
		for i := range 40 {
			now = now.Add(10 * time.Second)
			content := last
			switch rapid.IntRange(0, 15).Draw(t, "says") {
			case 5, 6, 7:
				content = ""
			case 8, 9:
				content = fmt.Sprint("step ", i)
			}
			inputs = append(inputs, decoded(now, events.Message{ID: fmt.Sprint(i), Word: events.WordStatus, Sender: "a", CorrelationID: "j", Content: content}))
			if i == 0 || content != "" && content != last {
				news, last = now, content
			} else if want == nil && now.Sub(news) > 100*time.Second {
				want = []string{fmt.Sprint("no_progress a at ", now.Sub(epoch))}
			}
		}
		if _, facts := run(inputs); !slices.Equal(kindsIn(facts), want) {
			t.Fatalf("got %q, want %q", kindsIn(facts), want)
		}
	})
}

func TestTheThirdTakeoverIsACrashLoop(t *testing.T) {
	inputs := []terms.Input{upgraded, decoded(epoch, events.Message{ID: "c", Word: events.WordCommand, Sender: "boss", CorrelationID: "j", Target: "role:r"})}
	// A worker that is late to renew its own claim has not been taken over from.
	for i, worker := range []string{"w1", "w1", "w2", "w2", "w3", "w4", "w5"} {
		tx, _ := run(inputs)
		now := epoch.Add(time.Duration(i) * time.Minute)
		bid := commitment.Bid(tx, "a", events.ClaimRequest{Commitment: 3, Worker: worker, Lease: events.Duration(time.Second)}, now)
		inputs = append(inputs, decoded(now, *bid))
	}
	_, facts := run(inputs)
	if got, want := kindsIn(facts), []string{"crash_loop a at 5m0s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALateReplyNeitherClaimsNorDeclinesTheNewRequest(t *testing.T) {
	inputs := []terms.Input{upgraded}
	for _, m := range []events.Message{
		{ID: "first", Word: events.WordCommand, Sender: "boss", Target: "role:r"}, {ID: "1", Word: events.WordCancel, Sender: "boss"},
		{ID: "second", Word: events.WordCommand, Sender: "boss", Target: "role:r"},
		{ID: "2", Word: events.WordStatus, Sender: "a", InReplyTo: "first"}, {ID: "3", Word: events.WordDecline, Sender: "a", InReplyTo: "first", Content: "no"},
	} {
		m.CorrelationID = "j"
		inputs = append(inputs, decoded(epoch, m))
	}
	_, facts := run(inputs)
	tx := state.New(nil)
	for _, f := range facts {
		commitment.Deliver(tx, f)
		commitment.Apply(tx, 0, f)
	}
	offers := offers(tx, "a", epoch)
	if got := kindsIn(facts); len(offers) != 1 || !slices.Equal(got, []string{"late_reply a at 0s", "late_reply a at 0s"}) {
		t.Errorf("got the findings %q and the offers %+v", got, offers)
	}
}

func TestLiveSubtasksAreThoseThatTheTrackerGives(t *testing.T) {
	compared := 0
	testenv.Property(t, func(t *rapid.T) {
		inputs := []terms.Input{{Time: epoch, Body: events.Upgrade{Rules: events.Rules2}}}
		for i := range 80 {
			inputs = append(inputs, decoded(epoch.Add(time.Duration(i)*time.Second), events.Message{
				ID: fmt.Sprint(i), Sender: "a", Target: "a", Content: "text",
				Word:          rapid.SampledFrom([]events.Word{"COMMAND", "COMMAND", "COMMAND", "QUERY", "HANDOFF", "DONE", "FAILURE", "CANCEL"}).Draw(t, "word"),
				CorrelationID: rapid.SampledFrom([]string{"j", "k", "l", "m"}).Draw(t, "id"), Parent: rapid.SampledFrom([]string{"l", "m"}).Draw(t, "parent"),
				Timeout: rapid.SampledFrom([]time.Duration{0, 5 * time.Second}).Draw(t, "timeout"),
			}))
		}
		tx, facts := run(inputs)
		live := commitment.LiveSubtasks{}
		for _, f := range facts {
			tr, ok := f.Body.(events.Transition)
			if tr.HasSubtasks {
				compared++
				if want := commitment.Subtasks(tx, commitment.SubtasksQuery{Request: tr.Request, Closed: tr.Closed}).Rows; !slices.Equal(live[tr.Request], want) {
					t.Fatalf("got %+v, want %+v", live[tr.Request], want)
				}
			}
			if ok {
				live.Follow(&tr)
			}
		}
		for request := range live {
			if !commitment.Latest(tx, request).State.Live() {
				t.Fatalf("it keeps those of %d, which has ended", request)
			}
		}
	})
	if compared == 0 {
		t.Error("no DONE had subtasks")
	}
}
