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
	config                       string // A path.
}

const nodeConfig = `server_name: %s
listen: %q
http: %q
jetstream {store_dir: %q, sync_interval: always}
cluster {name: test, listen: %q, routes: [%s]}
%s`

// startNodes starts a cluster of three, whose users are "services" and "agents".
func startNodes(t *testing.T, prefix string) (nodes []*natsNode) {
	var routes []string
	for i := range 3 {
		nodes = append(nodes, &natsNode{name: fmt.Sprint("nats-", i), client: freeAddr(), route: freeAddr(), monitor: freeAddr()})
		routes = append(routes, `"nats://`+nodes[i].route+`"`)
	}
	accounts := access.Accounts(prefix, "{user: services, password: secret}", "{user: agents, password: secret}")
	for _, n := range nodes {
		n.config = writeFile(t, "nats.conf", fmt.Sprintf(nodeConfig, n.name, n.client, n.monitor, t.TempDir(), n.route, strings.Join(routes, ", "), accounts))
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
