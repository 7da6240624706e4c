// Package providerstore keeps one verified, unpacked copy of each provider for all units on a machine. The engine does
// every download, into a private folder. The store moves the result into its own folder, and links it into units.
package providerstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Store is safe for use by many goroutines and processes. It writes every file atomically, by a rename.
type Store struct {
	dir    string
	access func(address string) string
	// newest has, by origin, address and constraints, the Entry that the engine chose while this Store was open.
	newest sync.Map
}

// Open returns the store in a folder, which is made when first needed. The function access identifies the credentials
// that a provider is fetched with. A package is found only with the credentials that fetched it.
func Open(dir string, access func(address string) string) *Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Store{dir: dir, access: access}
}

func key(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// lock waits for a lock that all processes share, and returns the function that frees it.
func (s *Store) lock(ctx context.Context, name ...string) (func(), error) {
	dir := filepath.Join(s.dir, "locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(dir, key(name...)))
	if _, err := file.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = file.Unlock() }, nil
}

// read reports false for a missing or damaged record. The only consequence is that init runs again.
func read[T verified | Entry](name string) (record T, ok bool) {
	text, err := os.ReadFile(name)
	return record, err == nil && json.Unmarshal(text, &record) == nil
}

func write[T verified | Entry](name string, record T) error {
	text, err := json.Marshal(record)
	err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700))
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(name); string(old) == string(text) {
		return nil
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}
