package pipeline

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/stack"
)

// settle refuses safeguards that could not be kept.
func (o *Options) settle() error {
	if cwd, err := os.Getwd(); err == nil && (o.Confine || o.Sandbox != nil) {
		o.Env = envpaths.Absolute(o.Env, cwd) // or the operator's paths would lead into the stack's files
	}
	if err := CheckProviders(o.Providers); err != nil || o.Sandbox == nil {
		return err
	}
	o.Confine = true
	return errors.Join(sandbox.Available(), o.Sandbox.Check())
}

// readsOnly reports whether a session with this note has no business writing state.
func readsOnly(note string) bool {
	return slices.Contains([]string{"plan", noteSpeculative, "validate", "pull", "providers lock"}, note)
}

// checkovCache is not shared between stacks that do not trust each other.
func (p *Pipeline) checkovCache() string {
	if p.Confine {
		return filepath.Join(p.Cache, "checkov-stacks", p.Store.ID)
	}
	return filepath.Join(p.Cache, "checkov")
}

// confinement returns what binds an engine that works in tree, or nil if the files are the operator's.
func (p *Pipeline) confinement(tree string) (_ *engine.Confinement, err error) {
	if !p.Confine {
		return nil, nil
	}
	c := &engine.Confinement{Tree: tree, Policy: p.Sandbox, Read: sandbox.Certificates(p.Env)}
	if p.Sandbox != nil {
		c.Config, err = p.cliConfig()
	}
	return c, err
}

func (p *Pipeline) checkEnv(dep *stack.Deployment, env map[string]string) error {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if p.Confine && sandbox.Reserved(name) {
			diags = append(diags, ReservedVariable(name).At(dep.Pos))
		}
	}
	return diags.Err()
}

// ReservedVariable is the refusal of a name that only a server's operator may set.
func ReservedVariable(name string) diag.Diagnostic {
	return diag.Errorf("A stack cannot set "+name+" here",
		"It decides which code runs, or where that comes from. Leave it out of env and the secrets, and ask the server's operator to set it.")
}

func (p *Pipeline) checkBackend(b *stack.Backend) error {
	if p.Confine && b != nil && b.Type == "local" {
		return diag.Errorf("A stack cannot use the local backend here",
			"Its path would lead into the server's files. Remove the backend block to keep state in the store, or name a remote backend.").At(b.Pos)
	}
	return nil
}

// localSource matches a module source that is an absolute path or a file URL, after any getter such as git::.
var localSource = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:[a-z0-9]+::)?(?:file:(?://[^/]*)?([^?]*)|((?:[a-z]:)?[/\\][^?]*))`)
})

func (p *Pipeline) checkSource(source string) *diag.Diagnostic {
	if m := localSource().FindStringSubmatch(source); p.Confine && m != nil {
		return p.checkModuleFolder(m[1] + m[2])
	}
	return nil
}

func (p *Pipeline) checkModuleFolder(folder string) *diag.Diagnostic {
	if p.Sandbox != nil && filepath.IsAbs(folder) && p.Sandbox.Shares(folder) {
		return nil
	}
	return new(diag.Errorf("A module lies outside the repository",
		"%s is on the server's disk. Give a relative path within the repository, or a git or registry address.", folder))
}

// beforeInit clears what a plan of this session has left for the engine, and checks what init is about to read.
func (s *session) beforeInit() error {
	if _, err := os.Lstat(filepath.Join(s.Dir, "terraform.d")); err == nil && len(s.p.Providers) > 0 {
		return diag.Errorf("A module cannot bring its own providers here",
			"Those in terraform.d could go by any name, and only listed ones may run. Remove that folder.").At(s.t.Pos)
	}
	if !s.p.Confine {
		return nil
	}
	if b := s.t.Backend; b != nil {
		for _, name := range b.ConfigFiles {
			if !sandbox.Within(s.dir.Tree(), s.dir.Abs(name)) {
				return diag.Errorf("A backend's settings lie outside the repository", "Move %s into it.", name).At(s.t.Pos)
			}
		}
	}
	if err := errors.Join(s.dir.Uninstall(), s.dir.Unready()); err != nil {
		return err
	}
	return s.checkInstalled()
}

// checkInstalled refuses modules that come from the server's own disk.
func (s *session) checkInstalled() error {
	if !s.p.Confine {
		return nil
	}
	outside, err := s.dir.Outside()
	if err != nil {
		return err
	}
	for _, m := range outside {
		if refusal := s.p.checkModuleFolder(m.Text); refusal != nil {
			return refusal.At(m.Pos)
		}
	}
	for _, m := range s.dir.Sources() {
		if refusal := s.p.checkSource(m.Text); refusal != nil {
			return refusal.At(m.Pos)
		}
	}
	return nil
}

// checkout returns the nearest folder, from dir upwards and by name alone, that is a git checkout; or else "".
func checkout(dir string) string {
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// leaves reports whether a path that exists leads out of a folder.
func leaves(folder, path string) bool {
	folder, badFolder := filepath.EvalSymlinks(folder)
	path, badPath := filepath.EvalSymlinks(path)
	return badPath == nil && (badFolder != nil || !sandbox.Within(folder, path))
}

func (p *Pipeline) fence() string {
	if top := checkout(p.Dir); top != "" {
		return top
	}
	return p.Dir
}

// checkFolders refuses a stack's folder, or one of types, that a link leads out of its repository.
func (p *Pipeline) checkFolders() error {
	if !p.Confine {
		return nil
	}
	// The link may lead to another checkout, so every one around it counts.
	for top := checkout(p.Dir); top != ""; top = checkout(filepath.Dir(top)) {
		if err := refuseLink(top, p.Dir); err != nil {
			return err
		}
	}
	for _, folder := range p.Types {
		if sandbox.Within(p.fence(), folder) { // else it is the operator's own
			if err := p.checkLinksIn(folder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pipeline) checkLinksIn(folder string) error {
	top := p.fence()
	return filepath.WalkDir(folder, func(name string, _ fs.DirEntry, _ error) error { return refuseLink(top, name) })
}

func refuseLink(top, path string) error {
	if !leaves(top, path) {
		return nil
	}
	name, _ := filepath.Rel(top, path)
	return diag.Errorf("A link leads out of the repository", "Replace it with the files themselves.").At(diag.Pos{File: filepath.ToSlash(name)})
}

// readBeside reads a file that the stack names but that no snapshot holds.
func (p *Pipeline) readBeside(file string) ([]byte, error) {
	if p.Confine && leaves(p.fence(), file) {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(file)
}
