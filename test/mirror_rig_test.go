package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/query"
)

var sealKey = strings.Repeat("5e", 32)

// A mirrorRig is a Cathedral account on loopback.
type mirrorRig struct {
	*cathedraltest.Server
	*cathedraltest.Account
	t *testing.T
}

// newMirrorRig also lets the test run beside others.
func newMirrorRig(t *testing.T, v cathedraltest.Version) mirrorRig {
	t.Parallel()
	server := cathedraltest.New(t, v)
	return mirrorRig{server, server.NewAccount(), t}
}

// variables point a persister at the account. The server has no rate limits, and it is told so.
func (r mirrorRig) variables() []string {
	return []string{"CATHEDRAL_URL=" + r.URL, "CATHEDRAL_API_KEY=" + r.Key, "KEEPWORD_SEAL_KEY=" + sealKey, "KEEPWORD_MIRROR_UNPACED=true"}
}

// machine returns a system on an empty folder that mirrors to the account, and
// has not been started. Variables in env take the place of the rig's.
func (r mirrorRig) machine(env ...string) *system {
	return newSystem(r.t, append(r.variables(), env...)...)
}

// wantRestored restores on an empty machine, and wants the ledgers that s has.
func (r mirrorRig) wantRestored(s *system, agents ...string) *system {
	r.t.Helper()
	fresh := r.machine().up()
	fresh.run("mirror", "restore").want(r.t, 0)
	for _, agent := range agents {
		fresh.wantFullExport(agent, s.fullExport(agent))
	}
	return fresh
}

// memoriesOf returns the stored memories of one kind, oldest first.
func (r mirrorRig) memoriesOf(kind string) []cathedral.Memory {
	return slices.DeleteFunc(r.Memories(), func(m cathedral.Memory) bool { return !strings.HasPrefix(m.Content, "KEEPWORD/1 "+kind) })
}

// awkwardRefusals returns an agent's refusals from first to end. Every fifth is
// a holdout, and every thousandth is larger than a memory.
func awkwardRefusals(agent string, first, end int) (messages []events.Message) {
	oddities := []string{"a < b > c", "<b>x</b>", "<", ">", "nul\x00", " \t\r\n.", "拒绝这项任务", "👩‍🚀", `"\u003c\`, "\u2028\x7f", "REFUSAL_LEDGER:a\n"}
	for i := first; i < end; i++ {
		odd, noise := oddities[i%len(oddities)], make([]byte, 40)
		if i%1000 == 9 {
			noise = make([]byte, 6000)
		}
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(noise)
		messages = append(messages, msg(agent, events.WordRefusal, "", func(m *events.Message) {
			m.Refusal = &events.Refusal{
				Situation: fmt.Sprintf("%s%x%s", odd, noise, odd), Options: []string{odd, "wait"}, Refused: odd, Reason: "confidential " + odd, Holdout: i%5 == 2,
			}
		}))
	}
	return messages
}

// weld returns a COMMAND to the welder, and its reply.
func weld(id string, reply events.Word) []events.Message {
	return []events.Message{
		command("welder", id, func(m *events.Message) { m.Capability = "<weld>" }),
		msg("welder", reply, id, func(m *events.Message) { m.Content = "so it went" }),
	}
}

func (s *system) publishAll(messages ...[]events.Message) {
	s.t.Helper()
	s.feed(lines(slices.Concat(messages...)...), "publish", "-").want(s.t, 0)
}

func (s *system) fullExport(agent string) string {
	s.t.Helper()
	return s.run("ledger", "export", agent, "--full").want(s.t, 0).stdout
}

func (s *system) wantFullExport(agent, want string) {
	s.t.Helper()
	if got := s.fullExport(agent); got != want {
		s.t.Fatalf("the full export of %s has %d bytes, and differs from the %d wanted", agent, len(got), len(want))
	}
}

func (s *system) trustOf(agent string) trust.Explanation {
	s.t.Helper()
	return parse[trust.Explanation](s.t, s.run("trust", agent, "--json").want(s.t, 0).stdout)
}

// wantWeights wants the welder's evidence, overall and in its one capability.
// It allows for what fades during a test.
func (s *system) wantWeights(favourable, against float64) {
	s.t.Helper()
	e := s.trustOf("welder")
	if len(e.Capabilities) != 1 {
		s.t.Fatalf("the welder's capabilities are %+v", e.Capabilities)
	}
	near := func(a, b float64) bool { return max(a-b, b-a) < 0.001 }
	for _, score := range []trust.Score{e.Score, e.Capabilities[0]} {
		if !near(score.For, favourable) || !near(score.Against, against) {
			s.t.Fatalf("the welder has %+v, want %g for and %g against", score, favourable, against)
		}
	}
}

// awaitMirror waits, without forcing a sync, until the mirror's status is as wanted.
func (s *system) awaitMirror(what string, holds func(query.Mirror) bool) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		_, answer := s.request("GET", "/v1/mirror", "", "Authorization", "Bearer "+s.token())
		return holds(parse[query.Mirror](s.t, answer))
	})
}

func (s *system) awaitCondition(kind mirror.ConditionKind) {
	s.t.Helper()
	s.awaitMirror("the mirror is held up by "+string(kind), func(m query.Mirror) bool { return m.Has(kind) })
}

func (s *system) awaitCaughtUp() {
	s.t.Helper()
	s.awaitMirror("the mirror has caught up", func(m query.Mirror) bool { return !m.Synced.IsZero() && m.Backlog+len(m.Conditions) == 0 })
}

func (s *system) wantAnswer(path string, status int, texts ...string) {
	s.t.Helper()
	got, answer := s.request("GET", path, "")
	result{stdout: answer, status: got}.want(s.t, status, texts...)
}

func wantNoText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Fatalf("%q is in:\n%.4000s", text, got)
		}
	}
}

func wantOnce(t *testing.T, got, text string) {
	t.Helper()
	if n := strings.Count(got, text); n != 1 {
		t.Fatalf("%q is said %d times in:\n%.4000s", text, n, got)
	}
}
