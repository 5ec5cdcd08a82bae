package daemon

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/internal/bus/access"
)

const tokenFile = "operator.token"

// A Folder is the data folder.
type Folder string

// Flag adds --data.
func (f *Folder) Flag(flags *pflag.FlagSet) {
	flags.StringVar((*string)(f), "data", cmp.Or(os.Getenv("KEEPWORD_DATA"), "keepword-data"), "the data folder (KEEPWORD_DATA)")
}

// Path returns the path of something in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Token returns the operator's token from KEEPWORD_TOKEN or else the folder,
// and "" if neither has one that this user may read.
func (f Folder) Token() (string, error) {
	if token := os.Getenv("KEEPWORD_TOKEN"); token != "" {
		return strings.TrimSpace(token), nil
	}
	text, err := os.ReadFile(f.Path(tokenFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("read the operator's token: %w", err)
	}
	return strings.TrimSpace(string(text)), nil
}

// EnsureToken is [Folder.Token] for whoever admits the operator by it. It makes a
// token if there is none.
func (f Folder) EnsureToken() (string, error) {
	token, err := f.Token()
	if strings.HasPrefix(token, access.TokenPrefix) {
		return "", errors.New("KEEPWORD_TOKEN holds a token from `keepword agent add`, which must not become the operator's; unset it")
	}
	if token != "" || err != nil {
		return token, err
	}
	token = "kw_" + rand.Text()
	if err := f.WriteSecret(tokenFile, token); err != nil {
		return "", fmt.Errorf("write the operator's token: %w", err)
	}
	return token, nil
}

// WriteSecret puts a line in a file of mode 0600, whole or not at all.
func (f Folder) WriteSecret(name, line string) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(string(f), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(line + "\n")
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.Path(name))
}
