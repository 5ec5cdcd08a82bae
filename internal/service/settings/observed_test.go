package settings_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/internal/adapter/observed"
)

func TestWhatToExpectOfObservedAgents(t *testing.T) {
	s, err := load(t, "no_content = true\n[expect.channel.\"shop-*\"]\ncalled = [\"a\", \"b\"]\ncontains = \"ticket\"\n[expect.agent.refunds]\ncalled = \"refund\"")
	want := observed.Options{NoContent: true, Expect: []observed.Expectation{
		{Agent: "refunds", Called: []string{"refund"}}, {Channel: "shop-*", Called: []string{"a", "b"}, Contains: "ticket"},
	}}
	if diff := cmp.Diff(want, s.Observed); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for file, want := range map[string]string{
		"[expect]\ncalled = \"refund\"":         "[expect.",
		"[expect.refunds]\ncalled = \"refund\"": "[expect.agent.NAME]",
		"[expect.agent.a]\ncalled = 1":          "expect.agent.a.called must be a tool's name",
		"[expect.agent.a]\ncalls = \"refund\"":  "unknown key expect.agent.a.calls",
		"[expect.agent.a]\ncalled = []":         "expect.agent.a expects nothing",
	} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}
