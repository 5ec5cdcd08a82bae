package format

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// KeyBytes is the length of a seal key.
const KeyBytes = 32

// A Key seals and authenticates what the mirror stores. It is safe for
// concurrent use, and prints as its ID.
type Key struct {
	aead   cipher.AEAD
	macKey []byte
	id     string
}

// ParseKey reads a seal key of 64 hex digits. Its error does not quote text.
func ParseKey(text string) (*Key, error) {
	secret, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(secret) != KeyBytes {
		return nil, errors.New("a seal key is 64 hex digits")
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "keepword mirror 1", 2*KeyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:KeyBytes])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	k := &Key{aead: aead, macKey: derived[KeyBytes:]}
	k.id = k.mac("key", "")[:8]
	return k, nil
}

// ID names the key without revealing it.
func (k *Key) ID() string { return k.id }

func (k *Key) String() string { return "seal key " + k.id }

// Owner returns the tag that stands for an agent in headers. It has a fixed
// length, and no characters that a server would strip or a search would match.
func (k *Key) Owner(agent string) string { return k.mac("owner", agent)[:16] }

// mac returns 64 hex digits. The purpose keeps one use from standing for another.
func (k *Key) mac(purpose, text string) string {
	h := hmac.New(sha256.New, k.macKey)
	h.Write([]byte(purpose + "\x00" + text))
	return hex.EncodeToString(h.Sum(nil))
}

func equalMAC(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
