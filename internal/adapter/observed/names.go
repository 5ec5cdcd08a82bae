package observed

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"

	"github.com/keepword/keepword/events"
)

// Name returns s if it is a valid name. Otherwise it returns the start of what can be
// shown of s with a digest, so that names that differ stay different.
func Name(s string) string {
	if strings.TrimSpace(s) == "" {
		return "unnamed"
	}
	if events.CheckName(s) == nil {
		return s
	}
	shown := strings.Join(strings.FieldsFunc(start(s, 200), unicode.IsControl), " ")
	return shown + "~" + digest(s)[:8]
}

// agentName also keeps a name from being read as a pool's, which nobody owes.
func agentName(s string) string {
	if kind, rest, ok := strings.Cut(s, ":"); ok && (kind == "role" || kind == "capability") {
		s = kind + " " + rest
	}
	return Name(s)
}

// digest returns 32 hex digits that follow from the parts.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
