package pipeline

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/gitcopy"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
)

// environment is that of the target's engine. A run keeps the TF_VAR_ values that it began with, so its
// programs see what its plan did, from whichever shell it is approved or destroyed.
func (t *target) environment(user []string, deployment map[string]string) engine.Environment {
	env := engine.Environment{User: user, Given: map[string]string{}, Deployment: deployment}
	for _, g := range t.basis.Given {
		if g.Origin.Kind == stack.FromEnvironment {
			env.Given[g.Name] = g.Text
		}
	}
	return env
}

// leadPaths makes the relative paths of an environment mean what they would in the user's folder.
// A server's files are not the stack's, so there they stay inside the copy.
func (o *Options) leadPaths(env engine.Environment, places envpaths.Places) (envpaths.Result, error) {
	vars := env.Map()
	if o.Confine {
		return envpaths.Result{Env: vars}, nil
	}
	places.Stack, places.Configs = o.Dir, providerstore.ConfigFiles(vars, o.Dir)
	return envpaths.Lead(vars, places)
}

// emptyModuleIn returns the folder of a module that is no copy of the user's. It lies deep, for paths that start with "..".
func emptyModuleIn(scratch string) (tree, module string) {
	tree = filepath.Join(scratch, "tree")
	return tree, filepath.Join(tree, "_", "_", "_", "_", "_", "_", "_", "module")
}

// emptyModuleEnv is the environment of an engine that runs in emptyModuleIn(scratch).
func (o *Options) emptyModuleEnv(scratch string, deployment map[string]string) ([]string, error) {
	tree, module := emptyModuleIn(scratch)
	led, err := o.leadPaths(engine.Environment{User: o.Env, Deployment: deployment}, envpaths.Places{Tree: tree, Dir: module})
	return engine.Environ(led.Env), err
}

// rebuild fills the unit's folder again, after a change to the spec.
func (s *session) rebuild() error {
	if err := s.dir.Build(s.spec); err != nil {
		return err
	}
	return s.useFolder()
}

// useFolder gives the engine the values and the environment that go with the folder as it was just built.
func (s *session) useFolder() error {
	env := s.t.environment(s.p.Env, s.deploymentEnv)
	env.Unset = s.dir.Values().Unset
	root := s.dir.Abs(relativeRoot(s.spec.Tree.Snapshot))
	s.Values, s.BackendOverride = s.dir.Values(), s.dir.BackendOverride()
	reads := sync.OnceValue(func() *filedeps.Answer { return s.t.src.Tree.UnitReads(nil, s.t.ForFiledeps(s.t.src.Tree)) })
	led, err := s.p.leadPaths(env, envpaths.Places{
		Module: filepath.Join(s.p.Dir, s.t.Module.Dir), Dir: s.dir.Module(), Tree: s.dir.Tree(), Root: root,
		Refreshes: func(place string) bool { return s.refreshes(root, place, reads) },
	})
	s.Env, s.unreachable = gitcopy.Fence(engine.Environ(led.Env), s.dir.Tree()), led.Unreachable
	return errors.Join(err, s.dir.Borrow(led.Made))
}

// relativeRoot is the snapshot's root, from the stack's folder.
func relativeRoot(snap *source.Snapshot) string {
	rel, _ := filepath.Rel(snap.Dir, ".") // Dir is a local path
	return filepath.ToSlash(rel)
}

// refreshes reports whether a file that the environment names is read as it is now, as credentials must be.
// That holds if git ignores it, no step of the unit wrote it, and the code itself does not use it.
func (s *session) refreshes(root, place string, reads func() *filedeps.Answer) bool {
	rel, _ := filepath.Rel(root, place)
	name, tree := filepath.ToSlash(rel), s.spec.Tree
	if !slices.ContainsFunc(tree.Snapshot.Ignored, func(f source.IgnoredFile) bool { return f.Path == name }) ||
		slices.ContainsFunc(s.spec.Kept, func(f written.File) bool { return f.Path == name }) {
		return false
	}
	if mayBeProgram(place) { // that is part of what was planned
		return false
	}
	used := reads()
	return !slices.ContainsFunc(slices.Concat(used.Sought, used.Writes), func(p filedeps.Place) bool { return p.Has(name) })
}

// mayBeProgram looks beyond the mode, since local_file makes a kubeconfig executable unless it is told otherwise.
func mayBeProgram(file string) bool {
	info, err := os.Stat(file)
	if err != nil || info.Mode()&0o100 == 0 {
		return err != nil
	}
	content, err := os.ReadFile(file)
	return err != nil || bytes.HasPrefix(content, []byte("#!")) || bytes.Contains(content, []byte{0}) || filepath.Ext(file) == ".sh"
}

// hideOverridden hides what TF_VAR_ says for a secret variable, since programs see that even if another value wins.
func (s *session) hideOverridden() {
	for name, text := range s.spec.Environment {
		if v := s.t.Module.Variables[name]; v.Sensitive || v.Ephemeral {
			s.t.hide.Add(text)
		}
	}
}
