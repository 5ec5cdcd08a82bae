package daemon

import (
	"fmt"
	"os"
	"runtime/debug"
)

// LimitMemory sets Go's soft memory limit to nine tenths of what the machine or
// its container has. It does nothing if GOMEMLIMIT is set, or outside Linux.
//
// The limit is not a fixed size because the live heap grows with open work, and
// a live heap above the limit keeps the collector running without pause. Above
// this one the process has run out of memory in any case.
func LimitMemory() {
	available := scanFile("/proc/meminfo", "MemTotal: %d kB") << 10
	if container := scanFile("/sys/fs/cgroup/memory.max", "%d"); container > 0 {
		available = min(available, container)
	}
	if available > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(available / 10 * 9)
	}
}

// scanFile returns the number at the start of a file, or 0 if there is none.
func scanFile(path, format string) (n int64) {
	text, _ := os.ReadFile(path)
	_, _ = fmt.Sscanf(string(text), format, &n)
	return n
}
