package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/text/textfile"
)

const maxFileBytes = 128 << 10

// A table is TOML as it was parsed. It is walked rather than bound to a struct
// so that the file, flags and the environment share one reading of each value,
// and every error has the key's full name.
type table = map[string]any

// A setter reads one value from its text.
type setter interface{ Set(text string) error }

func (s *Settings) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file, maxFileBytes)
	if err != nil {
		return err
	}
	var top table
	if err := toml.Unmarshal(text, &top); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return fmt.Errorf("line %d is not valid TOML (a line looks like stall = \"10m\", with plain spaces and quotes): %w", line, err)
		}
		return err
	}
	if err := s.readChecks(top["checks"], path); err != nil {
		return err
	}
	if err := s.readPools(top["pools"]); err != nil {
		return err
	}
	if err := s.Identity.readAgents(top["agents"]); err != nil {
		return err
	}
	if err := s.readAlerts(top["alerts"]); err != nil {
		return err
	}
	if err := s.readExpect(top["expect"]); err != nil {
		return err
	}
	delete(top, "expect")
	delete(top, "alerts")
	delete(top, "checks")
	delete(top, "pools")
	delete(top, "agents")
	values := map[string]setter{}
	for _, k := range s.keys() {
		values[k.name] = k.value
	}
	return readTable("", top, values)
}

// readTable sets the value of each key in t, whose full names start with prefix.
func readTable(prefix string, t table, values map[string]setter) error {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		value, known := values[prefix+name]
		inner, nested := t[name].(table)
		var err error
		switch {
		case known:
			if err = value.Set(fmt.Sprint(t[name])); err != nil {
				err = fmt.Errorf("%s%s %w", prefix, name, err)
			}
		case nested && len(keysUnder(prefix+name+".", values)) > 0:
			err = readTable(prefix+name+".", inner, values)
		default:
			err = fmt.Errorf("unknown key %s%s; the keys are %s", prefix, name, strings.Join(keysUnder(prefix, values), ", "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keysUnder(prefix string, values map[string]setter) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// eachTable calls read for each [section.NAME].
func eachTable(section string, parsed any, read func(name, prefix string, t table) error) error {
	tables, ok := parsed.(table)
	if !ok && parsed != nil {
		return fmt.Errorf("%s must be tables, as in [%[1]s.NAME]", section)
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		t, ok := tables[name].(table)
		if !ok || events.CheckName(name) != nil {
			return fmt.Errorf("%s.%s must be a table, as in [%[1]s.NAME]", section, name)
		}
		if err := read(name, section+"."+name+".", t); err != nil {
			return err
		}
	}
	return nil
}

// text is a string that must pass a check.
type text struct {
	p     *string
	check func(string) error
}

func (text) Type() string     { return "string" }
func (t text) String() string { return *t.p }

func (t text) Set(s string) error {
	*t.p = s
	return t.check(s)
}

// RulesOf returns the rules' settings in a file alone, over the defaults.
func RulesOf(path string) (*events.Settings, error) {
	s := Default()
	if err := s.readFile(path); err != nil {
		return nil, fmt.Errorf("settings file %s: %w", path, err)
	}
	return &s.Rules, nil
}
