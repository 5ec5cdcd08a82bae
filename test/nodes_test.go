//go:build unix

package test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/bus/access"
)

// natsServer builds the server in go.mod, and returns its path.
var natsServer = sync.OnceValue(func() string {
	path := filepath.Join(bin, "nats-server")
	if out, err := exec.Command("go", "build", "-race=false", "-ldflags=-w", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build nats-server: %v\n%s", err, out))
	}
	return path
})

var firstPort, portsTaken = rand.Int64N(10000), atomic.Int64{}

// freeAddr returns an address for a process that must be known before it starts.
// The port is below those that the system hands out, so it stays free meanwhile.
func freeAddr() string {
	for {
		addr := fmt.Sprint("127.0.0.1:", 20000+(firstPort+portsTaken.Add(1))%10000)
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
}

// healthy reports whether a URL answers 200.
func healthy(url string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// A natsNode is one NATS server of a cluster.
type natsNode struct {
	*process
	name, client, route, monitor string
	config, dir                  string // Paths.
	// cut, while it is held, keeps the node's routes from carrying anything.
	cut sync.RWMutex
}

// routeTo returns an address by which n reaches another node, unless either is cut off.
func (n *natsNode) routeTo(t *testing.T, other *natsNode) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	carry := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 32<<10); ; {
			read, err := from.Read(buffer)
			for _, end := range []*natsNode{n, other} {
				end.cut.RLock()
				end.cut.RUnlock() //nolint:staticcheck // It only waits.
			}
			if _, failed := to.Write(buffer[:read]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", other.route); err != nil {
				near.Close()
			} else {
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

// split cuts n off from the other nodes, but not from its clients.
func (n *natsNode) split() (mend func()) {
	n.cut.Lock()
	return n.cut.Unlock
}

const nodeConfig = `server_name: %s
listen: %q
http: %q
jetstream {store_dir: %q, sync_interval: always}
cluster {name: test, listen: %q, advertise: %q, routes: [%s]}
%s`

// startNodes starts a cluster of three, whose users are "services" and "agents".
func startNodes(t *testing.T, prefix string) (nodes []*natsNode) {
	for i := range 3 {
		nodes = append(nodes, &natsNode{name: fmt.Sprint("nats-", i), client: freeAddr(), route: freeAddr(), monitor: freeAddr(), dir: t.TempDir()})
	}
	accounts := access.Accounts(prefix, "{user: services, password: secret}", "{user: agents, password: secret}")
	for _, n := range nodes {
		var routes []string
		for _, other := range nodes {
			if other != n {
				routes = append(routes, `"nats://`+n.routeTo(t, other)+`"`)
			}
		}
		// Nothing listens at the address that it advertises, so no route goes round a split.
		n.config = writeFile(t, "nats.conf", fmt.Sprintf(nodeConfig, n.name, n.client, n.monitor, n.dir, n.route, freeAddr(), strings.Join(routes, ", "), accounts))
		n.start(t)
	}
	awaitNodes(t, nodes)
	return nodes
}

func (n *natsNode) start(t *testing.T) { n.process = start(t, nil, natsServer(), "--config", n.config) }

// awaitNodes waits until every node has caught up with every stream.
func awaitNodes(t *testing.T, nodes []*natsNode) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.name+" is healthy", func() bool { return healthy("http://" + n.monitor + "/healthz") })
	}
}

// urlsOf returns the URLs by which a user reaches any of the nodes.
func urlsOf(nodes []*natsNode, user string) string {
	var urls []string
	for _, n := range nodes {
		urls = append(urls, "nats://"+user+":secret@"+n.client)
	}
	return strings.Join(urls, ",")
}
