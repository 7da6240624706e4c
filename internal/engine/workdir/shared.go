package workdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
)

// StartingLock returns the lock file that init is to start from, or nil.
func (d *Dir) StartingLock() []byte { return d.layout.lock }

// SetLock replaces the module's lock file; nil removes it.
func (d *Dir) SetLock(lock []byte) error {
	if now, err := d.LockFile(); err != nil || string(now) == string(lock) {
		return err
	}
	d.ready = false // so that Initialized records it
	p := path.Join(d.manifest.Module, lockName)
	if err := d.remove(p); err != nil || len(lock) == 0 {
		return err
	}
	return create(d.abs(p), lock, 0o644)
}

// Unready makes a Ready folder wait for an init again, for a reason that Build could not see.
func (d *Dir) Unready() error {
	d.ready = false
	if err := os.Remove(d.book(initName)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return d.SetLock(d.layout.lock)
}

// backendFile is the shared copy of what init writes for the keeper's backend, whose settings are all in the environment.
func (d *Dir) backendFile(shared string) string {
	return filepath.Join(shared, fmt.Sprintf("backend-%s-%s", d.layout.Engine, d.layout.EngineVersion))
}

// BorrowBackend reports whether the keeper's backend is set up, if need be from another unit's init.
func (d *Dir) BorrowBackend(shared string) bool {
	if d.layout.Unit.Backend != nil {
		return false
	}
	own := filepath.Join(d.Module(), backendCache)
	if _, err := os.Stat(own); err == nil { // Build removes one that may not fit
		return true
	}
	content, err := os.ReadFile(d.backendFile(shared))
	return err == nil && json.Valid(content) && os.MkdirAll(filepath.Dir(own), 0o755) == nil && create(own, content, 0o644) == nil
}

// LendBackend offers the result of a successful init to BorrowBackend.
func (d *Dir) LendBackend(shared string) error {
	content, err := d.read(path.Join(d.manifest.Module, backendCache))
	if d.layout.Unit.Backend != nil || err != nil {
		return nil
	}
	if err := os.MkdirAll(shared, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(shared, ".new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(content)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), d.backendFile(shared))
}
