package test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

const schemaBase = "https://github.com/keepword/keepword/schemas/"

// schemas returns the schema of each event type. The published ones allow
// fields that later releases add; these allow none that they do not describe.
func schemas(t *testing.T) map[string]*jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	var names []string
	for _, path := range must(filepath.Glob("../schemas/*.json")) {
		doc := must(jsonschema.UnmarshalJSON(bytes.NewReader(must(os.ReadFile(path))))).(map[string]any)
		if properties, ok := doc["properties"].(map[string]any); ok {
			doc["unevaluatedProperties"], properties["data"].(map[string]any)["unevaluatedProperties"] = false, false
			names = append(names, filepath.Base(path))
		}
		if err := compiler.AddResource(schemaBase+filepath.Base(path), doc); err != nil {
			t.Fatal(err)
		}
	}
	byType := map[string]*jsonschema.Schema{}
	for _, name := range names {
		byType["io.keepword."+strings.TrimSuffix(name, ".json")] = must(compiler.Compile(schemaBase + name))
	}
	return byType
}

// wantSchemas holds every record of the streams to its schema and to the SDK's
// parser, and wants at least the given types among them.
func (s *system) wantSchemas(types ...string) {
	s.t.Helper()
	conn, _ := s.connect(nats.Token(s.token()))
	b, byType := must(bus.Open(s.t.Context(), conn, bus.Options{Folder: s.dir})), schemas(s.t)
	channels := asyncChannels(s.t)
	for _, stream := range []*bus.Stream{b.Messages, b.Commitments, b.Attestations, b.Refusals, b.Ledger, b.Checkpoints} {
		for record, err := range stream.Read(s.t.Context(), ">", 0) {
			if err != nil {
				s.t.Fatal(err)
			}
			if _, f, _ := record.Decode(events.NewestRules); stream == b.Messages && isRejection(f.Body) {
				continue
			}
			var e event.Event
			if err := errors.Join(e.UnmarshalJSON(record.Data), e.Validate()); err != nil || byType[e.Type()] == nil {
				s.t.Fatalf("%s is no CloudEvent, or has no schema: %v", record.Data, err)
			}
			if err := byType[e.Type()].Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(record.Data)))); err != nil {
				s.t.Errorf("%s\n%v", record.Data, err)
			}
			wantChannel(s.t, channels, stream.Name, record.Subject, e.Type())
			if !record.FromAgent() && stream != b.Refusals && stream != b.Ledger && bytes.Contains(record.Data, []byte("Repair the gate")) {
				s.t.Errorf("a fact repeats a message's text: %s", record.Data)
			}
			types = slices.DeleteFunc(types, func(t string) bool { return "io.keepword."+t == e.Type() })
		}
	}
	if len(types) > 0 {
		s.t.Errorf("never emitted: %s", types)
	}
}

func isRejection(body events.Body) bool {
	_, ok := body.(events.Rejection)
	return ok
}

func TestWhatWeEmitFitsTheSchemas(t *testing.T) {
	t.Parallel()
	s := up(t, "--settings", writeFile(t, "s.toml", `checks.deploy = {subject = "checks.deploy", timeout = "1ms"}`))
	s.run("artefact", "put", filepath.Join(artefacts, "survey.txt")).want(t, 0)
	for _, path := range append(must(filepath.Glob("testdata/cases/*.jsonl")), must(filepath.Glob("testdata/cases/rules-2/*.jsonl"))...) {
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			m := must(events.Decode(nil, []byte(line)))
			m.Channel, m.TraceParent = filepath.Base(path), "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
			m.AgentVersion, m.Inferred = "v2", true
			if m.Word == events.WordCommand {
				m.MinTrust = 0.5
			}
			s.say(m)
		}
	}
	s.say(command("welder", "checked", func(m *events.Message) { m.Capability = "deploy" }), msg("welder", events.WordDone, "checked"))
	s.say(command("welder", "late", within(100*time.Millisecond)))
	s.feed("oops", "publish", "-").want(t, 1)
	s.run("amend", "void", "--kind", "failure", "--reason", "a test").want(t, 0)
	eventually(t, "the check and the timer have run", func() bool {
		found := findings(s.report())
		return slices.Contains(found, "unverified welder checked") && slices.Contains(found, "expired welder late")
	})
	s.stop()
	s.up()
	types := []string{
		"accepted", "duplicate", "rejection", "transition", "review", "decline", "finding", "attestation", "revocation", "abstention",
		"check.pending", "check.answer", "tick", "outage", "settings", "artefact", "amendment", "ledger.salt", "ledger.relayed", "ledger.entry",
	}
	for _, word := range events.Words() {
		types = append(types, strings.TrimPrefix(word.Type(), "io.keepword."))
	}
	s.wantSchemas(types...)
}

func TestSchemasRefuseWhatTheDecoderRefuses(t *testing.T) {
	byType := schemas(t)
	for word, data := range map[events.Word]string{
		events.WordCommand: `{"expect":{"contians":"x"}}`, events.WordQuery: `{"timeout":0}`, events.WordHandoff: `{}`,
		events.WordReview: `{"verdict":"maybe"}`, events.WordDone: `{"artefacts":[5]}`, events.WordRefusal: `{"refusal":{}}`,
	} {
		text := `{"specversion":"1.0","id":"1","source":"a","correlationid":"j","type":"` + word.Type() + `","data":` + data + `}`
		_, err := events.Decode(nil, []byte(text))
		if err == nil || byType[word.Type()].Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(text)))) == nil {
			t.Errorf("%s passes", text)
		}
	}
}
