package dedupe_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/state"
)

const (
	done    = `{"specversion":"1.0","id":"m1","source":"ann","subject":"shop","type":"done","correlationid":"j","data":{"a":1,"b":"x"}}`
	qhorus  = `{"specversion":"1.0","id":"m1","source":"bus","type":"io.casehub.qhorus.message.event","data":{"senderId":"ann","channelName":"shop"}}`
	refusal = `{"specversion":"1.0","id":"m1","source":"ann","subject":"shop","type":"refusal",` +
		`"data":{"refusal":{"situation":"s","options":["a","b"],"refused":"a","reason":"r"}}}`
)

var epoch = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// edit returns an event with pairs of old and new text replaced.
func edit(event string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(event) }

func decode(t *testing.T, event string) *events.Message {
	t.Helper()
	m, err := events.Decode(nil, []byte(event))
	if err != nil {
		t.Fatal(err)
	}
	return &m
}

func after(t *testing.T, first string) *state.Tx {
	t.Helper()
	tx := state.New(nil)
	accepted, repeat := dedupe.Admit(tx, decode(t, first), nil, events.Cause{}, epoch, dedupe.Always)
	if repeat != nil {
		t.Fatalf("the first message is a repeat: %v", repeat)
	}
	dedupe.Apply(tx, accepted, 1)
	return tx
}

func TestWhatCountsAsARepeat(t *testing.T) {
	var fresh []string
	duplicate, reused := []string{"io.keepword.duplicate"}, []string{"io.keepword.duplicate", "io.keepword.finding"}
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		name, first, second string
		want                []string
	}{
		{"the same bytes", done, done, duplicate},
		{"the same JSON value", done, edit(done, `{"a":1,"b":"x"}`, `{"b": "\u0078", "a": 1.0}`), duplicate},
		{"another time and relay", done, edit(done, `"type"`, `"time":"2030-01-01T00:00:00Z","via":"hub","type"`), duplicate},
		{"other data", done, edit(done, `"x"`, `"y"`), reused},
		{"another word", done, edit(done, "done", "failure"), reused},
		{"another correlation id", done, edit(done, `"j"`, `"k"`), reused},
		{"another id", done, edit(done, "m1", "m2"), fresh},
		{"another sender", done, edit(done, "ann", "bob"), fresh},
		{"another channel", done, edit(done, "shop", "yard"), fresh},
		{"names that join to the same text", done, edit(done, "shop", "shopa", "ann", "nn"), fresh},
		{"long ids that differ at the end", edit(done, "m1", long+"1"), edit(done, "m1", long+"2"), fresh},
		{"a REFUSAL in another channel", refusal, edit(refusal, "shop", "yard"), duplicate},
		{"a REFUSAL after a message", done, refusal, fresh},
		{"Qhorus's source with another sender", qhorus, edit(qhorus, `"ann"`, `"bob"`), reused},
		{"an agent whom Qhorus's source names", qhorus, edit(done, "ann", "bus"), fresh},
	} {
		t.Run(c.name, func(t *testing.T) {
			tx, second := after(t, c.first), decode(t, c.second)
			_, repeat := dedupe.Admit(tx, second, nil, events.Cause{}, epoch.AddDate(10, 0, 0), dedupe.Always)
			var got []string
			for _, body := range repeat {
				got = append(got, events.Fact{Body: body}.Type())
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			ahead := state.New(nil)
			dedupe.Sight(ahead, decode(t, c.first))
			sighting := dedupe.Sight(ahead, second)
			_, sighted := dedupe.Admit(nil, second, &sighting, events.Cause{}, epoch.AddDate(10, 0, 0), dedupe.Always)
			if sighting.IsRepeat() != (c.want != nil) || !slices.Equal(sighted, repeat) {
				t.Errorf("a reader that is ahead finds %v, and the stage %v", sighted, repeat)
			}
		})
	}
}

func TestOnlyApplyRemembers(t *testing.T) {
	tx, m := state.New(nil), decode(t, done)
	dedupe.Admit(tx, m, nil, events.Cause{}, epoch, dedupe.Always)
	if _, repeat := dedupe.Admit(tx, m, nil, events.Cause{}, epoch, dedupe.Always); repeat != nil {
		t.Error("a decision that was never recorded makes the retry a repeat")
	}
}

func TestAReusedIDIsFoundOnceForEachRecordOfEitherStream(t *testing.T) {
	tx, ids := after(t, done), map[string]bool{}
	for _, at := range []events.Cause{{Stream: events.StreamMessages, Seq: 2}, {Stream: events.StreamMessages, Seq: 3}, {Stream: events.StreamRefusals, Seq: 2}} {
		_, repeat := dedupe.Admit(tx, decode(t, edit(done, `"x"`, `"a secret"`)), nil, at, epoch, dedupe.Always)
		f := repeat[1].(events.Finding)
		if f.Kind != events.FindingIDReused || f.Agent != "ann" || f.Channel != "shop" || !f.Time.Equal(epoch) || ids[f.ID] {
			t.Errorf("at %v: %+v", at, f)
		}
		if !strings.Contains(f.Text, "do not restart from 1") || strings.Contains(f.Text, "a secret") {
			t.Errorf("the text must name the remedy and not quote the message: %s", f.Text)
		}
		ids[f.ID] = true
	}
}
