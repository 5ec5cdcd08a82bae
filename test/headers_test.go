package test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
)

// oddHeaders are lines that mean something to the server, to nats.go or to keepword,
// and lines that are no headers at all.
var oddHeaders = []string{
	"Status: done", "Status: 100", "Status: 404", "Status: 408", "Status: 409", "Status: 423", "Status: 503", "Description: Exceeds MaxBytes",
	"Nats-Pin-Id: 1", "Nats-Pending-Messages: 512", "Nats-Pending-Bytes: -1", "Nats-Last-Consumer: 9", "Nats-Last-Stream: 9",
	"Nats-Consumer-Stalled: x", "Nats-Stream: LEDGER", "Nats-Sequence: 1", "Nats-Subject: a.b", "Nats-Time-Stamp: never", "Nats-Num-Pending: x",
	"Nats-Msg-Size: 7", "Nats-Batch-Commit: 1", "Nats-Batch-Sequence: 2", "Nats-Marker-Reason: MaxAge", "Nats-Stream-Source: A 1",
	"Nats-Request-Info: {", "Nats-Trace-Hop: 1", "Nats-Service-Error: x", "traceparent: 00-0-0-01",
	"Keepword-Done: 99999", "Keepword-More: 1", "Keepword-Field: x", "Content-Encoding: gzip", "Content-Type: text/plain", "ce-specversion: 1.0",
	"no colon", ": no name", " folded: line", "empty:", "twice: a", "twice: b: c", "bytes: \xff\x00\xfe", "return: a\rb", "\xff: name", "bare: line\nfeed: x",
}

var headerStarts = []string{"NATS/1.0", "NATS/1.0", "NATS/1.0", "NATS/1.0 503", "NATS/1.0 100 Idle Heartbeat", "NATS/1.0 408 Request Timeout", "NATS/1.0x", "HTTP/1.1 200"}

// publishOddly sends messages with every odd header, alone and mixed, as no client library would.
func (s *system) publishOddly(random *rand.Rand) {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.NATS, "nats://")))
	defer conn.Close()
	fmt.Fprint(conn, `CONNECT {"headers": true, "verbose": false}`+"\r\n")
	for i := range 8 * len(oddHeaders) {
		m := command("welder", fmt.Sprint("odd-", i))
		if i%2 == 1 {
			m = refusalOf("welder", fmt.Sprint("odd ", i), false)
		}
		var body []byte
		if i%4 >= 2 {
			body = must(m.Encode())
		}
		header := []string{"NATS/1.0", oddHeaders[i/8]}
		if i%8 >= 4 {
			header[0] = headerStarts[random.IntN(len(headerStarts))]
			for range random.IntN(4) {
				header = append(header, oddHeaders[random.IntN(len(oddHeaders))])
			}
		}
		block := strings.Join(header, "\r\n") + "\r\n\r\n"
		fmt.Fprintf(conn, "HPUB %s %d %d\r\n%s%s\r\n", m.Subject(events.DefaultPrefix), len(block), len(block)+len(body), block, body)
	}
	fmt.Fprint(conn, "PING\r\n")
	for answers := bufio.NewScanner(conn); answers.Text() != "PONG"; {
		if !answers.Scan() {
			s.t.Fatal("the server closed the connection")
		}
	}
}

func TestNoHeaderDisturbsTheRecord(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.publishOddly(rand.New(rand.NewPCG(1, 13)))
	s.say(command("painter", "after"), refusalOf("painter", "after", false))
	before := s.report()
	last := before.Commitments[len(before.Commitments)-1]
	if last.CorrelationID != "after" || len(before.Refusals) != 2 || len(before.Commitments) < len(oddHeaders) || len(before.Rejected) < 2*len(oddHeaders) {
		t.Fatalf("%d commitments, the last %q; %d ledgers; %d rejected", len(before.Commitments), last.CorrelationID, len(before.Refusals), len(before.Rejected))
	}
	s.run("replay", "--key", s.key()).want(t, 0)

	// A record that is fetched by itself is the one that was read in order, and so signed.
	for _, c := range before.Commitments {
		s.wantStatus(http.StatusOK, "", http.MethodGet, "/v1/receipts/commitments/shop/"+c.CorrelationID, "")
	}
	s.run("backup", filepath.Join(t.TempDir(), "backup.zip")).want(t, 0)

	// A folder on which no stage has got past such a record runs too.
	s.stop()
	s.wipe()
	for _, stream := range []string{"COMMITMENTS", "ATTESTATIONS", "LEDGER", "CHECKPOINTS"} {
		s.rewrite(stream, func([]stored) []stored { return nil })
	}
	for _, name := range []string{"notary", "checkpoint.json"} {
		if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	if after := s.up().report(); !reflect.DeepEqual(after, before) {
		t.Errorf("from the messages alone, the report is\n%+v, want\n%+v", after, before)
	}
}
