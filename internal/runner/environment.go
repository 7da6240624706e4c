package runner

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
)

// leadPaths makes the relative paths of an environment mean what they would in the user's folder.
// A server's files are not the stack's, so there they stay inside the copy.
func (rn *Runner) leadPaths(env engine.Environment, places envpaths.Places) (envpaths.Result, error) {
	vars := env.Map()
	if rn.opts.Confine {
		return envpaths.Result{Env: vars}, nil
	}
	places.Stack, places.Configs = rn.opts.Dir, providerstore.ConfigFiles(vars, rn.opts.Dir)
	return envpaths.Lead(vars, places)
}

// emptyModuleIn returns the folder of a module that is no copy of the user's. It lies deep, for paths that start with "..".
func emptyModuleIn(scratch string) (tree, module string) {
	tree = filepath.Join(scratch, "tree")
	return tree, filepath.Join(tree, "_", "_", "_", "_", "_", "_", "_", "module")
}

// EmptyModuleEnv is the environment of an engine that runs in emptyModuleIn(scratch).
func (rn *Runner) EmptyModuleEnv(scratch string, deployment map[string]string) ([]string, error) {
	tree, module := emptyModuleIn(scratch)
	led, err := rn.leadPaths(engine.Environment{User: rn.opts.Env, Deployment: deployment}, envpaths.Places{Tree: tree, Dir: module})
	return engine.Environ(led.Env), err
}

// rebuild fills the unit's folder again, after a change to the spec.
func (s *Session) rebuild() error {
	if err := s.Folder.Build(s.spec); err != nil {
		return err
	}
	return s.useFolder()
}

// useFolder gives the engine the values and the environment that go with the folder as it was just built.
func (s *Session) useFolder() error {
	env := s.Target.environment(s.runner.opts.Env, s.deploymentEnv)
	env.Unset = s.Folder.Values().Unset
	root := s.Folder.Abs(relativeRoot(s.spec.Tree.Snapshot))
	s.Engine.Values, s.Engine.BackendOverride = s.Folder.Values(), s.Folder.BackendOverride()
	reads := sync.OnceValue(func() *filedeps.Answer { return s.Target.Tree.UnitReads(nil, s.Target.ForFiledeps(s.Target.Tree)) })
	led, err := s.runner.leadPaths(env, envpaths.Places{
		Module: filepath.Join(s.runner.opts.Dir, s.Target.Module.Dir), Dir: s.Folder.Module(), Tree: s.Folder.Tree(), Root: root,
		Refreshes: func(place string) bool { return s.refreshes(root, place, reads) },
	})
	s.Engine.Env, s.unreachable = gitcopy.Fence(engine.Environ(led.Env), s.Folder.Tree()), led.Unreachable
	return errors.Join(err, s.Folder.Borrow(led.Made))
}

// relativeRoot is the snapshot's root, from the stack's folder.
func relativeRoot(snap *source.Snapshot) string {
	rel, _ := filepath.Rel(snap.Dir, ".") // Dir is a local path
	return filepath.ToSlash(rel)
}

// refreshes reports whether a file that the environment names is read as it is now, as credentials must be.
// That holds if git ignores it, no step of the unit wrote it, and the code itself does not use it.
func (s *Session) refreshes(root, place string, reads func() *filedeps.Answer) bool {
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
func (s *Session) hideOverridden() {
	for name, text := range s.spec.Environment {
		if v := s.Target.Module.Variables[name]; v.Sensitive || v.Ephemeral {
			s.Target.Hide.Add(text)
		}
	}
}
