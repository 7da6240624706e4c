package workdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/source"
)

const stampName = engine.StampName

// stamp records which module calls a folder of modules was installed for, and what was downloaded into it.
type stamp struct {
	Calls     source.Hash
	Run       string // that resolved the downloads which are not pinned
	Downloads []download
}

func stampIn(modules string) (s stamp) {
	if raw, err := os.ReadFile(filepath.Join(modules, stampName)); err != nil || json.Unmarshal(raw, &s) != nil {
		return stamp{}
	}
	return s
}

// listed is an entry of the engine's list of installed modules.
type listed struct{ Key, Source, Version, Dir string }

func listedIn(modules string) []listed {
	var list struct{ Modules []listed }
	if raw, err := os.ReadFile(filepath.Join(modules, path.Base(modulesList))); err != nil || json.Unmarshal(raw, &list) != nil {
		return nil
	}
	return list.Modules
}

func (d *Dir) modules() string { return filepath.Join(d.Module(), modulesCache) }

// Modules makes sure that the child modules are installed, and surveys the result. It copies them from another unit
// of the module, by way of the folder shared, or else calls get, which reports whether the engine installed them.
// A module that is not pinned is downloaded once for each run. With no run, any earlier download will do.
func (d *Dir) Modules(ctx context.Context, shared, run string, get func() (bool, error)) (*Survey, error) {
	survey := d.Survey()
	if survey.Sure && !survey.HasCalls() {
		return survey, d.tree.remove(path.Join(d.manifest.Module, modulesCache, stampName))
	}
	if !survey.HasCalls() || d.installedFor(survey, run) {
		return survey, nil
	}
	shared = filepath.Join(shared, d.layout.modulesKey())
	if err := os.MkdirAll(shared, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(shared + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()

	before := stampIn(d.modules())
	if err := d.tree.remove(path.Join(d.manifest.Module, modulesCache)); err != nil {
		return nil, err
	}
	survey, err := d.reinstallModules(filepath.Join(shared, "modules"), run, get)
	if err != nil || slices.Equal(before.Downloads, stampIn(d.modules()).Downloads) {
		return survey, err
	}
	return survey, d.Unready()
}

// reinstallModules fills the unit's empty folder of modules from the shared one, which no step has changed. If that is
// out of date, it calls get and updates the shared folder.
func (d *Dir) reinstallModules(shared, run string, get func() (bool, error)) (*Survey, error) {
	was := stampIn(shared)
	if was.Calls != "" {
		if err := copyFolder(shared, d.modules()); err != nil {
			return nil, err
		}
	}
	if survey := d.Survey(); d.installedFor(survey, run) {
		return survey, nil
	}
	outdated := []string{path.Join(d.manifest.Module, modulesCache, stampName)}
	for _, m := range was.Downloads {
		if !m.Pinned && run != "" && run != was.Run {
			outdated = append(outdated, path.Join(d.manifest.Module, modulesCache, m.Key))
		}
	}
	if err := d.tree.remove(outdated...); err != nil {
		return nil, err
	}
	installed, err := get()
	if err != nil {
		return nil, err
	}
	survey := d.Survey()
	if !installed {
		survey.Sure = false
		return survey, nil
	}
	downloads, err := d.downloads(survey)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(stamp{Calls: d.callsHash(survey), Run: run, Downloads: downloads})
	if err := errors.Join(err, os.MkdirAll(d.modules(), 0o755), create(filepath.Join(d.modules(), stampName), text, 0o644)); err != nil {
		return nil, err
	}
	return survey, copyFolder(d.modules(), shared)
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

func (d *Dir) callsHash(s *Survey) source.Hash {
	return source.HashOf([]byte(d.layout.modulesKey() + strings.Join(s.calls, "")))
}

func (d *Dir) installedFor(s *Survey, run string) bool {
	was := stampIn(d.modules())
	resolved := run == "" || run == was.Run || !slices.ContainsFunc(was.Downloads, func(m download) bool { return !m.Pinned })
	return s.Sure && !s.computed && was.Calls == d.callsHash(s) && resolved
}

// Downloaded returns the content of each remote module as it was downloaded, by the call that asks for it.
func (d *Dir) Downloaded() map[string]source.Hash {
	contents := map[string]source.Hash{}
	for _, m := range stampIn(d.modules()).Downloads {
		contents[m.Call] = m.Content
	}
	return contents
}

// HasDownloaded reports whether the installed modules are those that Downloaded once returned.
func (d *Dir) HasDownloaded(contents map[string]source.Hash) bool {
	return maps.Equal(d.Downloaded(), contents)
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

func renameIfThere(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// copyFolder replaces the folder to with a copy of from. If the process is killed, to is either complete or missing.
func copyFolder(from, to string) error {
	fresh, old := to+".new", to+".old"
	if err := errors.Join(os.RemoveAll(fresh), os.RemoveAll(old)); err != nil {
		return err
	}
	if err := os.CopyFS(fresh, os.DirFS(from)); err != nil {
		return err
	}
	if err := renameIfThere(to, old); err != nil {
		return err
	}
	return errors.Join(os.Rename(fresh, to), os.RemoveAll(old))
}
