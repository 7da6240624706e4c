package pipeline

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/engine/providerstore"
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

// leadPaths makes the relative paths of an environment mean what they would in the user's folder, and warns
// of those that cannot. A server's files are not the stack's, so there they stay inside the copy.
func (o *Options) leadPaths(env engine.Environment, places envpaths.Places) ([]string, diag.List, error) {
	if o.Confine {
		return env.List(), nil, nil
	}
	vars := env.Map()
	places.Stack, places.Configs = o.Dir, providerstore.ConfigFiles(vars, o.Dir)
	vars, unreachable, err := envpaths.Lead(vars, places)
	var warnings diag.List
	for _, u := range unreachable {
		warnings = append(warnings, diag.Warnf("A relative path leads out of the private copy",
			"%s names %s, which lies too far above the repository for the engine to find it there. Write it as an absolute path.", u.File, u.Path))
	}
	return engine.Environ(vars), warnings, err
}

// emptyModuleIn returns the folder of a module that is no copy of the user's. It lies deep, for paths that start with "..".
func emptyModuleIn(scratch string) (tree, module string) {
	tree = filepath.Join(scratch, "tree")
	return tree, filepath.Join(tree, "_", "_", "_", "_", "_", "_", "_", "module")
}

// emptyModuleEnv is the environment of an engine that runs in emptyModuleIn(scratch).
func (o *Options) emptyModuleEnv(scratch string, deployment map[string]string) ([]string, error) {
	tree, module := emptyModuleIn(scratch)
	env, _, err := o.leadPaths(engine.Environment{User: o.Env, Deployment: deployment}, envpaths.Places{Tree: tree, Dir: module})
	return env, err
}

// rebuild fills the unit's folder again, after a change to the spec.
func (s *session) rebuild() error {
	if err := s.dir.Build(s.spec); err != nil {
		return err
	}
	return s.useFolder()
}

// useFolder gives the engine the values and the environment that go with the folder as it was just built.
func (s *session) useFolder() (err error) {
	env := s.t.environment(s.p.Env, s.deploymentEnv)
	env.Unset = s.dir.Values().Unset
	root := s.dir.Abs(relativeRoot(s.spec.Tree.Snapshot))
	s.Values, s.BackendOverride = s.dir.Values(), s.dir.BackendOverride()
	s.Env, s.unreachable, err = s.p.leadPaths(env, envpaths.Places{
		Module: filepath.Join(s.p.Dir, s.t.Module.Dir), Dir: s.dir.Module(), Tree: s.dir.Tree(), Root: root,
		Refreshes: func(place string) bool { return s.refreshes(root, place) },
	})
	s.Env = gitcopy.Fence(s.Env, s.dir.Tree())
	return err
}

// relativeRoot is the snapshot's root, from the stack's folder.
func relativeRoot(snap *source.Snapshot) string {
	rel, _ := filepath.Rel(snap.Dir, ".") // Dir is a local path
	return filepath.ToSlash(rel)
}

// refreshes reports whether a file that the environment names is read as it is now, as credentials must be.
// That holds if git ignores it, no step of the unit wrote it, and neither code nor inputs name it.
func (s *session) refreshes(root, place string) bool {
	rel, _ := filepath.Rel(root, place)
	name, tree := filepath.ToSlash(rel), s.spec.Tree
	if !slices.ContainsFunc(tree.Snapshot.Ignored, func(f source.IgnoredFile) bool { return f.Path == name }) ||
		slices.ContainsFunc(s.spec.Kept, func(f written.File) bool { return f.Path == name }) {
		return false
	}
	texts := append(s.dir.Survey().Texts, s.dir.Values().File)
	return !slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte(filepath.Base(place))) })
}

// hideOverridden hides what TF_VAR_ says for a secret variable, since programs see that even if another value wins.
func (s *session) hideOverridden() {
	for name, text := range s.spec.Environment {
		if v := s.t.Module.Variables[name]; v.Sensitive || v.Ephemeral {
			s.t.hide.Add(text)
		}
	}
}
