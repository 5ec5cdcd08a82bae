package test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/service/alert"
)

// An asyncChannel is one channel of the AsyncAPI file.
type asyncChannel struct {
	stream  string
	subject string // With * for each parameter.
	types   []string
}

var addressParameter = regexp.MustCompile(`\{\w+\}`)

func asyncChannels(t *testing.T) (channels []asyncChannel) {
	t.Helper()
	spec := readSpec(t, "asyncapi.yaml")
	for name := range dig(spec, "channels") {
		var c asyncChannel
		address, _ := dig(spec, "channels", name)["address"].(string)
		c.stream, _ = dig(spec, "channels", name)["x-stream"].(string)
		for message := range dig(spec, "channels", name, "messages") {
			if eventType, ok := dig(spec, "components", "messages", message)["name"].(string); ok {
				c.types = append(c.types, eventType)
			}
		}
		addresses := []string{address}
		if strings.Contains(address, "{call}") {
			addresses = nil
			for _, call := range dig(spec, "components", "parameters", "call")["enum"].([]any) {
				addresses = append(addresses, strings.Replace(address, "{call}", call.(string), 1))
			}
		}
		for _, address := range addresses {
			c.subject = addressParameter.ReplaceAllString(address, "*")
			channels = append(channels, c)
		}
	}
	return channels
}

// wantChannel wants a stored event to be one that the AsyncAPI file tells of.
func wantChannel(t *testing.T, channels []asyncChannel, stream, subject, eventType string) {
	t.Helper()
	if !slices.ContainsFunc(channels, func(c asyncChannel) bool {
		return c.stream == stream && server.SubjectsCollide(c.subject, subject) && slices.Contains(c.types, eventType)
	}) {
		t.Errorf("schemas/asyncapi.yaml has no %s on %s in %s", eventType, subject, stream)
	}
}

func TestAsyncAPIHasEveryEventTypeAndNoOther(t *testing.T) {
	inCode := []string{alert.EventType}
	for _, word := range events.Words() {
		inCode = append(inCode, word.Type())
	}
	factName := regexp.MustCompile(`factName\(\) string +\{ return "(.*)" \}`)
	for _, path := range must(filepath.Glob("../events/*.go")) {
		for _, found := range factName.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
			inCode = append(inCode, "io.keepword."+found[1])
		}
	}
	slices.Sort(inCode)
	var described []string
	for _, c := range asyncChannels(t) {
		described = append(described, c.types...)
	}
	for what, types := range map[string][]string{"asyncapi.yaml": described, "the JSON schemas": slices.Collect(maps.Keys(schemas(t)))} {
		if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(types))), inCode); diff != "" {
			t.Errorf("%s (-) and the code (+) differ:\n%s", what, diff)
		}
	}
	messages := dig(readSpec(t, "asyncapi.yaml"), "components", "messages")
	for _, eventType := range inCode {
		if name := strings.TrimPrefix(eventType, "io.keepword."); dig(messages, name, "payload")["$ref"] != "./"+name+".json" {
			t.Errorf("the payload of %s is not its schema", name)
		}
	}
}

func TestAsyncAPIHasEverySubjectAndNoOther(t *testing.T) {
	t.Parallel()
	s := up(t)
	_, js := s.connect(nats.Token(s.token()))
	var used []asyncChannel
	streams := js.ListStreams(t.Context())
	for info := range streams.Info() {
		for _, subject := range info.Config.Subjects {
			if strings.HasPrefix(subject, events.DefaultPrefix+".") {
				used = append(used, asyncChannel{stream: info.Config.Name, subject: subject})
			}
		}
		if transform := info.Config.SubjectTransform; transform != nil {
			used = append(used, asyncChannel{stream: info.Config.Name, subject: regexp.MustCompile(`\{\{.*?\}\}`).ReplaceAllString(transform.Destination, "*")})
		}
	}
	if err := streams.Err(); err != nil {
		t.Fatal(err)
	}
	for _, subject := range append(access.Requests(events.DefaultPrefix, "a"), events.ProbeSubject(events.DefaultPrefix, "a")) {
		used = append(used, asyncChannel{subject: subject})
	}
	described := slices.DeleteFunc(asyncChannels(t), func(c asyncChannel) bool { return c.subject == "" })
	for complaint, lists := range map[string][2][]asyncChannel{"is not described": {used, described}, "is described but not used": {described, used}} {
		for _, c := range lists[0] {
			if !slices.ContainsFunc(lists[1], func(d asyncChannel) bool {
				return (c.stream == "" || c.stream == d.stream) && server.SubjectsCollide(c.subject, d.subject)
			}) {
				t.Errorf("%s %s %s", c.stream, c.subject, complaint)
			}
		}
	}
}
