//go:build unix

package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/service/daemon"
)

var (
	faultCount = flag.Int("faults", len(faults), "how many faults the cluster suffers")
	faultSeed  = flag.Uint64("seed", 1, "the seed of those faults and of the load")
)

const (
	clusterPrefix = "acme"
	clusterToken  = "the-operators-token"
	// longestFault is longer than a replica's lease, so that some faults outlast one.
	longestFault = 4 * time.Second
)

// A fault does some harm, and returns to what it was done and what ends it.
type fault struct {
	name    string
	inflict func(*cluster) (victim string, end func())
}

var faults = []fault{
	{"kill", func(c *cluster) (string, func()) {
		r := pick(c.random, c.replicas)
		r.kill()
		return r.program, func() { c.start(r) }
	}},
	{"pause", func(c *cluster) (string, func()) {
		r := pick(c.random, c.replicas)
		return r.program, r.pause()
	}},
	{"wipe", func(c *cluster) (string, func()) {
		r := pick(c.random, c.replicas)
		r.kill()
		if err := os.RemoveAll(r.dir); err != nil {
			c.t.Fatal(err)
		}
		return r.program, func() { c.start(r) }
	}},
	{"add", func(c *cluster) (string, func()) {
		return c.add(pick(c.random, c.replicas).program).program, func() {}
	}},
	{"remove", func(c *cluster) (string, func()) {
		r := pick(c.random, c.replicas)
		r.await("started") // Before that it may not yet handle signals.
		r.stop()
		c.replicas = slices.DeleteFunc(c.replicas, func(other *replica) bool { return other == r })
		return r.program, func() {
			if len(c.running(r.program)) == 0 {
				c.add(r.program)
			}
		}
	}},
	{"kill", func(c *cluster) (string, func()) {
		n := pick(c.random, c.nodes)
		n.kill()
		return n.name, func() { n.start(c.t) }
	}},
	{"pause", func(c *cluster) (string, func()) {
		n := pick(c.random, c.nodes)
		return n.name, n.pause()
	}},
	{"wipe", func(c *cluster) (string, func()) {
		awaitNodes(c.t, c.nodes) // The last copy of a record must not be this node's.
		n := pick(c.random, c.nodes)
		n.kill()
		if err := os.RemoveAll(n.dir); err != nil {
			c.t.Fatal(err)
		}
		return n.name, func() {
			n.start(c.t)
			awaitNodes(c.t, c.nodes)
		}
	}},
	{"split", func(c *cluster) (string, func()) {
		n := pick(c.random, c.nodes)
		return n.name, n.split()
	}},
}

func pick[V any](random *rand.Rand, from []V) V { return from[random.IntN(len(from))] }

func (p *process) pause() (resume func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // One that has exited is noticed later.
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}

// A replica is one process of a service, which keeps its folder and address across restarts.
type replica struct {
	*process
	program, dir, addr string
}

// A cluster is three NATS nodes and any number of replicas.
type cluster struct {
	t        *testing.T
	random   *rand.Rand
	env      []string
	mirror   mirrorRig
	nodes    []*natsNode
	replicas []*replica

	fronts atomic.Pointer[[]string] // The URLs that the load is sent to.
	acks   atomic.Int64
}

func (c *cluster) add(program string) *replica {
	r := &replica{program: program, dir: c.t.TempDir(), addr: freeAddr()}
	c.replicas = append(c.replicas, r)
	c.start(r)
	return r
}

func (c *cluster) start(r *replica) {
	args := []string{"--data", r.dir, "--nats", urlsOf(c.nodes, "services"), "--prefix", clusterPrefix, "--replicas", "3"}
	if r.program == "ingest" {
		args = append(args, "--http", r.addr, "--stall", "1000h") // However long the run, audit sees no time pass.
	}
	r.process = start(c.t, c.env, r.program, args...)
}

func (c *cluster) running(program string) []*replica {
	return slices.DeleteFunc(slices.Clone(c.replicas), func(r *replica) bool { return r.program != program })
}

// advertise sends the load to the ingest replicas that there now are.
func (c *cluster) advertise() {
	var urls []string
	for _, r := range c.running("ingest") {
		urls = append(urls, "http://"+r.addr)
	}
	c.fronts.Store(&urls)
}

// front returns the system as the operator sees it through one ingest replica.
func (c *cluster) front(n int) *system {
	s := newSystem(c.t)
	s.URL = "http://" + c.running("ingest")[n].addr
	if err := daemon.Folder(s.dir).WriteSecret("operator.token", clusterToken); err != nil {
		c.t.Fatal(err)
	}
	return s
}

// await waits for a condition, and wants no process to exit by itself meanwhile.
func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		for _, r := range c.replicas {
			if r.hasExited() {
				c.t.Fatalf("%s has exited:\n%s", r.program, r.log())
			}
		}
		return holds()
	})
}

// settle waits until every node and replica is at work, and returns the report.
func (c *cluster) settle(s *system) (r report.Report) {
	c.t.Helper()
	awaitNodes(c.t, c.nodes)
	client := api.Client{URL: s.URL, Token: clusterToken}
	c.await("every replica has caught up", func() bool {
		status, err := api.Get[api.Status](c.t.Context(), client, "/v1/status", nil)
		stages := len(c.replicas) + len(c.running("verifier")) // A verifier has two.
		if err != nil || len(status.Replicas) != stages || slices.ContainsFunc(status.Replicas, func(r api.Replica) bool { return !r.Ready || r.Lag > 0 }) {
			return false
		}
		r, err = report.Gather(c.t.Context(), client, report.Whole)
		return err == nil
	})
	return r
}

// load has one talker speak over HTTP and another over NATS, until it is stopped.
func (c *cluster) load(overHTTP, overNATS *talker) (stop func()) {
	conn := must(nats.Connect(urlsOf(c.nodes, "agents"), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.PingInterval(time.Second)))
	js := must(jetstream.New(conn))
	ctx, cancel := context.WithCancel(c.t.Context())
	var talking sync.WaitGroup
	every := func(gap time.Duration, send func(context.Context) error) {
		for tick := time.Tick(gap); ctx.Err() == nil; <-tick {
			sending, cancel := context.WithTimeout(ctx, 2*time.Second)
			if send(sending) == nil {
				c.acks.Add(1)
			}
			cancel()
		}
	}
	talking.Go(func() {
		every(time.Second, func(ctx context.Context) error {
			urls := *c.fronts.Load()
			return overHTTP.overHTTP(ctx, urls[rand.N(len(urls))])
		})
	})
	talking.Go(func() {
		every(50*time.Millisecond, func(ctx context.Context) error {
			m := overNATS.next(1)[0]
			_, err := js.Publish(ctx, m.Subject(clusterPrefix), must(m.Encode()))
			if err == nil {
				overNATS.ack(1)
			}
			return err
		})
	})
	stop = func() {
		cancel()
		talking.Wait()
		conn.Close()
	}
	c.t.Cleanup(stop)
	return stop
}

// flush has a talker's next batch acknowledged, and so whatever it was in doubt of.
func (c *cluster) flush(k *talker, s *system) {
	c.t.Helper()
	c.await("a batch is acknowledged", func() bool { return k.overHTTP(c.t.Context(), s.URL) == nil })
}

// takeOver kills the second ingest replica, and returns how long the first
// takes to decide messages in what were its partitions.
func (c *cluster) takeOver(k *talker) time.Duration {
	s, victim := c.front(0), c.running("ingest")[1]
	c.settle(s)
	began := time.Now()
	victim.kill()
	c.replicas = slices.DeleteFunc(c.replicas, func(r *replica) bool { return r == victim })
	c.flush(k, s)
	c.await("the survivor has taken over", func() bool {
		_, err := api.Client{URL: s.URL}.Totals(c.t.Context())
		return err == nil
	})
	return time.Since(began)
}

// suffer inflicts n faults, each kind once before any is repeated.
func (c *cluster) suffer(n int) {
	var deck []int
	for i := range n {
		if len(deck) == 0 {
			deck = c.random.Perm(len(faults))
		}
		f, lasting := faults[deck[0]], time.Duration(c.random.Int64N(int64(longestFault)))
		deck = deck[1:]
		victim, end := f.inflict(c)
		c.t.Logf("fault %d: %s %s, for %v", i+1, f.name, victim, lasting.Round(time.Millisecond))
		time.Sleep(lasting)
		end()
		c.advertise()
		before := c.acks.Load()
		c.await("messages are acknowledged again", func() bool { return c.acks.Load() > before+1 })
	}
}

// newCluster also lets the test run beside others.
func newCluster(t *testing.T, programs ...string) *cluster {
	key := strings.TrimSpace(keepword(t, nil, "", "key", "new").want(t, 0).stdout)
	c := &cluster{t: t, random: rand.New(rand.NewPCG(*faultSeed, 0)), mirror: newMirrorRig(t, cathedraltest.Newest)}
	c.nodes = startNodes(t, clusterPrefix)
	c.env = append(c.mirror.variables(), "KEEPWORD_TOKEN="+clusterToken, "KEEPWORD_SIGNING_KEY="+key)
	for _, program := range programs {
		c.add(program)
	}
	return c
}

func TestAServiceLeavesANodeThatIsCutOff(t *testing.T) {
	c := newCluster(t, "ingest", "attestor", "verifier")
	s, k := c.front(0), newTalkers(1, 1)[0]
	c.settle(s)
	holder := slices.IndexFunc(c.nodes, func(n *natsNode) bool {
		_, connections := (&system{t: t, URL: "http://" + n.monitor}).request(http.MethodGet, "/connz", "")
		return strings.Contains(connections, `"keepword ingest"`)
	})
	began := time.Now()
	defer c.nodes[holder].split()()
	c.running("ingest")[0].await("cut off from the others")
	c.flush(k, s)
	t.Logf("a batch was stored %v into the split", time.Since(began).Round(time.Millisecond))
	c.await("it is judged", func() bool {
		totals, err := api.Client{URL: s.URL}.Totals(t.Context())
		return err == nil && totals.Messages > 0
	})
}

func TestRedactOnAClusterSaysHowToEraseTheRaftLogs(t *testing.T) {
	const secret = "a secret that was pasted"
	c := newCluster(t, "ingest", "attestor", "verifier")
	s, talkers := c.front(0), newTalkers(1, 2)
	c.settle(s)
	s.feed(lines(command("welder", "j1", saying(secret))), "publish", "-").want(t, 0)
	s.run("redact", "--message", fmt.Sprint(c.settle(s).Commitments[0].ID), "--reason", "pasted").
		want(t, 0, "each NATS node's Raft log", "nats stream edit ACME_MESSAGES --replicas 1")
	kept := func() bool {
		return slices.ContainsFunc(c.nodes, func(n *natsNode) bool { return len(filesWith(n.dir, secret)) > 0 })
	}
	if !kept() {
		t.Fatal("no Raft log has the text, so there is nothing to warn of")
	}

	c.advertise()
	stop := c.load(talkers[0], talkers[1])
	conn := must(nats.Connect(urlsOf(c.nodes, "services")))
	defer conn.Close()
	js := must(jetstream.New(conn))
	config := must(js.Stream(t.Context(), "ACME_MESSAGES")).CachedInfo().Config
	for _, config.Replicas = range []int{1, 3} {
		// It is asked for once: a resizing that is asked for again and again may never finish.
		c.await("the resizing is taken up", func() bool {
			_, err := js.UpdateStream(t.Context(), config)
			return err == nil
		})
		c.await("the stream is resized", func() bool {
			stream, err := js.Stream(t.Context(), config.Name)
			return err == nil && len(stream.CachedInfo().Cluster.Replicas) == config.Replicas-1
		})
		c.await("no node has the text", func() bool { return !kept() })
	}
	stop()
	c.flush(talkers[0], s)
	c.settle(s)
	s.run("replay").want(t, 0)
}

func TestAClusterArchivesAndForgetsUnderLoad(t *testing.T) {
	c := newCluster(t, "ingest", "ingest", "attestor", "attestor", "verifier")
	first, second, talkers := c.front(0), c.front(1), newTalkers(1, 2)
	c.settle(first)
	c.flush(talkers[0], first)
	c.advertise()
	stop := c.load(talkers[0], talkers[1])
	horizon := now()
	first.archive()
	resume := c.running("attestor")[1].pause() // Its next inputs leave JetStream meanwhile.
	c.await("the other has taken over", func() bool { return len(parse[api.Status](t, first.run("status", "--json").stdout).Replicas) == 5 })
	second.archive()
	resume()
	c.add("ingest")
	c.add("verifier")
	stop()
	for _, k := range talkers {
		c.flush(k, first)
	}
	before := c.settle(first)
	wantAudit(t, before, talkers)
	first.wantReplay()

	stop = c.load(talkers[0], talkers[1])
	second.forget(horizon)
	c.add("attestor")
	stop()
	c.settle(first)
	c.await("every replica has forgotten", func() bool { return cmp.Equal(c.settle(first), c.settle(c.front(2))) })
	c.await("the replay holds", func() bool { return first.run("replay").status == 0 }) // The other notary may be starting again.
	first.wantReplay("--from")
}

func TestAClusterUnderFaults(t *testing.T) {
	c := newCluster(t, "ingest", "ingest", "attestor", "attestor", "verifier", "verifier", "persister", "persister")
	talkers := newTalkers(*faultSeed, 2)
	t.Logf("the takeover from a killed replica took %v", c.takeOver(talkers[0]).Round(time.Millisecond))
	c.add("ingest")
	c.advertise()

	stop := c.load(talkers[0], talkers[1])
	c.suffer(*faultCount)
	stop()

	if len(c.running("ingest")) < 2 {
		c.add("ingest")
	}
	first, second := c.front(0), c.front(1)
	for _, k := range talkers {
		c.flush(k, first)
	}
	got := c.settle(first)
	wantAudit(t, got, talkers)
	first.wantChains(got)
	first.wantReplay()
	c.await("the mirror is up to date", func() bool { return first.run("mirror", "sync").status == 0 })
	c.mirror.wantRestored(first, "agent-0", "agent-1", "agent-2")
	if diff := cmp.Diff(got, c.settle(second)); diff != "" {
		t.Errorf("another replica's report differs:\n%.4000s", diff)
	}
}
