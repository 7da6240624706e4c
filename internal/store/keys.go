package store

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/terrace/terrace/internal/diag"
)

const (
	keyFile    = "key"
	dataKeyRow = `SELECT salt, sealed FROM keys WHERE name = 'data'`
)

// unlock returns the cipher of the store's data key. That key is random, and is stored encrypted with the user's key.
func (s *Store) unlock(key string) (*cipher, error) {
	var salt, sealed []byte
	err := s.q.QueryRow(dataKeyRow).Scan(&salt, &sealed)
	fresh := errors.Is(err, sql.ErrNoRows)
	if err != nil && !fresh {
		return nil, err
	}
	if fresh {
		salt = random(saltSize)
	}
	key = strings.TrimSpace(key)
	if key == "" {
		key, err = s.keyFromFile(fresh)
		if err != nil {
			return nil, err
		}
	}
	wrapper, err := cipherOf(key, salt)
	if err != nil {
		return nil, err
	}
	if fresh {
		sealed, err = wrapper.seal("key", random(32))
		if err != nil {
			return nil, err
		}
		if err := s.exec(`INSERT INTO keys (name, salt, sealed) VALUES ('data', $1, $2)`, salt, sealed); err != nil {
			return nil, err
		}
	}
	dataKey, err := wrapper.open("key", sealed)
	if err != nil {
		return nil, diag.Errorf("Wrong key for the store",
			"%s was made with another key. Set TERRACE_KEY to that key, or unset it if the store has its own key file.", s.location)
	}
	return newCipher(dataKey)
}

func (s *Store) keyFromFile(create bool) (string, error) {
	path := filepath.Join(s.dir, keyFile)
	text, err := os.ReadFile(path)
	key := strings.TrimSpace(string(text))
	switch {
	case key != "" || err != nil && !errors.Is(err, fs.ErrNotExist):
		return key, err
	case !create:
		return "", diag.Errorf("The store's key is missing",
			"Set TERRACE_KEY to the key that %s was made with, or put its key file back at %s.", s.dir, path)
	}
	key = hex.EncodeToString(random(32))
	return key, writeSynced(path, []byte(key+"\n"))
}

func writeSynced(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}

// Key returns the named key material, first storing what create returns if there is none.
func (s *Store) Key(name string, create func() ([]byte, error)) ([]byte, error) {
	const query = `SELECT sealed FROM keys WHERE name = $1`
	key, err := document[[]byte](s, "key", query, name)
	if key != nil || err != nil {
		return key, err
	}
	key, err = create()
	if err != nil {
		return nil, err
	}
	if err := put(s, "key", key, `INSERT INTO keys (name, sealed) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name); err != nil {
		return nil, err
	}
	return document[[]byte](s, "key", query, name)
}

// ReplaceKey overwrites key material that Key has made.
func (s *Store) ReplaceKey(name string, key []byte) error {
	return put(s, "key", key, `UPDATE keys SET sealed = $2 WHERE name = $1`, name)
}

// SpoolIdentity returns the key pair that keepers seal state to. They are given its public half only.
func (s *Store) SpoolIdentity() (*age.X25519Identity, error) {
	key, err := s.Key("spool", func() ([]byte, error) {
		id, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, err
		}
		return []byte(id.String()), nil
	})
	if err != nil {
		return nil, err
	}
	return age.ParseX25519Identity(string(key))
}

// KeyFile returns the path of the store's key file; "" if it has none.
func (s *Store) KeyFile() string {
	name := filepath.Join(s.dir, keyFile)
	if _, err := os.Stat(name); err != nil {
		return ""
	}
	return name
}
