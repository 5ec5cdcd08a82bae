package test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
)

// A system is `keepword up` on a folder of its own and on free ports.
type system struct {
	*process
	t    *testing.T
	dir  string
	env  []string // Given to up each time it starts.
	URL  string
	NATS string
}

// newSystem returns a system that has not been started.
func newSystem(t *testing.T, env ...string) *system { return &system{t: t, dir: t.TempDir(), env: env} }

// up starts a new system.
func up(t *testing.T, args ...string) *system {
	t.Helper()
	return newSystem(t).up(args...)
}

// up starts the system on its folder, and waits until it takes messages.
func (s *system) up(args ...string) *system {
	s.t.Helper()
	s.process = start(s.t, s.env, "keepword", append([]string{"up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0"}, args...)...)
	ready := parse[map[string]string](s.t, s.await(`"message":"ready"`))
	s.URL, s.NATS = ready["http"], ready["nats"]
	return s
}

// service starts one of the separate programs on the system's bus and folder.
func (s *system) service(program string, args ...string) *process {
	s.t.Helper()
	return start(s.t, s.env, program, append([]string{"--data", s.dir, "--nats", s.NATS}, args...)...)
}

// run runs the command line as the operator.
func (s *system) run(args ...string) result {
	s.t.Helper()
	return s.feed("", args...)
}

// feed is run with a standard input.
func (s *system) feed(stdin string, args ...string) result {
	s.t.Helper()
	return keepword(s.t, []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir}, stdin, args...)
}

// runAnonymously runs the command line without the operator's token.
func (s *system) runAnonymously(args ...string) result {
	s.t.Helper()
	return keepword(s.t, []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.t.TempDir()}, "", args...)
}

func (s *system) token() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dir, "operator.token")))))
}

func (s *system) report() report.Report {
	s.t.Helper()
	r, err := report.Gather(s.t.Context(), api.Client{URL: s.URL, Token: s.token()}, report.Whole)
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

// connect joins the bus, as an anonymous agent unless options say otherwise.
func (s *system) connect(options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	s.t.Helper()
	conn, err := nats.Connect(s.NATS, append([]nats.Option{nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})}, options...)...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(conn.Close)
	return conn, must(jetstream.New(conn))
}

// say publishes messages on NATS as anonymous agents, and returns when they are stored.
func (s *system) say(messages ...events.Message) {
	s.t.Helper()
	conn, js := s.connect()
	defer conn.Close()
	for _, m := range messages {
		if _, err := js.Publish(s.t.Context(), m.Subject(events.DefaultPrefix), must(m.Encode())); err != nil {
			s.t.Fatal(err)
		}
	}
}

// request makes an HTTP request with headers given as names and values.
func (s *system) request(method, path, body string, headers ...string) (status int, answer string) {
	s.t.Helper()
	request := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// wipe deletes the services' Badger folders.
func (s *system) wipe() {
	s.t.Helper()
	for _, service := range []string{"ingest", "attestor", "verifier"} {
		must(os.Stat(filepath.Join(s.dir, service, "MANIFEST")))
		if err := os.RemoveAll(filepath.Join(s.dir, service)); err != nil {
			s.t.Fatal(err)
		}
	}
}

// msg returns a message in the channel "shop" with a new id, after any changes.
func msg(sender string, word events.Word, correlationID string, changes ...func(*events.Message)) events.Message {
	m := events.Message{ID: rand.Text(), Sender: sender, Word: word, Channel: "shop", CorrelationID: correlationID}
	for _, change := range changes {
		change(&m)
	}
	return m
}

// command returns a COMMAND from the planner.
func command(target, correlationID string, changes ...func(*events.Message)) events.Message {
	m := msg("planner", events.WordCommand, correlationID, changes...)
	m.Target = target
	return m
}

// writeFile returns the path of a new file with that content.
func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// lines returns messages as JSON Lines.
func lines(messages ...events.Message) string {
	var text strings.Builder
	for _, m := range messages {
		text.Write(must(m.Encode()))
		text.WriteByte('\n')
	}
	return text.String()
}

// preamble is how many records a new system's MESSAGES, COMMITMENTS and ATTESTATIONS
// begin with: the version and the settings, once for each partition.
const preamble = 2 * bus.Partitions

// nth fills in a format with sequences that are counted from the end of the preamble.
func nth(format string, places ...int) string {
	var seqs []any
	for _, place := range places {
		seqs = append(seqs, preamble+place)
	}
	return fmt.Sprintf(format, seqs...)
}
