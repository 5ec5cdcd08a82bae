package daemon

import (
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/text/screen"
)

// NewLog returns a log that is readable on a terminal and JSON elsewhere.
// KEEPWORD_LOG sets its level.
func NewLog(w io.Writer) zerolog.Logger {
	level, err := zerolog.ParseLevel(os.Getenv("KEEPWORD_LOG"))
	if err != nil || level == zerolog.NoLevel {
		level = zerolog.InfoLevel
	}
	if screen.IsTerminal(w) {
		w = zerolog.ConsoleWriter{Out: w, TimeFormat: time.TimeOnly, FormatPrepare: func(fields map[string]any) error {
			for name, value := range fields {
				if text, ok := value.(string); ok {
					fields[name] = screen.Safe(text)
				}
			}
			return nil
		}}
	} else {
		w = screen.EscapeJSON(w)
	}
	return zerolog.New(zerolog.SyncWriter(w)).Level(level).With().Timestamp().Logger()
}
