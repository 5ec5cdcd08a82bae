package screen

import (
	"io"
	"os"

	"golang.org/x/term"
)

// ReadKey returns the next byte of r. On a terminal it needs no Enter, and Ctrl-C and Ctrl-D are [io.EOF].
func ReadKey(r io.Reader) (byte, error) {
	if f, ok := r.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		before, err := term.MakeRaw(int(f.Fd()))
		if err != nil {
			return 0, err
		}
		defer func() { _ = term.Restore(int(f.Fd()), before) }() // It fails only if the terminal has gone.
	}
	var key [1]byte
	if _, err := io.ReadFull(r, key[:]); err != nil {
		return 0, err
	}
	if key[0] == 3 || key[0] == 4 {
		return 0, io.EOF
	}
	return key[0], nil
}
