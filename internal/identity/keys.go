// Package identity makes Terrace an OIDC issuer: it mints the tokens that let a deployment into a cloud without a
// stored secret, and writes the public documents and the Terraform code that make the cloud trust them.
package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/terrace/terrace/internal/diag"
)

// retention is the least time for which a retired key stays published. It is well past the life of any token.
const retention = 7 * 24 * time.Hour

// Keys are an issuer's keys. The JSON form holds private keys, so the caller must store it encrypted.
type Keys struct {
	Signing Key   `json:"signing"`
	Next    Key   `json:"next"`              // published ahead of use, so that verifiers know it before a rotation
	Retired []Key `json:"retired,omitempty"` // public halves only
}

// Key is one key, and when it took its present role.
type Key struct {
	JWK   jose.JSONWebKey `json:"jwk"`
	Since time.Time       `json:"since"`
}

// Format prints only the key's id, so that no log can show the rest.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, k.JWK.KeyID) }

// NewKeys makes a signing key and its successor. Replacing old Keys with new ones revokes all of the old.
func NewKeys(now time.Time) (*Keys, error) {
	signing, err := newKey(now)
	if err != nil {
		return nil, err
	}
	next, err := newKey(now)
	if err != nil {
		return nil, err
	}
	return &Keys{Signing: signing, Next: next}, nil
}

// Rotate signs with the next key from now on, and makes a new next key. Documents from before one rotation still
// verify every token; those from before two do not.
func (k *Keys) Rotate(now time.Time) error {
	if err := k.check(); err != nil {
		return err
	}
	next, err := newKey(now)
	if err != nil {
		return err
	}
	kept := slices.DeleteFunc(slices.Clone(k.Retired), func(old Key) bool { return now.Sub(old.Since) >= retention })
	*k = Keys{
		Signing: Key{JWK: k.Next.JWK, Since: now.UTC()},
		Next:    next,
		Retired: append(kept, Key{JWK: k.Signing.JWK.Public(), Since: now.UTC()}),
	}
	return nil
}

func newKey(now time.Time) (Key, error) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Key{}, fmt.Errorf("making a signing key: %w", err)
	}
	jwk := jose.JSONWebKey{Key: private, Algorithm: string(jose.RS256), Use: "sig"}
	thumbprint, err := jwk.Thumbprint(crypto.SHA256)
	if err != nil {
		return Key{}, fmt.Errorf("naming a signing key: %w", err)
	}
	jwk.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return Key{JWK: jwk, Since: now.UTC()}, nil
}

func (k *Keys) check() error {
	private := func(key Key) bool {
		_, ok := key.JWK.Key.(*rsa.PrivateKey)
		return ok
	}
	if k == nil || !private(k.Signing) || !private(k.Next) {
		return diag.Errorf("No signing key", "The issuer's keys are missing or damaged. Restore the store from a backup.")
	}
	return nil
}
