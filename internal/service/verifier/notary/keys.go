package notary

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/service/daemon"
)

// Where the signing key is kept. The variable is over the file.
const (
	KeyFile     = "signing.key"
	keyVariable = "KEEPWORD_SIGNING_KEY"
)

var errNoKey = errors.New("there is no signing key")

// LoadKeys reads the keyring. It is read for each checkpoint, so a rotation
// needs no restart.
func LoadKeys(folder daemon.Folder) (proof.Keyring, error) {
	text, from := os.Getenv(keyVariable), keyVariable
	if text == "" {
		from = folder.Path(KeyFile)
		saved, err := os.ReadFile(from)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w in %s or %s", errNoKey, from, keyVariable)
		}
		text = string(saved)
		if err != nil {
			return proof.Keyring{}, err
		}
	}
	keys, err := proof.ParseKeyring(text)
	if err != nil {
		return keys, fmt.Errorf("%s: %w", from, err)
	}
	return keys, nil
}

// keys returns the keyring, making a key if nothing has ever been signed.
func (n *notary) keys(last events.Checkpoint) (proof.Keyring, error) {
	keys, err := LoadKeys(n.Folder)
	switch {
	case !errors.Is(err, errNoKey):
		return keys, err
	case last.Key != "":
		return keys, conflict("%v, and the last checkpoint was signed by %s; give the verifier that key, or if it is lost run `keepword key rotate`", err, last.Key)
	}
	if keys, err = Rotate(n.Folder, ""); err == nil {
		n.Log.Info().Str("public_key", keys.Public()).Msg("made the key that signs checkpoints")
	}
	return keys, err
}

// Rotate puts a new signing key in the folder, to follow the public key in use.
// If the folder has that key's private half, it will hand over to the new one.
func Rotate(folder daemon.Folder, inUse string) (proof.Keyring, error) {
	if os.Getenv(keyVariable) != "" {
		return proof.Keyring{}, fmt.Errorf("the key comes from %s; add a comma and a key from `keepword key new` to it, and restart the verifier", keyVariable)
	}
	saved, err := os.ReadFile(folder.Path(KeyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return proof.Keyring{}, err
	}
	outgoing := inUse
	for key := range strings.FieldsSeq(string(saved)) {
		if ring, err := proof.ParseKeyring(key); err == nil && ring.Public() == inUse {
			outgoing = key
		}
	}
	incoming, err := proof.NewKey(rand.Reader)
	if err != nil {
		return proof.Keyring{}, err
	}
	text := strings.TrimSpace(outgoing + "\n" + incoming)
	if err := folder.WriteSecret(KeyFile, text); err != nil {
		return proof.Keyring{}, fmt.Errorf("write the signing key: %w", err)
	}
	return proof.ParseKeyring(text)
}
