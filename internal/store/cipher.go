package store

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/terrace/terrace/internal/diag"
)

// cipher compresses and encrypts. To seal is to encrypt, and to open is to decrypt. Each value is bound to a kind, such as
// "run", so that a value of one kind cannot be passed off as another.
type cipher struct{ sealKey, nameKey []byte }

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil) })
)

func newCipher(key []byte) (*cipher, error) {
	keys, err := hkdf.Key(sha256.New, key, nil, "terrace store", 2*chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	return &cipher{keys[:chacha20poly1305.KeySize], keys[chacha20poly1305.KeySize:]}, nil
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}

// name returns a keyed hash of a content hash. The plain hash would let anyone with the database confirm a guess at the
// content.
func (c *cipher) name(hash string) []byte {
	mac := hmac.New(sha256.New, c.nameKey)
	mac.Write([]byte(hash))
	return mac.Sum(nil)
}

func (c *cipher) seal(kind string, plain []byte) ([]byte, error) {
	aead, err := chacha20poly1305.NewX(c.sealKey)
	if err != nil {
		return nil, err
	}
	z, err := compressor()
	if err != nil {
		return nil, err
	}
	nonce := random(aead.NonceSize())
	return aead.Seal(nonce, nonce, z.EncodeAll(plain, nil), []byte(kind)), nil
}

func (c *cipher) open(kind string, sealed []byte) ([]byte, error) {
	aead, err := chacha20poly1305.NewX(c.sealKey)
	if err != nil {
		return nil, err
	}
	n := min(aead.NonceSize(), len(sealed))
	var nonce [chacha20poly1305.NonceSizeX]byte
	copy(nonce[:], sealed[:n])
	packed, err := aead.Open(nil, nonce[:], sealed[n:], []byte(kind))
	if err != nil {
		return nil, diag.Errorf("The store is damaged", "A stored value does not decrypt. Restore the store from a backup.")
	}
	z, err := decompressor()
	if err != nil {
		return nil, err
	}
	return z.DecodeAll(packed, []byte{})
}

func (c *cipher) sealJSON(kind string, doc any) ([]byte, error) {
	plain, err := json.Marshal(doc)
	if err != nil {
		return nil, fmt.Errorf("encoding a %s: %w", kind, err)
	}
	return c.seal(kind, plain)
}

func (c *cipher) openJSON(kind string, sealed []byte, doc any) error {
	plain, err := c.open(kind, sealed)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(plain, doc); err != nil {
		return fmt.Errorf("decoding a stored %s: %w", kind, err)
	}
	return nil
}
