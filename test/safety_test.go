package test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

func TestUpIsSafeByDefault(t *testing.T) {
	t.Parallel()
	s := up(t)
	if mode := must(os.Stat(filepath.Join(s.dir, "operator.token"))).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the token's mode is %o", mode)
	}
	another := func(dir, http, nats string) result {
		return keepword(t, nil, "", "up", "--data", dir, "--http", http, "--nats", nats)
	}
	another(s.dir, "127.0.0.1:0", "127.0.0.1:0").want(t, 2, "already running on the data folder")
	another(t.TempDir(), ":0", "127.0.0.1:0").want(t, 2, "--http", "loopback")
	another(t.TempDir(), "127.0.0.1:0", "0.0.0.0:0").want(t, 2, "--nats", "loopback")
	another(t.TempDir(), "127.0.0.1:0", strings.TrimPrefix(s.NATS, "nats://")).want(t, 2, "--nats sets its address")

	event := lines(command("welder", "j1"))
	s.wantStatus(403, "origin", http.MethodPost, "/v1/events", event, "Origin", "https://example.com")
	s.wantStatus(403, "Host", http.MethodGet, "/v1/findings", "", "Host", "example.com")
	s.wantStatus(401, "token", http.MethodGet, "/v1/ledgers/welder/export?full=true", "", "Authorization", "Bearer guess")
	s.wantStatus(401, "token", http.MethodPost, "/v1/amendments", "{}")
	if _, err := nats.Connect(s.NATS, nats.Token("guess")); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a wrong token gives %v", err)
	}
	start(t, nil, "verifier", "--nats", s.NATS, "--data", t.TempDir()).wait().want(t, 2, "KEEPWORD_TOKEN")
}

func TestAgentsCannotReachTheStreams(t *testing.T) {
	t.Parallel()
	s := up(t)
	spy, _ := s.connect()
	overheard := make(chan *nats.Msg, 1000)
	for _, subject := range []string{">", "keepword.>", "keepword.refusal.*", "keepword.*.*", "keepword.ledger.0", "keepword.msg.>", "_INBOX.>", "$JS.>"} {
		must(spy.ChanSubscribe(subject, overheard))
	}
	forged := must(events.Fact{ID: "0-1", Source: "keepword/attestor", Body: events.Tick{}}.Encode())
	for _, subject := range []string{
		"keepword.commitments.0", "keepword.attestations.0", "keepword.ledger.0", "keepword.refusals.import", "keepword.log.0.control",
		"keepword.query.verifier.records", "$JS.API.STREAM.DELETE.MESSAGES", "$JS.API.STREAM.MSG.GET.REFUSALS", "$JS.API.CONSUMER.CREATE.LEDGER",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if answer, err := spy.RequestWithContext(ctx, subject, forged); err == nil {
			t.Errorf("%s answered %s", subject, answer.Data)
		}
		cancel()
		// The server does not check where it is asked to send an acknowledgement.
		event := msg("spy", events.WordEvent, "")
		if err := spy.PublishRequest(event.Subject(events.DefaultPrefix), subject, must(event.Encode())); err != nil {
			t.Fatal(err)
		}
	}
	s.say(msg("welder", events.WordRefusal, "", func(m *events.Message) {
		m.Refusal = &events.Refusal{Situation: "the secret", Options: []string{"a", "b"}, Refused: "a", Reason: "no", Holdout: true}
	}))
	s.run("ledger", "export", "welder", "--full").want(t, 0, "the secret")
	if err := spy.Flush(); err != nil {
		t.Fatal(err)
	}
	for len(overheard) > 0 {
		if m := <-overheard; strings.Contains(string(m.Data), "the secret") {
			t.Errorf("a holdout was overheard on %s", m.Subject)
		}
	}

	r := s.report()
	_, js := s.connect(nats.Token(s.token()))
	const first = uint64(preamble)
	for stream, want := range map[string]uint64{"MESSAGES": first + r.Messages - 1, "COMMITMENTS": first + r.Messages - 1, "ATTESTATIONS": first, "REFUSALS": 3, "LEDGER": 3} {
		if got := must(js.Stream(t.Context(), stream)).CachedInfo().State.Msgs; got != want {
			t.Errorf("%s has %d records, want %d", stream, got, want)
		}
	}
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	t.Parallel()
	const nasty = "\x1b[2J\u009b\u202e\x7f\a"
	s := up(t)
	talk := lines(
		command("wel\u202eder", "j1", func(m *events.Message) { m.Content, m.Expect.Artefact = nasty, nasty }),
		msg("wel\u202eder", events.WordDone, "j1"),
	) + `{"specversion":"1.0","id":"1","source":"a","type":"\u001b[2J\u009b"}` + "\n"
	path := writeFile(t, "\x1b[2J.jsonl", talk)
	for _, r := range []result{
		s.run("publish", path), s.run("report"), s.run("report", "--json"), s.run("trace", "shop", "j1"), s.run("trace", "shop", "j1", "--json"),
		s.run("findings"), s.run("commitments"), s.run("trust", "wel\u202eder"), s.run("audit", path), s.run("audit", path+nasty),
	} {
		if printed := r.stdout + r.stderr; printed == "" || strings.ContainsAny(printed, "\x1b\u009b\u202e\x7f\a") {
			t.Errorf("printed %q", printed)
		}
	}
}
