package alert

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/settings"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// However findings arrive and the webhook fares, each is told once, alone or in
// a summary, and no minute has more than two windows' worth of alerts.
func TestEveryFindingIsToldOnceAndNoStormGetsThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p progress
		var made []time.Time
		now, found, waiting, told := epoch, 0, 0, 0
		step := func(failure error) {
			if p.mayCollect(now) {
				var d digest
				for ; waiting > 0; waiting-- {
					d.add(ofFinding(events.Finding{Kind: events.FindingExpired}))
				}
				p.queue(d, "id", now)
			}
			for p.maySend(now) {
				n := p.Outbox[0]
				p.noteAttempt(failure, now, 0)
				if failure == nil {
					told, made = told+max(n.Alert.Counts["expired"], 1), append(made, n.Time)
				}
			}
		}
		for range 100 {
			n := rapid.SampledFrom([]int{0, 1, 1, 2, 10, 11, 40}).Draw(t, "findings")
			found, waiting, now = found+n, waiting+n, now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, 20 * time.Second}).Draw(t, "pause"))
			step(rapid.SampledFrom([]error{nil, nil, errors.New("down")}).Draw(t, "answer"))
		}
		for range 2 {
			now = now.Add(longestPause)
			step(nil)
		}
		if told != found {
			t.Fatalf("told of %d findings out of %d", told, found)
		}
		for i := 2*burst + 1; i < len(made); i++ {
			if made[i].Sub(made[i-2*burst-1]) < window {
				t.Fatalf("too many alerts were made by %s", made[i])
			}
		}
	})
}

func TestThePauseDoublesUpToALimit(t *testing.T) {
	p := progress{Outbox: make([]queuedAlert, 1)}
	for try, want := 0, firstPause; try < 100; try, want = try+1, min(2*want, longestPause) {
		p.noteAttempt(errors.New("down"), epoch, 0)
		if p.maySend(epoch.Add(want-1)) || !p.maySend(epoch.Add(want)) {
			t.Fatalf("after %d failures the pause is %s, want %s", try+1, p.Retry.Sub(epoch), want)
		}
	}
}

func TestALevelAlertsAgainOnlyOnceItWasLeftBehind(t *testing.T) {
	var p progress
	for i, step := range []struct {
		beyond int // Hundredths past the level.
		alerts bool
	}{{-10, false}, {0, false}, {1, true}, {20, false}, {-1, false}, {1, false}, {-3, false}, {1, true}} {
		var d digest
		p.noteScore(&d, trust.Score{Agent: "welder", Score: float64(50-step.beyond) / 100}, levels{score: 0.5})
		p.noteDisk(&d, Disk{UsedBytes: uint64(50 + step.beyond), FreeBytes: uint64(50 - step.beyond)}, 0.5)
		if (d.counts["trust"] == 1) != step.alerts || (d.counts["disk"] == 1) != step.alerts {
			t.Errorf("step %d gives %v", i, d.counts)
		}
	}
}

func TestAFailureNeverQuotesTheAddress(t *testing.T) {
	moved := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer moved.Close()
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	for address, want := range map[string]string{moved.URL: "answered 307", broken.URL: "could not be reached"} {
		err := webhook{address: address + "/hidden"}.send(t.Context(), queuedAlert{}, epoch)
		if err == nil || err.Error() != want || strings.Contains(err.Error(), "hidden") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAStoppedStageIsAlertedOnce(t *testing.T) {
	var p progress
	heard, start := map[string]time.Time{}, time.Unix(1e9, 0)
	for _, step := range []struct {
		after           time.Duration
		tracker, absent string // Why the one is held up, and the stage with no replica.
		want            []Stall
	}{
		{0, "", "attestor", nil}, // It may be starting.
		{time.Second, "", "", nil},
		{2 * time.Second, "no room", "", []Stall{{"tracker", "no room"}}},
		{3 * time.Second, "no room at all", "attestor", nil},
		{time.Minute, "no room", "attestor", []Stall{{"attestor", "no replica runs it"}}},
		{2 * time.Minute, "", "", nil},
		{3 * time.Minute, "no room", "", []Stall{{"tracker", "no room"}}},
	} {
		beats := []bus.Heartbeat{{Role: "tracker"}, {Role: "tracker", HeldUp: step.tracker}, {Role: "attestor"}, {Role: "relay"}, {Role: "ledger"}}
		beats = slices.DeleteFunc(beats, func(b bus.Heartbeat) bool { return b.Role == step.absent })
		var d digest
		if stalls, sure := stallsOf(beats, heard, start.Add(step.after)); sure {
			p.noteStalls(&d, stalls)
		}
		var got []Stall
		for _, a := range d.first {
			got = append(got, *a.Stage)
		}
		if !slices.Equal(got, step.want) {
			t.Errorf("after %s the alerts are of %v, want %v", step.after, got, step.want)
		}
	}
}

func TestAWebhookSetsThePace(t *testing.T) {
	for _, c := range []struct {
		slack      bool
		status     int
		retryAfter string
		pause      time.Duration
	}{
		{true, 200, "", time.Second},
		{false, 429, "900", 15 * time.Minute},
		{false, 503, "30", 30 * time.Second},
		{false, 429, "0", firstPause},
		{false, 410, "", untilRestart},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
		}))
		hook, p := webhook{address: server.URL}, progress{Outbox: make([]queuedAlert, 2)}
		if c.slack {
			hook.Format = settings.Slack
		}
		p.noteAttempt(hook.send(t.Context(), p.Outbox[0], epoch), epoch, hook.gap())
		server.Close()
		if p.maySend(epoch.Add(c.pause-1)) || !p.maySend(epoch.Add(c.pause)) || (len(p.Outbox) == 1) != (c.status == 200) {
			t.Errorf("%+v: %d alerts wait for %s", c, len(p.Outbox), p.Retry.Sub(epoch))
		}
	}
}
