package traces_test

import (
	"io"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/adapter/otlp/otlptest"
	"github.com/keepword/keepword/internal/adapter/traces"
)

func TestACutFileGivesOnlyTheRealReason(t *testing.T) {
	whole := otlptest.JSON(tool(2, 1, "weld"), agent(1, 0, 99, "a"))
	for _, length := range []int{100, len(whole) - 50} {
		var reasons []string
		open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(whole[:length])), nil }
		err := traces.JSON.Read(observed.Reading{
			Files:  []observed.File{{Path: "cut.json", Open: open}},
			Reject: func(_ string, _ int, reason string) { reasons = append(reasons, reason) },
			Note:   func(format string, _ ...any) { reasons = append(reasons, format) },
		})
		if err != nil || len(reasons) != 1 || !strings.Contains(reasons[0], "cut short") {
			t.Errorf("cut at %d, it says %q: %v", length, reasons, err)
		}
	}
}
