package events

import (
	"fmt"
	"slices"
	"strings"
)

// The keys of expect, under each version.
var (
	expectKeys1 = []string{"artefact", "channel", "contains", "fulfilled", "token_sha256"}
	expectKeys2 = []string{"artefact", "called", "channel", "contains", "creates", "fulfilled", "token_sha256"}
)

func (o *object) expect() Expect {
	if o.rules < Rules2 {
		return o.checks(expectKeys1)
	}
	for _, key := range append([]string{"artifact"}, expectKeys2...) {
		o.respell(key, func(trial *object) { trial.checks(expectKeys2) })
	}
	return o.checks(expectKeys2)
}

// checks reads an expect that may have only those keys.
func (o *object) checks(keys []string) Expect {
	artefact := o.spelling("artefact", "artifact")
	for _, m := range o.members {
		if key := string(m.name); m.value.Kind() != 'n' && key != artefact && !slices.Contains(keys, key) {
			o.fail(fmt.Sprintf("%.64s", strings.Map(printable, key)), "is not a check; the checks are %s", strings.Join(keys, ", "))
		}
	}
	e := Expect{
		Artefact:    o.text(artefact),
		Channel:     o.name("channel", o.text("channel")),
		Fulfilled:   o.name("fulfilled", o.identifier("fulfilled")),
		TokenSHA256: o.digest("token_sha256"),
		Contains:    o.text("contains"),
		Called:      Tools(o.toolNames("called")...),
		Creates:     o.text("creates"),
	}
	// An empty name would be a check that silently checks nothing.
	for _, key := range [...]string{artefact, "channel", "fulfilled", "creates"} {
		if string(o.get(key)) == `""` {
			o.fail(key, "must not be empty")
		}
	}
	o.checkInStore(artefact, e.Artefact)
	o.checkInStore("creates", e.Creates)
	return e
}

func (o *object) checkInStore(key, name string) {
	if (Artefact{Name: name}).Elsewhere() {
		o.fail(key, "must be a name in the artefact store, not an address")
	}
}

func (o *object) toolNames(key string) (names []string) {
	switch v := o.get(key); v.Kind() {
	case 0:
		return nil
	case '"':
		names = []string{unquote(v)}
	case '[':
		names = o.texts(key)
	}
	if len(names) == 0 || slices.Contains(names, "") {
		o.fail(key, "must be a tool's name, or a list of one or more")
	}
	return names
}

func printable(r rune) rune {
	if CheckName(string(r)) != nil {
		return '?'
	}
	return r
}
