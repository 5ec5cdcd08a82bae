package cathedral_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
)

var note = cathedral.Draft{Content: "a note"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMemoryLifeCycle(t *testing.T) {
	for version, want := range map[cathedraltest.Version]string{cathedraltest.Oldest: "a  c", cathedraltest.Newest: "a < b > c"} {
		c, ctx := cathedraltest.New(t, version).NewAccount().Client(), t.Context()
		id := must(c.Create(ctx, note))
		if err := c.Update(ctx, id, " a < b > c\x00\n"); err != nil {
			t.Fatal(err)
		}
		if m := must(c.Get(ctx, id)); m.Content != want || !m.ExpiresAt.IsZero() {
			t.Errorf("%s: read back %+v, want content %q", version, m, want)
		}
		if err := errors.Join(c.Delete(ctx, id), c.Delete(ctx, id)); err != nil {
			t.Errorf("%s: deleting twice: %v", version, err)
		}
		if _, err := c.Get(ctx, id); !errors.Is(err, cathedral.ErrNotFound) {
			t.Errorf("%s: after deleting: %v", version, err)
		}
		if quota := must(c.Quota(ctx)); quota != 1000 {
			t.Errorf("%s: quota %d", version, quota)
		}
	}
}

func TestListing(t *testing.T) {
	server := cathedraltest.New(t, cathedraltest.Newest)
	account := server.NewAccount()
	for i := range 150 {
		account.Put(strconv.Itoa(i))
	}
	all := must(account.Client().List(t.Context()))
	if len(all) != 150 || all[149].Content != "149" {
		t.Fatalf("listed %d memories", len(all))
	}
	before := server.Requests()
	recent, total, err := account.Client().ListSince(t.Context(), all[147].CreatedAt)
	if err != nil || len(recent) != 3 || total != 150 || server.Requests() != before+1 {
		t.Errorf("listed %d of %d in %d requests: %v", len(recent), total, server.Requests()-before, err)
	}
}

func TestFailures(t *testing.T) {
	type world struct {
		*cathedraltest.Server
		*cathedraltest.Account
	}
	for name, tc := range map[string]struct {
		arrange          func(world)
		want             error
		requests, stored int
	}{
		"lost":    {func(w world) { w.FailWrite(1, cathedraltest.Lost) }, nil, 2, 1},
		"landed":  {func(w world) { w.FailWrite(1, cathedraltest.Landed) }, nil, 2, 2},
		"down":    {func(w world) { w.SetDown(true) }, cathedral.ErrUnavailable, 3, 0},
		"full":    {func(w world) { w.SetQuota(0) }, cathedral.ErrQuota, 1, 0},
		"revoked": {func(w world) { w.SetRevoked(true) }, cathedral.ErrUnauthorized, 1, 0},
	} {
		server := cathedraltest.New(t, cathedraltest.Newest)
		w := world{server, server.NewAccount()}
		tc.arrange(w)
		_, err := w.Client().Create(t.Context(), note)
		if !errors.Is(err, tc.want) || w.Requests() != tc.requests || len(w.Memories()) != tc.stored {
			t.Errorf("%s: %v after %d requests, with %d stored", name, err, w.Requests(), len(w.Memories()))
		}
	}
}

func TestRateLimitIsRetried(t *testing.T) {
	server := cathedraltest.New(t, cathedraltest.Newest)
	c, calls := server.NewAccount().Client(), 0
	// The minute ends once the eleventh snapshot has been refused twice.
	server.LimitRates(func() time.Time {
		calls++
		return time.Unix(int64(calls/13)*60, 0)
	})
	for range 11 {
		must(c.TakeSnapshot(t.Context(), "x"))
	}
	if server.Requests() != 13 {
		t.Errorf("%d requests, want 13", server.Requests())
	}
}

func TestAccountsShareOnePace(t *testing.T) {
	server := cathedraltest.New(t, cathedraltest.Newest)
	first := must(cathedral.New(server.URL, server.NewAccount().Key))
	second := must(first.ForAccount(server.NewAccount().Key))
	for range 3 {
		must(first.TakeSnapshot(t.Context(), "x"))
	}
	// The pacer refuses at once a wait that would pass the deadline.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := second.TakeSnapshot(ctx, "x"); err == nil || server.Requests() != 3 {
		t.Errorf("a call beyond the burst was not held back: %v", err)
	}
}

func TestSlowServerYieldsToTheContext(t *testing.T) {
	server := cathedraltest.New(t, cathedraltest.Newest)
	server.SetDelay(time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := server.NewAccount().Client().Create(ctx, note); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestNothingSecretIsPrinted(t *testing.T) {
	for _, version := range cathedraltest.Versions() {
		account := cathedraltest.New(t, version).NewAccount()
		c := account.Client()
		_, tooLong := c.Create(t.Context(), cathedral.Draft{Content: strings.Repeat("holdout ", 600)})
		_, badCategory := c.Create(t.Context(), cathedral.Draft{Content: "holdout", Category: "completeness"})
		_, badKey := c.ForAccount(account.Key + "\n")
		if tooLong == nil || badCategory == nil || badKey == nil {
			t.Fatalf("%s: accepted: %v, %v, %v", version, tooLong, badCategory, badKey)
		}
		text := fmt.Sprintf("%v %v %v %+v", tooLong, badCategory, badKey, c)
		if strings.Contains(text, "holdout") || strings.Contains(text, account.Key) {
			t.Errorf("%s: %s", version, text)
		}
	}
}

func TestSnapshotsAndDrift(t *testing.T) {
	ctx := t.Context()
	old := cathedraltest.New(t, cathedraltest.Oldest).NewAccount().Client()
	if _, err := old.TakeSnapshot(ctx, "x"); !errors.Is(err, cathedral.ErrNoSnapshots) {
		t.Errorf("oldest server: %v", err)
	}
	account := cathedraltest.New(t, cathedraltest.Newest).NewAccount()
	c := account.Client()
	account.Put("who I am")
	must(c.Create(ctx, note))
	taken := must(c.TakeSnapshot(ctx, strings.Repeat("x", 70)))
	if list := must(c.Snapshots(ctx)); len(list) != 1 || list[0].ID != taken.ID || len(list[0].Label) != 64 {
		t.Errorf("snapshots: %+v", list)
	}
	if copied := must(c.SnapshotMemories(ctx, taken.ID)); len(copied) != 1 || copied[0].Content != "who I am" {
		t.Errorf("copied: %+v", copied)
	}
	account.Put("who I became")
	if drift := must(c.Drift(ctx)); !drift.Flagged || drift.Changes.Added != 1 {
		t.Errorf("drift: %+v", drift)
	}
}

func TestNewNeedsAURL(t *testing.T) {
	for _, url := range []string{"", "localhost:8000", "http://"} {
		if _, err := cathedral.New(url, "key"); err == nil {
			t.Errorf("%q was accepted", url)
		}
	}
}
