//go:build unix

package test

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/service/daemon"
)

// A composeFile is the part of docker-compose.yml that says what runs.
type composeFile struct {
	Services map[string]struct {
		Command, Ports, Volumes []string
		Environment             map[string]string
		Configs                 []struct{ Source, Target string }
		Healthcheck             struct{ Test []string }
	}
	Configs map[string]struct{ Content, File string }
}

// A stack runs a compose file's containers as processes on loopback.
type stack struct {
	composeFile
	t         *testing.T
	variables map[string]string
	addrs     map[string]string // By a container's name and port.
}

func newStack(t *testing.T, variables map[string]string) *stack {
	s := &stack{t: t, variables: variables, addrs: map[string]string{}}
	if err := yaml.Unmarshal(must(os.ReadFile("../docker-compose.yml")), &s.composeFile); err != nil {
		t.Fatal(err)
	}
	return s
}

// interpolate fills in variables as compose does, but allows no default other than nothing.
func (s *stack) interpolate(text string) string {
	return os.Expand(text, func(expression string) string {
		name, rule, _ := strings.Cut(expression, ":")
		if optional := rule == "-" || rule == "-/dev/null"; !optional && (s.variables[name] == "" || strings.HasPrefix(rule, "-")) {
			s.t.Fatalf("${%s} is unknown, or has a default", expression)
		}
		return s.variables[name]
	})
}

// addr returns what stands for a container's port.
func (s *stack) addr(container, port string) string {
	key := container + ":" + port
	s.addrs[key] = cmp.Or(s.addrs[key], freeAddr())
	return s.addrs[key]
}

var containerAddr = regexp.MustCompile(`(nats-\d|0\.0\.0\.0|127\.0\.0\.1):(\d+)`)

// run starts a container of a service, and returns the URL of its health check.
func (s *stack) run(name, container string) (health string) {
	service := s.Services[name]
	var mounts []string // Each path in the container, and what stands for it.
	local := func(text string) string {
		text = containerAddr.ReplaceAllStringFunc(s.interpolate(text), func(addr string) string {
			host, port, _ := strings.Cut(addr, ":")
			if _, other := s.Services[host]; !other {
				host = container
			}
			return s.addr(host, port)
		})
		return strings.NewReplacer(mounts...).Replace(text)
	}
	for _, volume := range service.Volumes {
		_, target, named := strings.Cut(volume, ":")
		if named && name != container {
			s.t.Fatalf("the replicas of %s share the volume %s", name, volume)
		}
		mounts = append(mounts, cmp.Or(target, volume), s.t.TempDir())
	}
	for _, config := range service.Configs {
		source := s.Configs[config.Source]
		mounts = append(mounts, config.Target, cmp.Or(s.interpolate(source.File), writeFile(s.t, config.Source, local(source.Content))))
		os.Expand(source.Content, func(expression string) string {
			if variable, _, _ := strings.Cut(expression, ":"); !strings.Contains(service.Environment[variable], variable) {
				s.t.Errorf("%s is not recreated when %s changes", name, variable)
			}
			return ""
		})
	}
	var env, args []string
	for variable, value := range service.Environment {
		env = append(env, variable+"="+local(value))
	}
	for _, arg := range service.Command {
		args = append(args, local(arg))
	}
	if args[0] == "nats-server" {
		args[0] = natsServer()
	}
	start(s.t, env, args[0], args[1:]...)
	return local(service.Healthcheck.Test[len(service.Healthcheck.Test)-1])
}

func TestTheComposeFileRuns(t *testing.T) {
	t.Parallel()
	const token, agents = "the-operators-token", "{user: welder, password: sparks}"
	stack := newStack(t, map[string]string{
		"KEEPWORD_NATS_PASSWORD": "12e4", "KEEPWORD_NATS_AGENTS": agents, "KEEPWORD_TOKEN": token,
		"KEEPWORD_SETTINGS":    writeFile(t, "settings.toml", "confidence.done = 0.5"),
		"KEEPWORD_SIGNING_KEY": strings.TrimSpace(keepword(t, nil, "", "key", "new").want(t, 0).stdout),
	})
	wantText(t, stack.interpolate(stack.Configs["nats"].Content), access.Accounts(events.DefaultPrefix, `{user: keepword, password: "12e4"}`, agents))
	checks := []string{stack.run("ingest", "ingest-2"), stack.run("attestor", "attestor-2")}
	for name, service := range stack.Services {
		if slices.ContainsFunc(service.Ports, func(port string) bool { return !strings.HasPrefix(port, "127.0.0.1:") }) {
			t.Errorf("%s publishes %s beyond loopback", name, service.Ports)
		}
		checks = append(checks, stack.run(name, name))
	}
	for _, url := range checks {
		eventually(t, url+" answers", func() bool { return healthy(url) })
	}

	s := newSystem(t)
	s.URL, s.NATS = "http://"+stack.addr("ingest-2", "7420"), "nats://"+stack.addr("nats-3", "4222")
	if err := daemon.Folder(s.dir).WriteSecret("operator.token", token); err != nil {
		t.Fatal(err)
	}
	eventually(t, "every stage runs", func() bool { return s.run("status").status == 0 })
	s.awaitShares("tracker", 8, 8)
	s.awaitShares("attestor", 8, 8)
	s.run("status").want(t, 0, "3 replicas of each stream", "persister")
	s.runAnonymously("report").want(t, 2, "token")

	s.feed(lines(command("welder", "j1")), "publish", "-").want(t, 0)
	_, welder := s.connect(nats.UserInfo("welder", "sparks"))
	done := msg("welder", events.WordDone, "j1")
	eventually(t, "the DONE is acknowledged", func() bool {
		_, err := welder.Publish(t.Context(), done.Subject(events.DefaultPrefix), must(done.Encode()))
		return err == nil
	})
	wantRows(t, attestations(s.report()), "j1 SOUND 0.5")
	s.wantReplay()
}
