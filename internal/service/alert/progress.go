package alert

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/keepword/keepword/internal/rules/trust"
)

const (
	// A webhook gets at most burst alerts in a window. More are folded into one
	// summary, and a quiet window follows.
	burst  = 10
	window = time.Minute

	// The pause after a failure doubles, from the first to the longest.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
	// untilRestart outlasts any process, and a restart ends every pause.
	untilRestart = 100 * 365 * 24 * time.Hour

	// margin is how far a level must be left behind before it alerts again.
	margin = 0.02
	// maxLow keeps a progress within one NATS message.
	maxLow = 1500

	progressFormat = 1
)

// A progress is all that is kept for one webhook. Its methods are the rules:
// they read no clock and send nothing.
type progress struct {
	Format  int               `json:"format"`
	Read    map[string]uint64 `json:"read"`              // The last sequence looked at, by stream id.
	Low     []string          `json:"low,omitempty"`     // The agents known to be below the level, sorted.
	Scored  bool              `json:"scored,omitzero"`   // Low is as of Read.
	Full    []string          `json:"full,omitempty"`    // The disks known to be above theirs.
	Stalled []string          `json:"stalled,omitempty"` // The stages known to make no progress.

	Outbox []queuedAlert `json:"outbox,omitempty"`
	Window time.Time     `json:"window,omitzero"` // When the current one began.
	Spent  int           `json:"spent,omitzero"`  // Alerts made in it.
	Folded bool          `json:"folded,omitzero"` // It began with a summary.

	Claimed   time.Time `json:"claimed,omitzero"` // Until then, a replica is sending the first alert in the outbox.
	Retry     time.Time `json:"retry,omitzero"`
	Failures  int       `json:"failures,omitzero"`
	Failing   string    `json:"failing,omitzero"`
	Delivered time.Time `json:"delivered,omitzero"`
}

// mayCollect reports whether new alerts may be made. Until then they wait in the
// streams, so a webhook that is down builds up no queue.
func (p *progress) mayCollect(now time.Time) bool {
	return len(p.Outbox) == 0 && (!p.Folded || now.Sub(p.Window) >= window)
}

// maySend reports whether the first alert in the outbox is due and unclaimed.
func (p *progress) maySend(now time.Time) bool {
	return len(p.Outbox) > 0 && !now.Before(p.Claimed) && !now.Before(p.Retry)
}

// queue puts a digest in the outbox, under ids that start with prefix.
func (p *progress) queue(d digest, prefix string, now time.Time) {
	if d.total == 0 {
		return
	}
	if now.Sub(p.Window) >= window {
		p.Window, p.Spent, p.Folded = now, 0, false
	}
	alerts := d.first
	p.Spent += d.total
	if p.Spent > burst {
		alerts, p.Window, p.Folded = []Alert{d.summary()}, now, true
	}
	for i, a := range alerts {
		p.Outbox = append(p.Outbox, queuedAlert{prefix + "-" + strconv.Itoa(i), now, a})
	}
}

// noteAttempt records the outcome of sending the first alert in the outbox. After
// a success, the next is not due for gap.
func (p *progress) noteAttempt(failure error, now time.Time, gap time.Duration) {
	p.Claimed = time.Time{}
	if failure == nil {
		p.Outbox, p.Delivered, p.Failures, p.Failing = p.Outbox[1:], now, 0, ""
		if gap > 0 { // Otherwise a replica whose clock is behind has no reason to wait.
			p.Retry = now.Add(gap)
		}
		return
	}
	pause := min(firstPause<<min(p.Failures, 16), longestPause)
	if answer, ok := errors.AsType[statusError](failure); ok {
		pause = max(pause, answer.retryAfter)
	} else if errors.Is(failure, errGone) {
		pause = untilRestart
	}
	p.Retry, p.Failing = now.Add(pause), failure.Error()
	p.Failures++
}

// noteScore adds an alert to d if a score has newly fallen below the level.
func (p *progress) noteScore(d *digest, s trust.Score, below levels) {
	switch i, known := slices.BinarySearch(p.Low, s.Agent); {
	case known && isClear(s.Score, below.score) && isClear(s.Recent, below.recent):
		p.Low = slices.Delete(p.Low, i, i+1)
	case !known && (s.Score < below.score || s.Recent < below.recent) && len(p.Low) < maxLow:
		p.Low = slices.Insert(p.Low, i, s.Agent)
		d.add(ofTrust(s, below))
	}
}

func isClear(score, level float64) bool { return level == 0 || score >= level+margin }

// noteDisk adds an alert to d if a disk has newly filled above the level.
func (p *progress) noteDisk(d *digest, disk Disk, level float64) {
	switch i := slices.Index(p.Full, disk.Name); {
	case i >= 0 && disk.usedFraction() <= level-margin:
		p.Full = slices.Delete(p.Full, i, i+1)
	case i < 0 && disk.usedFraction() > level:
		p.Full = append(p.Full, disk.Name)
		d.add(ofDisk(disk))
	}
}
