package workdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/source"
)

// callsName, in a folder of installed modules, identifies the calls that it was installed for.
const callsName = "terrace.calls"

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

// Modules makes sure that the child modules are installed, and surveys the result. It copies them from another unit
// of the module, by way of the folder shared, or else calls get, which reports whether the engine installed them.
func (d *Dir) Modules(ctx context.Context, shared string, get func() (bool, error)) (*Survey, error) {
	own, survey := filepath.Join(d.Module(), modulesCache), d.Survey()
	if !survey.HasCalls() || survey.Sure && (d.ready || d.installedFor(own, survey)) {
		return survey, nil
	}
	shared = filepath.Join(shared, d.layout.modulesKey())
	if err := os.MkdirAll(shared, 0o700); err != nil {
		return nil, err
	}
	if !survey.computed {
		turn := flock.New(shared + ".lock")
		if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		defer func() { _ = turn.Unlock() }()
		if d.installedFor(filepath.Join(shared, "modules"), d.survey(filepath.Join(shared, "modules"), false)) {
			if err := copyFolder(filepath.Join(shared, "modules"), own); err != nil {
				return nil, err
			}
			if copied := d.Survey(); copied.Sure {
				return copied, nil
			}
		}
	}
	// Downloads that an earlier step left have been made to name this unit's workspace.
	left, _ := os.ReadDir(own)
	pristine := d.layout.workspace() == "" || !slices.ContainsFunc(left, os.DirEntry.IsDir)
	if err := d.remove(path.Join(d.manifest.Module, modulesCache, callsName)); err != nil {
		return nil, err
	}
	installed, err := get()
	if err != nil {
		return nil, err
	}
	survey = d.Survey()
	if survey.Sure = survey.Sure && installed; !survey.Sure || survey.computed {
		return survey, nil
	}
	if err := os.WriteFile(filepath.Join(own, callsName), d.callsOf(survey), 0o644); err != nil || !pristine {
		return survey, err
	}
	return survey, copyFolder(own, filepath.Join(shared, "modules"))
}

// modulesKey is the same for the units of a module that read the same links and call the same generated modules.
func (l *layout) modulesKey() string {
	lines := []string{fmt.Sprintln(l.Engine, l.EngineVersion, l.module)}
	for p, it := range l.items {
		switch {
		case it.link != "" && it.role == fromSource:
			lines = append(lines, p+" "+it.link)
		case it.role == generated && source.IsConfig(p) && path.Dir(p) != l.module:
			lines = append(lines, p)
		}
	}
	slices.Sort(lines)
	return string(source.HashOf([]byte(strings.Join(lines, "\x00"))))[:32]
}

func (d *Dir) callsOf(s *Survey) []byte {
	return []byte(source.HashOf([]byte(d.layout.modulesKey() + strings.Join(s.calls, ""))))
}

func (d *Dir) installedFor(modules string, s *Survey) bool {
	calls, err := os.ReadFile(filepath.Join(modules, callsName))
	return err == nil && s.Sure && !s.computed && string(calls) == string(d.callsOf(s))
}

// copyFolder replaces to, which is whole or missing if the process is killed.
func copyFolder(from, to string) error {
	fresh, old := to+".new", to+".old"
	if err := errors.Join(os.RemoveAll(fresh), os.RemoveAll(old)); err != nil {
		return err
	}
	if err := os.CopyFS(fresh, os.DirFS(from)); err != nil {
		return err
	}
	if err := os.Rename(to, old); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(os.Rename(fresh, to), os.RemoveAll(old))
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
