package proof

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/keepword/keepword/events"
)

// A handover is a note by which a key names the next. It is signed by the first.
const handoverForm = "keepword key handover 1\n%s\n%s\n"

// A Keyring is the signing key, last, after any that it replaces. Keys are in
// the text form of [note]. One that is replaced may be a public key, if its
// private key was lost; nothing then hands over from it.
type Keyring struct{ keys []key }

type key struct {
	public string
	signer note.Signer // Nil for a public key.
}

// NewKey returns a private key.
func NewKey(random io.Reader) (string, error) {
	private, _, err := note.GenerateKey(random, "keepword")
	return private, err
}

// ParseKeyring reads keys apart by space or commas. Errors never quote one.
func ParseKeyring(text string) (k Keyring, _ error) {
	for i, field := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		parsed, err := parseKey(field)
		if err != nil {
			return k, fmt.Errorf("key %d is not an Ed25519 key in the form that `keepword key new` prints", i+1)
		}
		k.keys = append(k.keys, parsed)
	}
	if len(k.keys) == 0 || k.current().signer == nil {
		return k, errors.New("the last key must be a private key")
	}
	return k, nil
}

func parseKey(text string) (key, error) {
	if CheckPublicKey(text) == nil {
		return key{public: text}, nil
	}
	signer, err := note.NewSigner(text)
	if err != nil {
		return key{}, err
	}
	// The signer has checked its form: PRIVATE+KEY+name+hash+base64(algorithm, seed).
	seed, _ := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 5)[4])
	public, err := note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(seed[1:]).Public().(ed25519.PublicKey))
	return key{public, signer}, err
}

// CheckPublicKey says why text is not a public key, or returns nil.
func CheckPublicKey(text string) error {
	if _, err := note.NewVerifier(text); err != nil {
		return errors.New("it is not a public key in the form that `keepword key show` prints")
	}
	return nil
}

func (k Keyring) current() key { return k.keys[len(k.keys)-1] }

// Public returns the public key of the signing key.
func (k Keyring) Public() string { return k.current().public }

// Sign returns the checkpoint that follows last, which is zero for the first.
// It refuses unless the ring has last's key, so that two signers with different
// keys do not take turns.
func (k Keyring) Sign(last events.Checkpoint, heads []Head) (events.Checkpoint, error) {
	c := events.Checkpoint{Key: k.Public(), Handovers: slices.Clone(last.Handovers)}
	from := slices.IndexFunc(k.keys, func(k key) bool { return k.public == last.Key })
	if from < 0 && last.Key != "" {
		return c, fmt.Errorf("the last checkpoint was signed by %s, a key that this verifier does not have; "+
			"give it that key, or if it is lost run `keepword key rotate`", last.Key)
	}
	for i := from; i >= 0 && i < len(k.keys)-1; i++ {
		if k.keys[i].signer == nil {
			continue
		}
		signed, err := note.Sign(&note.Note{Text: fmt.Sprintf(handoverForm, k.keys[i].public, k.keys[i+1].public)}, k.keys[i].signer)
		if err != nil {
			return c, err
		}
		c.Handovers = append(c.Handovers, string(signed))
	}
	for _, h := range heads {
		signed, err := note.Sign(&note.Note{Text: h.text()}, k.current().signer)
		if err != nil {
			return c, err
		}
		c.Notes = append(c.Notes, string(signed))
	}
	return c, nil
}

func openHandover(signed string) (from, to string, _ error) {
	if _, err := fmt.Sscanf(signed, handoverForm, &from, &to); err == nil {
		if text, err := openNote(signed, from); err == nil && text == fmt.Sprintf(handoverForm, from, to) {
			return from, to, nil
		}
	}
	return "", "", errors.New("a handover from one key to the next is not valid")
}
