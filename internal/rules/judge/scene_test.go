package judge_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

var epoch = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// A scene is a channel in which the real tracker feeds the judge. It is also the judge's Record.
type scene struct {
	t                 testingT
	tracker, attestor *state.Tx
	policy            attest.Policy
	now               time.Time
	seq               uint64
	attributes        string // More of them for each message, each after a comma.

	messages    map[uint64]events.Message
	messageErr  error  // What reading a message fails with.
	artefactErr error  // Likewise.
	planStored  uint64 // The sequence after which the one artefact is there.

	facts []events.Fact // The judge's, since the last want.
	err   error         // The judge's last.
}

// A testingT is a test's, or a property's.
type testingT interface {
	Helper()
	Context() context.Context
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

func newScene(t testingT) *scene {
	return &scene{t: t, tracker: state.New(nil), attestor: state.New(nil), now: epoch, messages: map[uint64]events.Message{}}
}

// say sends lines of the form "SENDER WORD CORRELATION-ID [DATA]", and returns the first one's
// sequence. Each has its own sequence less one as its id.
func (s *scene) say(lines ...string) uint64 {
	s.t.Helper()
	first := s.seq + 1
	for _, line := range lines {
		part := append(strings.SplitN(line, " ", 4), "null")
		m, err := events.Decode(nil, fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":%q,"type":%q,"correlationid":%q,"data":%s%s}`,
			s.seq, part[0], part[1], part[2], part[3], s.attributes))
		if err != nil {
			s.t.Fatalf("%s: %v", line, err)
		}
		s.messages[s.seq+1] = m
		s.take(terms.Input{Message: &m})
	}
	return first
}

func (s *scene) control(body events.Body) { s.take(terms.Input{Body: body}) }

func (s *scene) take(in terms.Input) {
	s.seq++
	in.Seq, in.Time = s.seq, s.now
	for fired := commitment.Fire(s.tracker, in); fired != nil; fired = commitment.Fire(s.tracker, in) {
		s.pass(fired)
	}
	s.pass(commitment.Decide(s.tracker, in))
}

func (s *scene) pass(tracked []events.Fact) {
	for _, f := range tracked {
		commitment.Apply(s.tracker, 0, f)
		judged, err := judge.Judge{Policy: s.policy, Record: s}.Decide(s.t.Context(), s.attestor, 0, f)
		if err != nil {
			s.err = err
		}
		for _, out := range judged {
			judge.Apply(s.attestor, 0, out)
		}
		s.facts = append(s.facts, judged...)
	}
}

// want checks the attestations, revocations and findings since it was last called.
func (s *scene) want(want ...string) {
	s.t.Helper()
	var got []string
	for _, f := range s.facts {
		switch b := f.Body.(type) {
		case events.Attestation:
			got = append(got, fmt.Sprintf("%s %s %v %s", b.Agent, b.Verdict, b.Confidence, b.Basis))
		case events.Revocation:
			got = append(got, fmt.Sprint("revoke ", b.Attestation))
		case events.Finding:
			got = append(got, fmt.Sprintf("%s %s", b.Agent, b.Kind))
		}
	}
	if s.err != nil || !slices.Equal(got, want) {
		s.t.Errorf("got %q and the error %v, want %q", got, s.err, want)
	}
	s.facts = nil
}

func (s *scene) Message(_ context.Context, seq uint64) (events.Message, error) {
	return s.messages[seq], s.messageErr
}

// Artefact has one name.
func (s *scene) Artefact(_ context.Context, name string, before uint64) (string, error) {
	if name != "plan.txt" || before <= s.planStored {
		return "", s.artefactErr
	}
	return strings.Repeat("a", 64), s.artefactErr
}

func (s *scene) HadMessage(_ context.Context, channel string, before uint64) (bool, error) {
	return commitment.Spoke(s.tracker, commitment.Past{Filter: listing.Filter{Channel: channel}, Before: before}), nil
}

func (s *scene) History(_ context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	return commitment.History(s.tracker, p), nil
}

func (s *scene) Subtasks(_ context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	return commitment.Subtasks(s.tracker, q), nil
}

func (s *scene) LastCall(_ context.Context, q commitment.CallQuery) (attest.Call, error) {
	return commitment.LastCall(s.tracker, q), nil
}
