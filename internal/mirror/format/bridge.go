package format

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// The Python bridge keeps a whole ledger in one memory, holdouts in the clear:
//
//	REFUSAL_LEDGER:<agent>
//	<the full export as compact JSON>
const bridgePrefix = "REFUSAL_LEDGER:"

// MaxBridgeEntries is more entries than one memory can hold in the bridge's form.
const MaxBridgeEntries = 32

var (
	// An export may hold NaN and lone surrogates, which a JSON library would
	// refuse or mend, so it is compacted as text.
	stringOrSpace = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|\s+`)
	brackets      = strings.NewReplacer("<", `\u003c`, ">", `\u003e`)
	bracketed     = regexp.MustCompile(`<[^>]+>`)
)

// EncodeBridge returns l in the bridge's form, and whether a memory can hold
// that. The first line has no escapes, so none can if a server would strip part
// of the agent's name.
func EncodeBridge(l refusal.Ledger) (content string, ok bool) {
	compact := stringOrSpace.ReplaceAllString(string(l.ExportFull()), "$1")
	content = bridgePrefix + l.Agent + "\n" + brackets.Replace(compact)
	return content, utf8.RuneCountInString(content) <= MaxMemory && !bracketed.MatchString(l.Agent)
}

// BridgeAgent reports whether content is in the bridge's form, and whose it is.
func BridgeAgent(content string) (agent string, ok bool) {
	line, _, twoLines := strings.Cut(content, "\n")
	agent, ok = strings.CutPrefix(line, bridgePrefix)
	return agent, ok && twoLines && agent != ""
}

// DecodeBridge reads a ledger in the bridge's form and verifies its chain.
func DecodeBridge(content string) (refusal.Ledger, error) {
	agent, ok := BridgeAgent(content)
	if !ok {
		return refusal.Ledger{}, errors.New("not in the Python bridge's form")
	}
	export, err := refusal.ReadExport(strings.NewReader(content[len(bridgePrefix+agent):]))
	if err != nil {
		return refusal.Ledger{}, err
	}
	l, err := export.Ledger()
	if broken, ok := errors.AsType[*refusal.ChainError](err); ok {
		broken.ID = "" // It may be a holdout's, and this error is shown in status.
	}
	l.Agent = agent
	return l, err
}
