package mcp

import "testing"

func TestOnlyAToolThatIsNotListedIsUnknown(t *testing.T) {
	for _, c := range []struct {
		listed, text string
		excused      bool
	}{
		{"", "Unknown tool: weld", true},
		{"", "Unknown tool state: database corrupt", false},
		{"weld", "Unknown tool state: database corrupt", false},
		{"weld", "Unknown tool: torch", false},
	} {
		failed := &call{tool: func() tool { return tool{Name: c.listed} }}
		if got := failed.failure(c.text, 0).Excused(); got != c.excused {
			t.Errorf("%q, with %q listed: excused is %t", c.text, c.listed, got)
		}
	}
}
