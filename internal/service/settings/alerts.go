package settings

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
)

// A Format is the form in which a webhook takes alerts.
type Format string

// The formats.
const (
	CloudEvents Format = "cloudevents"
	Slack       Format = "slack"
)

// A Webhook says where alerts go, and which. It is never recorded or logged.
type Webhook struct {
	Name   string
	Format Format
	URL    Secret
	Key    Secret // Signs the requests. Slack's form needs none.
	// Dashboard is where the alerts' readers reach it, if not where it listens.
	Dashboard string

	Findings             []events.FindingKind
	Failures, Challenges bool
	TrustBelow           float64 // 0 for never.
	RecentBelow          float64 // Likewise, for the recent score.
	DiskAbove            float64 // 1 for never.
}

// A Secret is given in the file, or by naming a variable of the environment.
type Secret struct{ text, variable string }

// String keeps a secret out of anything that prints settings.
func (Secret) String() string { return "[secret]" }

// Reveal returns the secret. The variable is read only now, so that the
// programs which share the file but send no alerts need not have it.
func (s Secret) Reveal() (string, error) {
	if s.variable == "" {
		return s.text, nil
	}
	if text := os.Getenv(s.variable); text != "" {
		return text, nil
	}
	return "", errors.New("names a variable that is not set")
}

func (s *Settings) readAlerts(parsed any) error {
	return eachTable("alerts", parsed, func(name, prefix string, t table) error {
		w := Webhook{
			Name: name, Format: CloudEvents, DiskAbove: 0.85, Failures: true, Challenges: true,
			Findings: []events.FindingKind{events.FindingFalseDone, events.FindingExpired, events.FindingStalled},
		}
		err := readTable(prefix, t, map[string]setter{
			prefix + "url": text{&w.URL.text, CheckWebhookURL}, prefix + "url_env": text{&w.URL.variable, anyText},
			prefix + "secret": text{&w.Key.text, anyText}, prefix + "secret_env": text{&w.Key.variable, anyText},
			prefix + "format": text{(*string)(&w.Format), checkFormat}, prefix + "findings": kinds{&w.Findings},
			prefix + "dashboard":   text{&w.Dashboard, CheckWebhookURL},
			prefix + "trust_below": confidence{&w.TrustBelow}, prefix + "disk_above": confidence{&w.DiskAbove},
			prefix + "recent_below": confidence{&w.RecentBelow}, prefix + "failures": toggle{&w.Failures}, prefix + "challenges": toggle{&w.Challenges},
		})
		switch {
		case err != nil:
			return err
		case (w.URL.text == "") == (w.URL.variable == ""):
			return fmt.Errorf("alerts.%s must have exactly one of url and url_env", name)
		case w.Format == CloudEvents && (w.Key.text == "") == (w.Key.variable == ""):
			return fmt.Errorf("alerts.%s must have exactly one of secret and secret_env, to sign with; `openssl rand -hex 32` makes one", name)
		}
		s.Alerts = append(s.Alerts, w)
		return nil
	})
}

// CheckWebhookURL says what is wrong with a webhook's address, without quoting it.
func CheckWebhookURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	return nil
}

func checkFormat(text string) error {
	if f := Format(text); f != CloudEvents && f != Slack {
		return fmt.Errorf("must be %s or %s", CloudEvents, Slack)
	}
	return nil
}

// kinds is a list of kinds of finding, in which "all" stands for every one.
type kinds struct{ p *[]events.FindingKind }

// Set reads one word, or a list as [fmt.Sprint] writes it.
func (k kinds) Set(text string) error {
	*k.p = nil
	for name := range strings.FieldsSeq(strings.Trim(text, "[]")) {
		switch kind := events.FindingKind(name); {
		case name == "all":
			*k.p = events.FindingKinds()
		case slices.Contains(events.FindingKinds(), kind):
			*k.p = append(*k.p, kind)
		default:
			return fmt.Errorf("has %.40q, and the kinds are all or any of %s", name, events.FindingKinds())
		}
	}
	return nil
}
