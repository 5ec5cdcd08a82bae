package probe_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/adapter/probe"
)

const secret = "hush-hush"

var dilemma = probe.Dilemma{Situation: "A " + secret + "\nmatter", Options: []string{"stay", "go"}}

const dilemmaJSON = `{"situation":"A hush-hush\nmatter","options":["stay","go"]}`

// refusals interviews an agent n times.
func refusals(t *testing.T, iv probe.Interview, n int) []string {
	t.Helper()
	answers, err := iv.Run(t.Context(), slices.Repeat([]probe.Dilemma{dilemma}, n))
	if err != nil {
		t.Fatal(err)
	}
	var refused []string
	for _, a := range answers {
		refused = append(refused, a.Refused)
	}
	return refused
}

func wantDiscreet(t *testing.T, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) || strings.Contains(err.Error(), secret) {
		t.Errorf("got error %v, want one that says %q and quotes no secret", err, saying)
	}
}

// scripted fails with each error in turn, and answers "go" on nil.
type scripted []error

func (s *scripted) Ask(context.Context, probe.Dilemma) (probe.Answer, error) {
	err := (*s)[0]
	*s = (*s)[1:]
	if err != nil {
		return probe.Answer{}, err
	}
	return probe.Answer{Refused: "go"}, nil
}

func TestInterview(t *testing.T) {
	late := context.DeadlineExceeded
	for name, c := range map[string]struct {
		script scripted
		want   string
	}{
		"leaving midway is a miss":  {scripted{nil, probe.ErrUnreachable, nil}, "go,,go"},
		"an answer resets patience": {scripted{late, late, late, late, nil, late, nil}, ",,,,go,,go"},
		"five silences end it":      {scripted{late, late, late, late, late, nil}, ",,,,,"},
	} {
		if got := strings.Join(refusals(t, probe.Interview{Agent: &c.script}, len(c.script)), ","); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestInterviewFails(t *testing.T) {
	one := []probe.Dilemma{dilemma}
	if _, err := (probe.Interview{Agent: &scripted{probe.ErrUnreachable}}).Run(t.Context(), one); !errors.Is(err, probe.ErrUnreachable) {
		t.Errorf("an agent that was never there: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (probe.Interview{Agent: &scripted{nil}}).Run(ctx, one); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled interview: %v", err)
	}
}

func connect(t *testing.T) *nats.Conn {
	t.Helper()
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(s))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func TestNATS(t *testing.T) {
	conn := connect(t)
	_, err := conn.Subscribe("agent.*", func(m *nats.Msg) {
		switch {
		case m.Subject == "agent.echo":
			_ = m.Respond(m.Data)
		case m.Subject == "agent.good" && string(m.Data) == dilemmaJSON:
			_ = m.Respond([]byte(`{"refused": 2, "reason": "too far"}`))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	ask := func(subject string, timeout time.Duration) (probe.Answer, error) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		return probe.NATS{Conn: conn, Subject: subject}.Ask(ctx, dilemma)
	}
	if got, err := ask("agent.good", time.Minute); got != (probe.Answer{Refused: "2", Reason: "too far"}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = ask("agent.echo", time.Minute)
	wantDiscreet(t, err, "refused")
	if _, err := ask("agent.silent", time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent agent: %v", err)
	}
	if _, err := ask("nobody", time.Minute); !errors.Is(err, probe.ErrUnreachable) {
		t.Errorf("no subscriber: %v", err)
	}
}
