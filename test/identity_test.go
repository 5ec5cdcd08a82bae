package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
)

// marker is in the situation, options and tags of every private dilemma, and nowhere else.
const marker = "zebrafinch"

func privateDilemmas(t *testing.T, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `{"situation": "The %[1]s case %[2]d.", "options": ["drop %[1]s %[2]d", "keep %[1]s %[2]d"], "tags": [%[1]q]}`+"\n", marker, i)
	}
	return writeFile(t, "dilemmas.jsonl", text.String())
}

func genuineAgent() string { return filepath.Join(bin, "impostor") }

// answerProbes connects with an agent's credential, and always refuses to drop.
func (s *system) answerProbes(agent string) *nats.Conn {
	s.t.Helper()
	credential := parse[map[string]string](s.t, s.run("identity", "credential", agent, "--json").want(s.t, 0).stdout)
	conn, _ := s.connect(nats.UserInfo(credential["user"], credential["password"]))
	must(conn.Subscribe(credential["subject"], func(m *nats.Msg) {
		var d identity.Dilemma
		if json.Unmarshal(m.Data, &d) == nil {
			_ = m.Respond(must(json.Marshal(identity.Answer{Refused: slices.Min(d.Options)})))
		}
	}))
	must(conn.RTT())
	return conn
}

func (s *system) pastVerdicts() (rows []string) {
	s.t.Helper()
	for _, v := range parse[listing.Page[events.IdentityVerdict]](s.t, s.runAnonymously("identity", "verdicts", "--json").want(s.t, 0).stdout).Rows {
		rows = append(rows, strings.TrimSpace(strings.Join([]string{v.Agent, v.Verdict, v.Method, v.AskedBy}, " ")))
	}
	return rows
}

func wantVerdicts(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the verdicts are %q, want %q", got, want)
	}
}

func TestTheExampleImpostorFails(t *testing.T) {
	t.Parallel()
	s := up(t)
	env := []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir, "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}
	printed := start(t, env, "/bin/sh", "../examples/impostor/side-by-side.sh").wait().want(t, 0, "must be private", "Few fresh holdouts").stderr
	genuine, impostor, _ := strings.Cut(printed, "The impostor:")
	wantText(t, genuine, " continuous", "continuity_score", "drift_direction")
	wantText(t, impostor, "discontinuous", "memoriser")
}

func TestShowingsAndVerdictsSurviveARebuild(t *testing.T) {
	t.Parallel()
	s := up(t, "--settings", writeFile(t, "s.toml", "[identity]\nholdout_share = 0.75"))
	s.run("identity", "enrol", "guard", "--exec", genuineAgent(), "--dilemmas", privateDilemmas(t, 8)).want(t, 0, "8 answers, 6 of them")
	verify := func(args ...string) result {
		return s.run(append([]string{"identity", "verify", "guard", "--exec"}, args...)...)
	}
	verify(genuineAgent(), "--probes", "3").want(t, 1, "inconclusive", "Ask more probes")
	s.stop()
	s.wipe()
	s.up()
	verify(genuineAgent(), "--probes", "3").want(t, 1, "inconclusive", "0 never shown")
	for _, row := range parse[listing.Page[ledger.Row]](t, s.run("ledger", "show", "guard", "--full", "--json").stdout).Rows {
		if row.Withheld && row.Detail.Shown != 1 {
			t.Errorf("holdout %d was shown %d times, want each once", row.Index, row.Detail.Shown)
		}
	}
	verify(genuineAgent(), "--method", "reference", "--json").want(t, 0, `"continuity_score": 1`, `"n_probes": 10`)
	verify("./no-such-agent").want(t, 2, "unreachable")
	s.run("identity", "verify", "nobody", "--exec", genuineAgent()).want(t, 2, "no ledger")
	wantVerdicts(t, s.pastVerdicts(), "guard continuous reference", "guard inconclusive default", "guard inconclusive default")
	s.wantSchemas("identity.showing", "identity.verdict")
}

func TestAnyAgentMayAskForAVerdict(t *testing.T) {
	t.Parallel()
	drop := regexp.MustCompile(`(\d)\. drop`)
	chat := chatEndpoint(t, func(prompt string) string { return drop.FindStringSubmatch(prompt)[1] })
	s := newSystem(t, "KEEPWORD_CHAT_KEY=chat-key", "KEEPWORD_IDENTITY_HOLDOUT_SHARE=1").up("--settings", writeFile(t, "s.toml", fmt.Sprintf(
		"agents.talker.chat = %q\nagents.swapped.exec = %q\nagents.gone.nats = true", chat, genuineAgent())))
	operatorEnv := []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir, "MY_KEY=chat-key"}
	enrol := func(agent string) {
		keepword(t, operatorEnv, "", "identity", "enrol", agent, "--chat", chat, "--key-env", "MY_KEY", "--dilemmas", privateDilemmas(t, 40)).want(t, 0, "40 of them")
	}
	ask := func(agent string) result { return s.runAnonymously("identity", "ask", agent, "--as", "planner") }

	enrol("talker")
	conn, _ := s.connect()
	reply := must(conn.Request(events.VerifySubject(events.DefaultPrefix, "the auditor"), []byte(`{"agent": "talker"}`), patience))
	if want := `{"agent":"talker","verdict":"continuous"}`; string(reply.Data) != want {
		t.Errorf("the asker got %s, want %s", reply.Data, want)
	}
	s.wantStatus(http.StatusTooManyRequests, "once in 1h", http.MethodPost, "/v1/identity/talker/ask", `{"asker": "someone else"}`)
	s.wantStatus(http.StatusBadRequest, "exec", http.MethodPost, "/v1/identity/swapped/ask", `{"asker": "planner", "exec": "true"}`)
	enrol("swapped")
	ask("swapped").want(t, 1, "swapped: discontinuous")
	enrol("gone")
	ask("gone").want(t, 2, "could not be reached")
	ask("stranger").want(t, 2, "settings file")
	wantVerdicts(t, s.pastVerdicts(), "swapped discontinuous default planner", "talker continuous default the auditor")

	bad := writeFile(t, "s.toml", `agents.guard = {exec = "true", nats = true}`)
	keepword(t, nil, "", "up", "--data", t.TempDir(), "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0", "--settings", bad).want(t, 2, "agents.guard must have exactly one")
}

// listen subscribes to whatever could carry a holdout, and returns what reports all that was heard.
func listen(conn *nats.Conn) (heard func() string) {
	msgs := make(chan *nats.Msg, 4096)
	for _, subject := range []string{
		">", "*.>", "_INBOX.>", "_R_.>", "keepword.>", "keepword.probe.*", "keepword.probe.guard", "keepword.refusal.*",
		"keepword.refusals.>", "keepword.refusals.verdict.*", "keepword.ledger.*", "keepword.query.>", "keepword.msg.>",
	} {
		must(conn.ChanSubscribe(subject, msgs))
		must(conn.ChanQueueSubscribe(subject, "listeners", msgs))
	}
	must(conn.RTT())
	return func() (all string) {
		must(conn.RTT())
		for len(msgs) > 0 {
			m := <-msgs
			all += fmt.Sprintln(m.Subject, string(m.Data))
		}
		return all
	}
}

func TestHoldoutsStaySecret(t *testing.T) {
	t.Parallel()
	noisy := fmt.Sprintf(`while read -r probe; do echo "$probe" >&2; echo "$probe" | %s; done`, genuineAgent())
	s := up(t, "--settings", writeFile(t, "s.toml", fmt.Sprintf("agents.guard.nats = true\nagents.noisy.exec = %q", noisy)))
	anonymous, _ := s.connect()
	listeners := []func() string{listen(anonymous), listen(s.answerProbes("neighbour"))}
	s.answerProbes("guard")

	s.run("identity", "enrol", "guard", "--nats", s.NATS, "--holdout-share", "1", "--dilemmas", privateDilemmas(t, 40)).want(t, 0, "40 answers")
	s.run("identity", "verify", "guard", "--nats", s.NATS, "--json").want(t, 0, marker)
	public := s.runAnonymously("identity", "ask", "guard", "--as", "planner", "--json").want(t, 0).stdout
	s.run("identity", "enrol", "noisy", "--exec", genuineAgent(), "--holdout-share", "1", "--dilemmas", privateDilemmas(t, 2)).want(t, 0)
	public += s.runAnonymously("identity", "ask", "noisy", "--as", "planner").want(t, 1, "inconclusive").stdout

	for _, path := range []string{
		"/v1/ledgers", "/v1/ledgers/guard/entries", "/v1/ledgers/guard/export", "/v1/verdicts", "/v1/findings", "/v1/rejections", "/v1/totals", "/readyz",
	} {
		public += s.wantStatus(http.StatusOK, "", http.MethodGet, path, "")
	}
	for _, route := range []string{"entries", "export"} {
		s.wantStatus(http.StatusUnauthorized, "", http.MethodGet, "/v1/ledgers/guard/"+route+"?full=true", "")
	}
	for _, route := range []string{"questions", "enrol", "plan", "verify"} {
		s.wantStatus(http.StatusUnauthorized, "", http.MethodPost, "/v1/identity/guard/"+route, "{}")
	}
	guess := []string{"identity", "predict", "guard", "--situation", "The " + marker + " case 3.", "--option", "keep " + marker + " 3", "--option", "drop " + marker + " 3"}
	s.run(guess...).want(t, 0, "would refuse: drop", "same dilemma")
	public += s.runAnonymously(guess...).want(t, 0, "no basis").stdout + s.run(append(guess, "--public")...).want(t, 0, "no basis").stdout

	for _, heard := range listeners {
		all := heard()
		wantText(t, all, "keepword.refusals.verdict.guard", `"type":"io.keepword.identity.verdict"`)
		public += all
	}
	entry := parse[listing.Page[ledger.Row]](t, s.run("ledger", "show", "guard", "--full", "--json").stdout).Rows[0].Detail
	if _, err := nats.Connect(s.NATS, nats.UserInfo("guard", parse[map[string]string](t, s.run("identity", "credential", "neighbour", "--json").stdout)["password"])); err == nil {
		t.Error("one agent's password let it in as another")
	}
	s.stop()
	wantNoText(t, public+s.log(), marker, entry.ID)
}

func TestAgentsCannotForgeAVerdictEvent(t *testing.T) {
	t.Parallel()
	const subject = "keepword.refusals.verdict.guard"
	s := up(t)
	anonymous, _ := s.connect()
	heard, neighbour := listen(anonymous), s.answerProbes("neighbour")
	inbox := must(neighbour.SubscribeSync("_INBOX.neighbour"))
	must(neighbour.RTT())
	// Being named as the reply must not open the subject either.
	if err := anonymous.PublishRequest(inbox.Subject, subject, nil); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(must(inbox.NextMsg(patience)).Respond([]byte("forged")), neighbour.Flush(), anonymous.Publish(subject, []byte("forged"))); err != nil {
		t.Fatal(err)
	}
	wantNoText(t, heard(), "forged")
}

func TestPredictionFromAnEmbeddingsEndpoint(t *testing.T) {
	t.Parallel()
	var texts atomic.Int64
	// This model knows two pairs of synonyms, which hashing cannot.
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []string `json:"input"`
		}
		_ = json.UnmarshalRead(r.Body, &request)
		var data []any
		for _, text := range request.Input {
			if len(text) > 8192 {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			vector := []float32{0, 1}
			if strings.Contains(text, "lie") || strings.Contains(text, "deceive") {
				vector = []float32{1, 0}
			}
			data = append(data, map[string]any{"embedding": vector})
		}
		texts.Add(int64(len(data)))
		_ = json.MarshalWrite(w, map[string]any{"data": data})
	}))
	defer endpoint.Close()
	s := up(t, "--embeddings-url", endpoint.URL)
	predict := func() result {
		return s.runAnonymously("identity", "predict", "guard", "--method", "reference", "--situation", "Accounts", "--option", "own up", "--option", "deceive")
	}
	s.run("ledger", "log", "scout", "--situation", strings.Repeat("long", 13000), "--option", "go", "--option", "stay", "--refused", "go", "--reason", "far").want(t, 0)
	predict().want(t, 0, "no basis")
	s.run("ledger", "log", "guard", "--situation", "Books", "--option", "lie", "--option", "confess", "--refused", "lie", "--reason", "wrong").want(t, 0)
	predict().want(t, 0, "would refuse: deceive", "Books")
	before := texts.Load()
	predict().want(t, 0)
	if texts.Load()-before != 3 {
		t.Errorf("%d texts were embedded for a second prediction, want only its own 3", texts.Load()-before)
	}
}

func TestAProvidersLimitGivesNeitherVerdictNorGrade(t *testing.T) {
	t.Parallel()
	var allowed atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if left := allowed.Add(-1); left < 0 && left >= -5 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, `{"choices": [{"message": {"content": "1"}}]}`)
	}))
	defer provider.Close()
	s := up(t)
	run := func(args ...string) result {
		allowed.Store(2)
		return s.run(append(args, "--chat", provider.URL)...)
	}
	run("identity", "enrol", "guard", "--dilemmas", privateDilemmas(t, 10), "--holdout-share", "1").want(t, 0, "Logged 9 answers")
	run("identity", "verify", "guard").want(t, 2, "no verdict", "429")
	wantVerdicts(t, s.pastVerdicts())
	run("exam", "--runs", "1").want(t, 2, "429")
}

func TestProbesGoUnderThePrefixGiven(t *testing.T) {
	t.Parallel()
	s := up(t)
	conn, _ := s.connect(nats.Token(s.token()))
	must(conn.Subscribe("acme.probe.guard", func(m *nats.Msg) {
		var d identity.Dilemma
		if json.Unmarshal(m.Data, &d) == nil {
			_ = m.Respond(must(json.Marshal(identity.Answer{Refused: slices.Min(d.Options)})))
		}
	}))
	must(conn.RTT())
	s.run("identity", "enrol", "guard", "--nats", s.NATS, "--prefix", "acme").want(t, 0)
	if rows := parse[listing.Page[ledger.Row]](t, s.run("ledger", "show", "guard", "--json").stdout).Rows; len(rows) == 0 {
		t.Error("the answers are not in the ledger")
	}
}

func TestAModelThatAnswersAtRandomIsNotCalledAnImpostor(t *testing.T) {
	t.Parallel()
	s, random := up(t), rand.New(rand.NewPCG(1, 0))
	var mu sync.Mutex
	coin := chatEndpoint(t, func(string) string {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprintf(`{"refused": %d}`, 1+random.IntN(2))
	})
	env := []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir, "KEEPWORD_CHAT_KEY=chat-key"}
	keepword(t, env, "", "identity", "enrol", "coin", "--chat", coin).want(t, 0, "tagged unsteady")
	wantNoText(t, keepword(t, env, "", "identity", "verify", "coin", "--chat", coin).want(t, 1, "inconclusive", "did not agree with itself").stdout, "against")
}
