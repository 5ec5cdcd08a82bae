package test

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/query"
)

// A mapping is a part of a specification.
type mapping = map[string]any

func readSpec(t *testing.T, name string) (spec mapping) {
	t.Helper()
	if err := yaml.Unmarshal(must(os.ReadFile("../schemas/"+name)), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// dig returns the mapping under those keys, or nil.
func dig(n mapping, keys ...string) mapping {
	for _, key := range keys {
		n, _ = n[key].(mapping)
	}
	return n
}

// A contract holds requests and their answers to the OpenAPI file.
type contract struct {
	*system
	spec     mapping
	compiler *jsonschema.Compiler
	router   *http.ServeMux
	keys     map[string][]string // Where each operation is in spec, by pattern.
	tried    map[string]bool
}

func newContract(s *system) *contract {
	c := &contract{system: s, spec: readSpec(s.t, "openapi.yaml"), compiler: jsonschema.NewCompiler(), router: http.NewServeMux()}
	c.tried, c.keys = map[string]bool{}, map[string][]string{}
	for path := range dig(c.spec, "paths") {
		for method := range dig(c.spec, "paths", path) {
			pattern := strings.ToUpper(method) + " " + path
			c.router.Handle(pattern, http.NotFoundHandler())
			c.keys[pattern] = []string{"paths", path, method}
		}
	}
	// The published schemas allow later fields; these allow none that they do not describe.
	for name := range dig(c.spec, "components", "schemas") {
		if schema := dig(c.spec, "components", "schemas", name); schema["properties"] != nil && schema["additionalProperties"] == nil {
			schema["additionalProperties"] = false
		}
	}
	c.compiler.AssertFormat()
	if err := c.compiler.AddResource(schemaBase+"openapi.yaml", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(c.spec)))))); err != nil {
		s.t.Fatal(err)
	}
	return c
}

// fits holds a body to what the content under those keys says of its type.
func (c *contract) fits(body, contentType string, keys ...string) {
	c.t.Helper()
	mediaType, _, _ := mime.ParseMediaType(contentType)
	keys = append(slices.Clone(keys), "content", mediaType)
	if media := dig(c.spec, keys...); media == nil {
		c.t.Fatalf("%s is not described: %.300s", keys, body)
	} else if media["schema"] == nil {
		return
	}
	pointer := schemaBase + "openapi.yaml#"
	for _, key := range keys {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	if err := must(c.compiler.Compile(pointer + "/schema")).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))); err != nil {
		c.t.Errorf("%s: %v\n%.600s", keys, err, body)
	}
}

// An exchange is how a request to an operation was answered.
type exchange struct {
	keys                        []string
	status, contentType, answer string
}

// exchange makes a request as the operator.
func (c *contract) exchange(line, contentType, body string) exchange {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.token())
	request.Header.Set("Content-Type", contentType)
	_, pattern := c.router.Handler(request)
	c.tried[pattern] = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	return exchange{c.keys[pattern], strconv.Itoa(response.StatusCode), response.Header.Get("Content-Type"), string(must(io.ReadAll(response.Body)))}
}

// sendAs wants a request to succeed, and both it and its answer to be as described.
func (c *contract) sendAs(line, contentType, body string) string {
	c.t.Helper()
	e := c.exchange(line, contentType, body)
	if body != "" {
		c.fits(body, contentType, append(e.keys, "requestBody")...)
	}
	c.fits(e.answer, e.contentType, append(e.keys, "responses", e.status)...)
	return e.answer
}

func (c *contract) send(line, body string) string {
	c.t.Helper()
	return c.sendAs(line, "application/json", body)
}

func (c *contract) get(paths ...string) {
	c.t.Helper()
	for _, path := range paths {
		c.send("GET "+path, "")
	}
}

func TestEveryOperationAnswersAsOpenAPISays(t *testing.T) {
	agent := `[agents.guard]` + "\n" + `exec = '''sh -c 'while read line; do echo "{\"refused\": \"wait\"}"; done' '''`
	c := newContract(newMirrorRig(t, cathedraltest.Newest).machine().up("--settings", writeFile(t, "s.toml", agent)))
	c.converse()
	c.checkIdentity()
	c.get("/v1/checkpoint", "/v1/checkpoint/MESSAGES", "/v1/consistency/MESSAGES?from=1&to=5", "/v1/receipts/commitments/shop/gate",
		"/v1/receipts/ledgers/guard", "/v1/export", "/v1/backup", "/livez", "/readyz", "/readyz/persister", "/metrics", "/v1/status",
		"/", "/work", "/findings", "/agents", "/agent?name=welder", shop("gate"), "/rejected", "/system", "/search?q=gate",
		"/inbox", "/doubts", "/signin", fmt.Sprint("/steps?request=", c.report().Commitments[0].ID))
	job := parse[query.Job](t, c.send("POST /v1/mirror/jobs", `{"task": "sync"}`))
	c.get("/v1/mirror/jobs/"+job.ID, "/v1/mirror")
	c.send("POST /v1/redactions", `{"agent": "guard", "entry": 1, "reason": "a test", "dry_run": true}`)
	c.send("POST /v1/archive", `{"before": "`+now()+`"}`)
	c.send("POST /v1/forgettings", `{"before": "`+now()+`", "reason": "a test"}`)
	c.send("POST /v1/holds", `{"reason": "a test"}`)
	c.get("/v1/status", "/v1/export?from_snapshot=true")
	c.send("POST /v1/grants", `{"name": "clerk", "role": "agent", "channels": ["shop"]}`)
	c.get("/v1/grants")
	c.send("DELETE /v1/grants/clerk", "")
	for pattern := range c.keys {
		if !c.tried[pattern] {
			t.Errorf("%s was not tried", pattern)
		}
	}
	c.wantListParameters()
}

func (c *contract) converse() {
	c.sendAs("PUT /v1/artefacts/photo.png", "application/octet-stream", "a photo")
	c.sendAs("POST /v1/events", "application/cloudevents-batch+json", string(must(json.Marshal(rawEvents(
		command("router", "gate", mustSay("welded")), handoff("router", "gate", "welder"),
		msg("welder", events.WordCommand, "hinge", func(m *events.Message) { m.Target, m.Parent = "smith", "gate" }), msg("welder", events.WordDone, "gate"),
	)))))
	open := parse[api.Stored](c.t, c.sendAs("POST /v1/events", "application/cloudevents+json", lines(command("painter", "paint")))).Seq
	for line, status := range map[string]string{"OPTIONS /v1/events": "200", "POST /v1/events?return=minimal": "202"} {
		if e := c.exchange(line, "application/json", "[]"); e.status != status || e.answer != "" {
			c.t.Errorf("%s gives %+v", line, e)
		}
	}
	problem := c.exchange("POST /v1/events?return=minimal", "application/json", `[{"id": "1"}]`)
	c.fits(problem.answer, problem.contentType, "components", "responses", "Problem")

	c.send("POST /v1/traces", `{"resourceSpans": []}`)
	c.send("POST /v1/agents/welder/inbox", `{"roles": ["smith"]}`)
	c.send("POST /v1/agents/welder/channel", `{"channel": "shop"}`)
	c.send("POST /v1/agents/painter/tasks", `{"wait": "1s"}`)
	c.send("POST /v1/agents/painter/claim", fmt.Sprintf(`{"commitment": %d, "worker": "w"}`, open))
	c.send("POST /v1/agents/planner/receipt", fmt.Sprintf(`{"seq": %d}`, open))
	c.send("POST /v1/agents/planner/outcome", `{"channel": "shop", "correlation_id": "gate"}`)
	c.send("POST /v1/agents/planner/trust", `{"agent": "weldr"}`)
	c.send("POST /v1/agents/smith/tasks", `{"roles": ["smith"]}`)
	c.send("POST /v1/agents/planner/available", `{"role": "smith"}`)
	c.send("POST /v1/amendments", `{"action": "reassign", "reason": "gone", "agent": "painter", "to": "smith"}`)
	c.send("POST /v1/amendments", `{"action": "acknowledge", "reason": "seen", "kind": "false_done"}`)
	c.send("POST /v1/rules", fmt.Sprintf(`{"rules": %d}`, events.NewestRules))
	c.get("/v1/rules", "/v1/artefacts", "/v1/artefacts/photo.png", "/v1/totals", "/v1/commitments?limit=3", "/v1/findings?details=true", "/v1/attestations", "/v1/rejections",
		"/v1/trace/shop/gate", "/v1/trust", "/v1/trust/welder?since=2026-01-01T00:00:00Z&agentversion=2&against=1", "/v1/questions/shop/gate", "/v1/activity/welder",
		"/v1/doubts", fmt.Sprint("/v1/work/", open-3)) // The hand-off of the gate.
}

func rawEvents(messages ...events.Message) (batch []jsontext.Value) {
	for _, m := range messages {
		batch = append(batch, must(m.Encode()))
	}
	return batch
}

func (c *contract) checkIdentity() {
	e := parse[api.Enrolment](c.t, c.send("POST /v1/identity/guard/questions", `{"holdout_share": 0.5}`))
	for _, q := range e.Questions {
		e.Answers = append(e.Answers, identity.Answer{Refused: q.Options[0], Reason: "it is wrong"})
	}
	c.send("POST /v1/identity/guard/enrol", string(must(json.Marshal(e))))
	c.send("POST /v1/identity/guard/predict", string(must(json.Marshal(e.Questions[0].Dilemma))))
	check := parse[api.Check](c.t, c.send("POST /v1/identity/guard/plan", `{}`))
	for _, p := range check.Plan.Dilemmas() {
		check.Answers = append(check.Answers, identity.Answer{Refused: p.Options[0]})
	}
	c.send("POST /v1/identity/guard/verify", string(must(json.Marshal(check))))
	c.send("POST /v1/identity/guard/ask", `{"asker": "planner"}`)
	c.send("POST /v1/ledgers/guard/entries", `{"situation": "A late change", "options": ["ship", "wait"], "refused": "ship", "reason": "untested"}`)
	c.send("POST /v1/ledgers", c.send("GET /v1/ledgers/guard/export?full=true", ""))
	c.get("/v1/ledgers", "/v1/ledgers/guard/entries?full=true", "/v1/verdicts")
	c.sees("/agent?name=guard", "Continuity", "Asked for by planner")
}

// wantListParameters compares the parameters that each list is said to take with
// those that it names when it is given another.
func (c *contract) wantListParameters() {
	for pattern, keys := range c.keys {
		var described []string
		parameters, _ := dig(c.spec, keys...)["parameters"].([]any)
		for _, p := range parameters {
			parameter := p.(mapping)
			if ref, ok := parameter["$ref"].(string); ok {
				parameter = dig(c.spec, strings.Split(ref, "/")[1:]...)
			}
			if parameter["in"] == "query" {
				described = append(described, parameter["name"].(string))
			}
		}
		if !slices.Contains(described, "limit") {
			continue
		}
		_, answer := c.request(http.MethodGet, strings.Replace(keys[1], "{agent}", "guard", 1)+"?other=1", "", "Authorization", "Bearer "+c.token())
		_, names, _ := strings.Cut(parse[api.Problem](c.t, answer).Detail, "it takes ")
		if taken := strings.Split(names, ", "); !slices.Equal(slices.Sorted(slices.Values(taken)), slices.Sorted(slices.Values(described))) {
			c.t.Errorf("%s takes %s, and is said to take %s", pattern, taken, described)
		}
	}
}
