package settings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
)

func TestAWebhooksKindsOfFinding(t *testing.T) {
	for list, want := range map[string][]events.FindingKind{
		`[]`: nil, `"all"`: events.FindingKinds(), `["expired", "wrong_word"]`: {events.FindingExpired, events.FindingWrongWord},
	} {
		s, err := load(t, "[alerts.ops]\nformat = 'slack'\nurl_env = 'UNSET'\nfindings = "+list)
		if err != nil || !slices.Equal(s.Alerts[0].Findings, want) {
			t.Errorf("%s gives %+v, %v", list, s.Alerts, err)
		}
	}
}

func TestAWebhooksSecretsAreNeverQuoted(t *testing.T) {
	const sound = "url = 'https://example.com/hidden'\nsecret = 'hidden'\n"
	for keys, want := range map[string]string{
		sound:                                "[secret]",
		"secret = 'hidden'":                  "exactly one of url and url_env",
		"url = 'https://example.com/hidden'": "exactly one of secret and secret_env",
		"url = 'example.com/hidden'":         "alerts.ops.url must be a URL",
		"url = https://example.com/hidden":   "line 2",
		sound + "format = 'teams'":           "alerts.ops.format must be cloudevents or slack",
		sound + "findings = ['expierd']":     `alerts.ops.findings has "expierd"`,
		sound + "disk_above = 90":            "alerts.ops.disk_above must be a number from 0 to 1",
		sound + "trust = 0.4":                "unknown key alerts.ops.trust",
	} {
		s, err := load(t, "[alerts.ops]\n"+keys)
		if said := fmt.Sprintf("%+v %v", s, err); !strings.Contains(said, want) || strings.Contains(said, "hidden") {
			t.Errorf("%q gives %s, want %q", keys, said, want)
		}
	}
}
