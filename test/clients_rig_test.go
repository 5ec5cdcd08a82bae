package test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/testenv"
)

// A language is one client, with the command line of its agent in testdata/clients.
type language struct {
	name    string
	command []string
}

// eachLanguage runs a test for each of the three clients.
func eachLanguage(t *testing.T, test func(*testing.T, language)) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T) language{"Go": golang, "Python": python, "TypeScript": typeScript} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, find(t))
		})
	}
}

func golang(*testing.T) language { return language{"Go", []string{"clients"}} }

func python(t *testing.T) language {
	return language{"Python", []string{testenv.Program(t, "python3"), filepath.Join("testdata", "clients", "agent.py")}}
}

func typeScript(t *testing.T) language {
	return language{"TypeScript", tsx(t, filepath.Join("testdata", "clients", "agent.mts"))}
}

// tsx returns the command line that runs a TypeScript file.
func tsx(t *testing.T, file string) []string {
	t.Helper()
	node, dir := testenv.Program(t, "node"), filepath.Join(testenv.Root(), "examples", "typescript")
	testenv.NodeModules(t, dir)
	return []string{node, "--import", "file://" + filepath.ToSlash(filepath.Join(dir, "node_modules", "tsx", "dist", "loader.mjs")), file}
}

// pythonPath makes Python import the client from where it stands.
func pythonPath() []string {
	return []string{"PYTHONPATH=" + filepath.Join(testenv.Root(), "examples", "python"), "PYTHONDONTWRITEBYTECODE=1"}
}

// A scenario is one test's own channel and names on a system that others may share.
// The channel's name is also the role that the worker serves.
type scenario struct {
	*system
	language
	channel, worker string
	token           string // The worker's, if it needs one.
	planner         *client.Agent
}

func newScenario(t *testing.T, shared *system, l language) *scenario {
	s := *shared
	s.t = t
	channel := rand.Text()
	return &scenario{system: &s, language: l, channel: channel, worker: "worker of " + channel}
}

func (s *scenario) member(name string) *client.Agent {
	return s.join(client.Config{Name: name + " of " + s.channel, Channel: s.channel})
}

// program runs the language's agent under a name.
func (s *scenario) program(name string, args ...string) *process {
	env := append(pythonPath(), "NAME="+name, "CHANNEL="+s.channel, "NATS_URL="+s.NATS, "KEEPWORD_URL="+s.URL, "KEEPWORD_TOKEN="+s.token)
	return start(s.t, env, s.command[0], slices.Concat(s.command[1:], args)...)
}

// serve starts the worker. A limit of 0 is none.
func (s *scenario) serve(lease, limit time.Duration, form ...string) *process {
	return s.program(s.worker, append([]string{"serve", fmt.Sprint(lease.Seconds()), fmt.Sprint(limit.Seconds())}, form...)...)
}

// ask makes a request with the language's client, and returns how that program ended.
func (s *scenario) ask(args ...string) result {
	return s.program("asker of "+s.channel, append([]string{"ask"}, args...)...).wait()
}

// order sends the worker a COMMAND from the planner, which names one of its handlers.
func (s *scenario) order(handler string, changes ...func(*events.Message)) events.Message {
	id := rand.Text()
	m := events.Message{ID: id, CorrelationID: id, Word: events.WordCommand, Target: s.worker, Content: handler}
	for _, change := range changes {
		change(&m)
	}
	s.send(s.planner, m)
	return m
}

func (s *scenario) send(from *client.Agent, m events.Message) {
	s.t.Helper()
	if err := from.Send(s.t.Context(), m); err != nil {
		s.t.Fatal(err)
	}
}

// wantOutcome waits until a request is judged, and wants that judgement and a reply that has the text.
func (s *scenario) wantOutcome(request events.Message, judgement events.Judgement, word events.Word, text string) events.Resolution {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	r, err := s.planner.Command(ctx, request)
	if r.Judgement != judgement || r.Reply == nil || r.Reply.Word != word || !strings.Contains(r.Reply.Content, text) {
		s.t.Fatalf("%s: %s with %.500v (%v), want %s with %s %q", request.Content, r.Judgement, r.Reply, err, judgement, word, text)
	}
	return r
}

// said returns the channel's accepted messages that match.
func (s *scenario) said(match func(events.Received) bool) (found []events.Received) {
	for r := (events.ChannelRequest{Channel: s.channel}); ; {
		page := must(s.agent("reader").Channel(s.t.Context(), r))
		if len(page.Items) == 0 {
			return found
		}
		r.After = page.Next
		for _, item := range page.Items {
			if item.Message != nil && match(*item.Message) {
				found = append(found, *item.Message)
			}
		}
	}
}

// awaitSaid returns the nth message that matches, counted from 1.
func (s *scenario) awaitSaid(n int, what string, match func(events.Received) bool) events.Received {
	s.t.Helper()
	var found []events.Received
	eventually(s.t, "the channel has "+what, func() bool {
		found = s.said(match)
		return len(found) >= n
	})
	return found[n-1]
}

// awaitContent returns the nth message with that content, counted from 1.
func (s *scenario) awaitContent(n int, content string) events.Received {
	s.t.Helper()
	return s.awaitSaid(n, content, func(m events.Received) bool { return m.Content == content })
}

func (s *scenario) findings() (kinds []events.FindingKind) {
	operator := api.Client{URL: s.URL, Token: s.system.token()}
	for _, f := range must(operator.Findings(s.t.Context(), listing.Filter{Channel: s.channel})).Rows {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// wantFindings wants exactly these, once the worker has shown by another task that it is done with the last.
func (s *scenario) wantFindings(want ...events.FindingKind) {
	s.t.Helper()
	s.wantOutcome(s.order("steps"), events.JudgementKept, events.WordDone, "three")
	if got := s.findings(); !slices.Equal(got, want) {
		s.t.Errorf("the findings are %q, want %q", got, want)
	}
}
