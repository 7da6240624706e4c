package workdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
)

// What init leaves in the module's folder.
const (
	backendCache   = dataDir + "/terraform.tfstate"
	workspaceCache = dataDir + "/environment"
	modulesCache   = dataDir + "/modules"
	modulesList    = modulesCache + "/modules.json"
	providersGlob  = dataDir + "/providers/*/*/*/*/*"
)

// initRecord says what the last init was made from, and what it made.
type initRecord struct {
	Fingerprint     source.Hash
	Modules         []string // the folders of the child modules
	Providers       []string // the folders of the providers, from the module's
	ComputedSources bool     // a module's source or version is an expression
	LockIn, LockOut []byte
}

// Ready reports whether the .terraform of an earlier step is still valid for this build, so that init can be skipped.
func (d *Dir) Ready() bool { return d.ready }

// reuseInit works out the value of Ready. If init can be skipped, it restores the lock file that init made. If not, it
// removes what would mislead the next init.
func (d *Dir) reuseInit(l *layout, previous manifest) (bool, error) {
	record := load[initRecord](d.metadata, initName)
	ready := l.Unit.Backend == nil && record.Fingerprint == l.fingerprint(record) && d.installed(record) &&
		(bytes.Equal(l.lock, record.LockIn) || bytes.Equal(l.lock, record.LockOut))
	lock := l.lock
	if ready {
		lock = record.LockOut
	}
	if len(lock) > 0 {
		l.put(path.Join(l.module, lockName), item{role: generated, content: lock, perm: l.lockMode()})
	}
	if ready {
		return true, nil
	}
	if err := os.Remove(d.metadata.path(initName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	stale := []string{path.Join(l.module, backendCache), path.Join(l.module, workspaceCache)}
	if previous.Workspace != l.workspace() {
		stale = append(stale, path.Join(l.module, modulesCache))
	}
	return false, d.tree.remove(stale...)
}

// installed reports whether all that the recorded init made is still there.
func (d *Dir) installed(record initRecord) bool {
	dirs := slices.Clone(record.Providers)
	for _, dir := range record.Modules {
		if rest := fspath.Relative(d.manifest.Module, dir); strings.HasPrefix(rest, modulesCache+"/") {
			dirs = append(dirs, rest)
		}
	}
	if len(record.Modules) > 0 {
		dirs = append(dirs, modulesCache)
	}
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		entries, err := os.ReadDir(filepath.Join(d.Module(), dir))
		return err != nil || len(entries) == 0
	})
}

// fingerprint hashes everything that init reads, except the lock file.
func (l *layout) fingerprint(record initRecord) source.Hash {
	lines := []string{fmt.Sprintf("%s %s %q %q", l.Engine, l.EngineVersion, l.module, l.workspace())}
	if record.ComputedSources {
		lines = append(lines, string(l.static))
	}
	for p, it := range l.items {
		isTest := strings.Contains(p, ".tftest.") || strings.Contains(p, ".tofutest.")
		switch {
		case isTest && strings.HasPrefix(p, l.module+"/"),
			source.IsConfig(p) && !it.late && (path.Dir(p) == l.module || slices.Contains(record.Modules, path.Dir(p))):
			target, _ := l.targetOf(p)
			lines = append(lines, p+" "+target.key())
		case it.link != "" && it.role == fromSource: // init records where a linked folder led
			lines = append(lines, p+" "+it.link)
		}
	}
	slices.Sort(lines)
	return source.HashOf([]byte(strings.Join(lines, "\x00")))
}

// Initialized adapts the child modules that init found, and records the init for Ready.
// Call it after Build and a successful init, or after Build when Ready.
func (d *Dir) Initialized() error {
	if d.layout == nil {
		return errors.New("the unit's folder was not built")
	}
	children, err := d.children()
	if err != nil {
		return err
	}
	record := initRecord{LockIn: d.layout.lock}
	b := builder{d.tree, d.metadata, d.layout, d.index}
	for _, child := range children {
		files, err := readConfigs(child.dir, d.layout.Engine)
		if err != nil {
			return err
		}
		if err := errors.Join(b.setWorkspace(child, files), b.addOffered(files)); err != nil {
			return err
		}
		record.ComputedSources = record.ComputedSources || slices.ContainsFunc(files, (*config).computesSources)
		if child.path != d.manifest.Module && child.path != "" {
			record.Modules = append(record.Modules, child.path)
		}
	}
	if err := d.metadata.saveIndex(d.index); err != nil || d.ready {
		return err
	}
	record.LockOut, err = d.LockFile()
	if err != nil {
		return err
	}
	installed, _ := fs.Glob(os.DirFS(d.Module()), providersGlob) // the pattern is well formed
	record.Providers = slices.DeleteFunc(installed, func(p string) bool { return strings.HasSuffix(p, ".lock") })
	record.Fingerprint = d.layout.fingerprint(record)
	return save(d.metadata, initName, record)
}

// child is the folder of a module that init found.
type child struct {
	key  string
	dir  string // absolute and free of links
	path string // "" if it is outside the tree
}

// children lists each folder once, the root module's first.
func (d *Dir) children() ([]child, error) {
	var list struct{ Modules []struct{ Key, Dir string } }
	raw, err := d.tree.read(path.Join(d.manifest.Module, modulesList))
	if err == nil {
		err = json.Unmarshal(raw, &list)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the engine's list of modules: %w", err)
	}
	tree, err := filepath.EvalSymlinks(d.tree.abs("."))
	if err != nil {
		return nil, err
	}
	children := []child{{dir: filepath.Join(tree, d.manifest.Module), path: d.manifest.Module}}
	for _, m := range list.Modules {
		if !filepath.IsAbs(m.Dir) {
			m.Dir = filepath.Join(d.Module(), m.Dir)
		}
		// The list keeps modules that are no longer called, and their folders may be gone.
		dir, err := filepath.EvalSymlinks(m.Dir)
		if err != nil || slices.ContainsFunc(children, func(c child) bool { return c.dir == dir }) {
			continue
		}
		c := child{key: m.Key, dir: dir}
		if p := fspath.Relative(tree, dir); isLocal(p) {
			c.path = p
		}
		children = append(children, c)
	}
	return children, nil
}
