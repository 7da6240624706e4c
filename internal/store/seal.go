package store

import (
	"encoding/hex"
	"errors"
	"strings"

	"golang.org/x/crypto/argon2"
)

const saltSize = 16

// cipherOf returns the cipher of a user's key.
func cipherOf(key string, salt []byte) (*cipher, error) {
	key = strings.TrimSpace(key)
	// A key that Terrace or openssl made is random already; anything else may be a passphrase.
	if raw, err := hex.DecodeString(key); err == nil && len(raw) == 32 {
		return newCipher(raw)
	}
	return newCipher(argon2.IDKey([]byte(key), salt, 2, 19*1024, 1, 32))
}

// Seal encrypts and authenticates a document that leaves the store, under a user's key.
func Seal[T any](key, kind string, doc T) ([]byte, error) {
	salt := random(saltSize)
	c, err := cipherOf(key, salt)
	if err != nil {
		return nil, err
	}
	sealed, err := c.sealJSON(kind+string(salt), doc)
	return append(salt, sealed...), err
}

// ErrUnsealing means that the key is wrong, or that the content has been changed.
var ErrUnsealing = errors.New("wrong key, or altered content")

// Unseal opens what Seal made.
func Unseal[T any](key, kind string, sealed []byte) (doc T, err error) {
	if len(sealed) < saltSize {
		return doc, ErrUnsealing
	}
	salt := sealed[:saltSize]
	c, err := cipherOf(key, salt)
	if err == nil && c.openJSON(kind+string(salt), sealed[saltSize:], &doc) != nil {
		err = ErrUnsealing
	}
	return doc, err
}
