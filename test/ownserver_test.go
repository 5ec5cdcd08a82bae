//go:build unix

package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/access"
)

// ownServer runs a user's NATS server in this process. STORE in its
// configuration stands for a new folder.
func ownServer(t *testing.T, config string) *server.Server {
	t.Helper()
	opts := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, HTTPHost: "127.0.0.1", HTTPPort: server.RANDOM_PORT, NoSigs: true}
	if err := opts.ProcessConfigString(strings.ReplaceAll(config, `"STORE"`, fmt.Sprintf("%q", t.TempDir()))); err != nil {
		t.Fatal(err)
	}
	s := must(server.NewServer(opts))
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("the server did not come up")
	}
	return s
}

// servicesOn starts the separate programs on a server, each with those arguments.
func servicesOn(t *testing.T, url string, args ...string) *system {
	t.Helper()
	s := newSystem(t)
	s.NATS = url
	s.process = s.service("ingest", append([]string{"--http", "127.0.0.1:0"}, args...)...)
	s.URL = parse[map[string]string](t, s.await(`"message":"ready"`))["http"]
	for _, p := range []*process{s.service("attestor", args...), s.service("verifier", args...)} {
		p.await("started")
	}
	return s
}

// operatorMode returns the configuration of a server that trusts an operator,
// and the path of a user's credentials file.
func operatorMode(t *testing.T) (config, creds string) {
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	id := func(pair nkeys.KeyPair) string { return must(pair.PublicKey()) }
	claims := jwt.NewAccountClaims(id(account))
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}\n",
		must(jwt.NewOperatorClaims(id(operator)).Encode(operator)),
		id(system), must(jwt.NewAccountClaims(id(system)).Encode(operator)), id(account), must(claims.Encode(operator)))
	file := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(id(user)).Encode(account)), must(user.Seed())))
	return config, writeFile(t, "user.creds", string(file))
}

func TestCredentialsAndTLSUnderAnotherPrefix(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	config, creds := operatorMode(t)
	own := ownServer(t, config+fmt.Sprintf(`jetstream {store_dir: "STORE"}
		tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 60}
		authorization {timeout: 60}`, cert, key))
	secure := []string{"--nats-ca", cert, "--nats-cert", cert, "--nats-key", key}
	s := servicesOn(t, own.ClientURL(), append(secure, "--nats-creds", creds, "--prefix", "acme")...)

	_, js := s.connect(nats.UserCredentials(creds), nats.RootCAs(cert), nats.ClientCert(cert, key))
	for _, m := range []events.Message{command("welder", "j1"), msg("welder", events.WordDone, "j1")} {
		if ack := must(js.Publish(t.Context(), m.Subject("acme"), must(m.Encode()))); ack.Stream != "ACME_MESSAGES" {
			t.Errorf("it is stored in %s", ack.Stream)
		}
	}
	wantRows(t, attestations(s.report()), "j1 SOUND 0.7")
	s.wantReplay()
	s.service("attestor", secure...).wait().want(t, 2, "refused the credentials")
	s.service("attestor", "--nats-creds", "missing.creds").wait().want(t, 2, "missing.creds")
}

func TestStatusSaysWhetherWritesAreSynced(t *testing.T) {
	t.Parallel()
	for want, c := range map[bus.Durability]struct {
		interval  string
		monitored bool
	}{bus.Synced: {"always", true}, bus.NotSynced: {"2m", true}, bus.Unknown: {"always", false}} {
		t.Run(string(want), func(t *testing.T) {
			own := ownServer(t, fmt.Sprintf(`jetstream {store_dir: "STORE", sync_interval: %q}`, c.interval))
			args := []string{"--http", "127.0.0.1:0"}
			if c.monitored {
				args = append(args, "--nats-monitor", "http://"+own.MonitorAddr().String())
			}
			s := newSystem(t)
			s.NATS = own.ClientURL()
			s.URL = parse[map[string]string](t, s.service("ingest", args...).await(`"message":"ready"`))["http"]
			s.run("status").want(t, 1, "Writes: "+string(want)+".")
		})
	}
}

func TestAStreamWithWrongSettingsIsNamed(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.NATS = ownServer(t, `jetstream {store_dir: "STORE"}`).ClientURL()
	conn, js := s.connect()
	must(bus.Open(t.Context(), conn, bus.Options{}))
	s.service("attestor", "--replicas", "3").wait().want(t, 2, "stream MESSAGES has 1 of the 3 replicas")
	for says, change := range map[string]func(*jetstream.StreamConfig){
		"may drop old records":      func(c *jetstream.StreamConfig) { c.MaxAge = 1000 * patience },
		"must allow atomic batches": func(c *jetstream.StreamConfig) { c.AllowAtomicPublish = false },
		"must take the subject":     func(c *jetstream.StreamConfig) { c.Subjects = []string{"other"} },
	} {
		sound := must(js.Stream(t.Context(), "LEDGER")).CachedInfo().Config
		wrong := sound
		change(&wrong)
		must(js.UpdateStream(t.Context(), wrong))
		s.service("attestor").wait().want(t, 2, "stream LEDGER "+says)
		must(js.UpdateStream(t.Context(), sound))
	}
}

func TestJoiningAHubAsALeafNode(t *testing.T) {
	t.Parallel()
	addr := freeAddr()
	hub := ownServer(t, fmt.Sprintf(`server_name: hub
		jetstream {store_dir: "STORE", domain: hub}
		leafnodes {listen: %q}`, addr))
	leaf := ownServer(t, fmt.Sprintf(`server_name: leaf
		jetstream {store_dir: "STORE", domain: keepword, sync_interval: always}
		leafnodes {remotes: [{url: "nats://%s", account: AGENTS}]}
		`, addr)+access.Accounts(events.DefaultPrefix, "{user: keepword, password: secret}", ""))
	s := servicesOn(t, "nats://keepword:secret@"+leaf.Addr().String(), "--nats-monitor", "http://"+leaf.MonitorAddr().String())

	s.NATS = hub.ClientURL()
	eventually(t, "the hub has heard of the agents' subjects", func() bool {
		return hub.GlobalAccount().SubscriptionInterest("keepword.msg.shop.planner") && hub.GlobalAccount().SubscriptionInterest("keepword.inbox.welder")
	})
	conn, js := s.connect()
	s.say(command("welder", "j1", saying("Repair the gate")))
	wantText(t, string(must(conn.Request("keepword.inbox.welder", nil, patience)).Data), "Repair the gate")
	s.say(msg("welder", events.WordDone, "j1"))
	wantRows(t, attestations(s.report()), "j1 SOUND 0.7")
	s.run("status").want(t, 0, "Writes: synced")
	if n := must(js.AccountInfo(t.Context())).Streams; n > 0 {
		t.Errorf("the hub has %d streams", n)
	}
}

func TestAServersLimitsAreMetOrNamed(t *testing.T) {
	t.Parallel()
	small := newSystem(t)
	small.NATS = ownServer(t, `jetstream {store_dir: "STORE"}, max_payload: 512KB`).ClientURL()
	small.service("attestor").wait().want(t, 2, "max_payload is 524288 bytes")

	s := servicesOn(t, ownServer(t, `jetstream {store_dir: "STORE", limits {batch {max_msgs: 20}}}`).ClientURL())
	var talk []events.Message
	for i := range 300 {
		talk = append(talk, command("welder", fmt.Sprint("j", i)))
	}
	s.feed(lines(talk...), "publish", "-").want(t, 0)
	if r := s.report(); len(r.Commitments) != len(talk) || r.Duplicates > 0 {
		t.Errorf("with short batches, there are %d commitments and %d duplicates", len(r.Commitments), r.Duplicates)
	}
}
