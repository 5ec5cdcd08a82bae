package bundle_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// Every vector is stored at this place and time, and blinded by this salt.
const (
	goldenSeq  = 7
	goldenSalt = "the salt of the golden vectors"
)

var goldenTime = time.Date(2026, 3, 2, 9, 0, 0, 123456789, time.UTC)

// Signed trees rest on these results, which the first release produced. If one
// differs, the code is wrong: a change to the decoder needs a new version.
func TestDecoder1IsFrozen(t *testing.T) {
	paths, err := filepath.Glob("testdata/decoder-1/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no vectors: %v", err)
	}
	for _, path := range paths {
		for _, v := range readVectors(t, path) {
			t.Run(v.name, func(t *testing.T) {
				leaf := bundle.Leaf(v.stream, v.record, events.Rules1, proof.NewBlinder([]byte(goldenSalt)))
				if diff := cmp.Diff(v.want, describe(v.record, leaf)); diff != "" {
					t.Errorf("%s (-released +now):\n%s", path, diff)
				}
				if diff := cmp.Diff(v.want, describe(bundle.Stored(leaf), leaf.Closed())); diff != "" {
					t.Errorf("%s, read back from its leaf and then closed (-released +now):\n%s", path, diff)
				}
			})
		}
	}
}

// A vector is a paragraph of a file:
//
//	# NAME
//	record STREAM SUBJECT
//	header NAME: VALUE     Any number of them.
//	body TEXT              Or base64 BYTES.
//	pad SIZE               Spaces follow the body, up to that many bytes.
//	= RESULT               One for each line that describe gives.
type vector struct {
	name, stream string
	record       bus.Record
	want         []string
}

func readVectors(t *testing.T, path string) (vectors []vector) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		v := vector{record: bus.Record{Seq: goldenSeq, Time: goldenTime, Header: nats.Header{}}}
		for line := range strings.SplitSeq(paragraph, "\n") {
			if err := v.read(line); err != nil {
				t.Fatalf("%s: %q: %v", path, line, err)
			}
		}
		vectors = append(vectors, v)
	}
	return vectors
}

func (v *vector) read(line string) (err error) {
	switch key, value, _ := strings.Cut(line, " "); key {
	case "#":
		v.name = value
	case "record":
		v.stream, v.record.Subject, _ = strings.Cut(value, " ")
	case "header":
		name, value, _ := strings.Cut(value, ": ")
		v.record.Header.Add(name, value)
	case "body":
		v.record.Data = []byte(value)
	case "base64":
		v.record.Data, err = base64.StdEncoding.DecodeString(value)
	case "pad":
		var size int
		if size, err = strconv.Atoi(value); err == nil {
			v.record.Data = append(v.record.Data, bytes.Repeat([]byte(" "), size-len(v.record.Data))...)
		}
	case "=":
		v.want = append(v.want, value)
	default:
		err = fmt.Errorf("unknown key %q", key)
	}
	return err
}

// describe names each field that the first release had, so that it ignores any added since.
func describe(r bus.Record, leaf proof.Record) (lines []string) {
	if leaf.Stream == events.StreamMessages || leaf.Stream == events.StreamRefusals {
		lines = describeInput(r)
	}
	lines = append(lines, fields("envelope",
		"kind", leaf.Kind, "channel", leaf.Channel, "correlation", leaf.CorrelationID, "input", leaf.Input, "private", leaf.Private))
	if l := leaf.Link; l != nil {
		lines = append(lines, fields("link",
			"agent", l.Agent, "index", l.Index, "prev", l.PrevHash, "hash", l.Hash, "holdout", l.Holdout, "derived", l.Derived))
	}
	hash := leaf.Hash()
	return append(lines, "leaf "+hex.EncodeToString(hash[:]))
}

func describeInput(r bus.Record) []string {
	m, fact, err := r.Decode(events.Rules1)
	rejection, rejected := fact.Body.(events.Rejection)
	switch {
	case err != nil:
		return []string{"unreadable"}
	case rejected:
		return []string{fields("rejection", "channel", rejection.Channel, "agent", rejection.Agent, "field", rejection.Field, "reason", rejection.Reason)}
	case m == nil:
		return []string{"fact " + fact.Type()}
	}
	lines := []string{fields("message",
		"id", m.ID, "word", string(m.Word), "sender", m.Sender, "source", unless(m.Sender, m.Source()), "channel", m.Channel,
		"correlation", m.CorrelationID, "time", m.Time, "via", m.Via, "traceparent", m.TraceParent,
		"content", m.Content, "text", unless(m.Content, m.Text()), "target", m.Target, "deadline", m.Deadline, "timeout", m.Timeout,
		"parent", m.Parent, "capability", m.Capability, "token", m.Token, "verdict", string(m.Verdict),
		"expect.artefact", m.Expect.Artefact, "expect.channel", m.Expect.Channel, "expect.fulfilled", m.Expect.Fulfilled,
		"expect.token_sha256", m.Expect.TokenSHA256, "expect.contains", m.Expect.Contains)}
	for _, a := range m.Artefacts {
		lines = append(lines, fields("artefact", "name", a.Name, "sha256", a.SHA256))
	}
	if r := m.Refusal; r != nil {
		lines = append(lines, fields("refusal",
			"situation", r.Situation, "options", r.Options, "refused", r.Refused, "reason", r.Reason, "tags", r.Tags, "holdout", r.Holdout))
	}
	if err := m.RefusalError(); err != nil {
		lines = append(lines, "invalid "+err.Error())
	}
	return append(lines, fields("digest "+m.Digest(), "data", string(m.Data())))
}

func unless(same, s string) string {
	if s == same {
		return ""
	}
	return s
}

// fields writes pairs of a name and a value, leaving out those that are zero.
func fields(line string, pairs ...any) string {
	for i := 0; i < len(pairs); i += 2 {
		if reflect.ValueOf(pairs[i+1]).IsZero() {
			continue
		}
		switch name := pairs[i]; value := pairs[i+1].(type) {
		case string, []string:
			line += fmt.Sprintf(" %s=%#q", name, value)
		case time.Time:
			line += fmt.Sprintf(" %s=%s", name, value.Format(time.RFC3339Nano))
		default:
			line += fmt.Sprintf(" %s=%v", name, value)
		}
	}
	return line
}
