package runner

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/stack"
)

// confinement returns what binds an engine that works in tree, or nil if the files are the operator's.
func (rn *Runner) confinement(tree string) (_ *engine.Confinement, err error) {
	if !rn.opts.Confine {
		return nil, nil
	}
	c := &engine.Confinement{Tree: tree, Policy: rn.opts.Sandbox, Read: sandbox.Certificates(rn.opts.Env)}
	if rn.opts.Sandbox != nil {
		c.Config, err = rn.cliConfig()
	}
	return c, err
}

func (rn *Runner) CheckEnv(dep *stack.Deployment, env map[string]string) error {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if rn.opts.Confine && sandbox.Reserved(name) {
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

func (rn *Runner) CheckBackend(b *stack.Backend) error {
	if rn.opts.Confine && b != nil && b.Type == "local" {
		return diag.Errorf("A stack cannot use the local backend here",
			"Its path would lead into the server's files. Remove the backend block to keep state in the store, or name a remote backend.").At(b.Pos)
	}
	return nil
}

// localSource matches a module source that is an absolute path or a file URL, after any getter such as git::.
var localSource = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:[a-z0-9]+::)?(?:file:(?://[^/]*)?([^?]*)|((?:[a-z]:)?[/\\][^?]*))`)
})

func (rn *Runner) CheckSource(source string) *diag.Diagnostic {
	if m := localSource().FindStringSubmatch(source); rn.opts.Confine && m != nil {
		return rn.checkModuleFolder(m[1] + m[2])
	}
	return nil
}

func (rn *Runner) checkModuleFolder(folder string) *diag.Diagnostic {
	if rn.opts.Sandbox != nil && filepath.IsAbs(folder) && rn.opts.Sandbox.Shares(folder) {
		return nil
	}
	return new(diag.Errorf("A module lies outside the repository",
		"%s is on the server's disk. Give a relative path within the repository, or a git or registry address.", folder))
}

// beforeInit clears what a plan of this session has left for the engine, and checks what init is about to read.
func (s *Session) beforeInit() error {
	if _, err := os.Lstat(filepath.Join(s.Engine.Dir, "terraform.d")); err == nil && len(s.runner.opts.Providers) > 0 {
		return diag.Errorf("A module cannot bring its own providers here",
			"Those in terraform.d could go by any name, and only listed ones may run. Remove that folder.").At(s.Target.Pos)
	}
	if !s.runner.opts.Confine {
		return nil
	}
	if b := s.Target.Backend; b != nil {
		for _, name := range b.ConfigFiles {
			if !fspath.Within(s.Folder.Tree(), s.Folder.Abs(name)) {
				return diag.Errorf("A backend's settings lie outside the repository", "Move %s into it.", name).At(s.Target.Pos)
			}
		}
	}
	if err := errors.Join(s.Folder.Uninstall(), s.Folder.Unready()); err != nil {
		return err
	}
	return s.checkInstalled()
}

// checkInstalled refuses modules that come from the server's own disk.
func (s *Session) checkInstalled() error {
	if !s.runner.opts.Confine {
		return nil
	}
	outside, err := s.Folder.Outside()
	if err != nil {
		return err
	}
	for _, m := range outside {
		if refusal := s.runner.checkModuleFolder(m.Text); refusal != nil {
			return refusal.At(m.Pos)
		}
	}
	for _, m := range s.Folder.Sources() {
		if refusal := s.runner.CheckSource(m.Text); refusal != nil {
			return refusal.At(m.Pos)
		}
	}
	return nil
}
