package workdir

import (
	"errors"
	"os"
	"path"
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
	if err := d.tree.remove(p); err != nil || len(lock) == 0 {
		return err
	}
	return create(d.tree.abs(p), lock, d.layout.lockMode())
}

// Unready makes Ready false, so that init runs again. It is for reasons that Build cannot see.
func (d *Dir) Unready() error {
	d.ready = false
	if err := os.Remove(d.metadata.path(initName)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return d.SetLock(d.layout.lock)
}
