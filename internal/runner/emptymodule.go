package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/sandbox"
)

// InEmptyModule calls use with an engine session in a temporary module that has only the given files, and no state.
func (rn *Runner) InEmptyModule(bin install.Binary, files map[string][]byte, use func(*engine.Session) error) error {
	key, err := rn.host.SpoolKey()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(rn.opts.Temp, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(rn.opts.Temp, "module")
	if err != nil {
		return err
	}
	defer func() { _ = sandbox.Remove(dir) }()
	_, module := emptyModuleIn(dir)
	confine, err := rn.confinement(module)
	if err := errors.Join(err, os.MkdirAll(module, 0o700)); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(module, name), content, 0o600); err != nil {
			return err
		}
	}
	env, err := rn.EmptyModuleEnv(dir, nil)
	if err != nil {
		return err
	}
	k, err := keeper.Start(keeper.Config{Spool: dir, Recipient: key})
	if err != nil {
		return err
	}
	defer k.Close()
	return use(&engine.Session{Binary: bin, Keeper: k, Dir: module, Scratch: dir, Env: env, Hide: redact.New(), Confine: confine})
}

// emptyModuleIn returns the folders for InEmptyModule. The module is nested deep, so that paths which start with ".." stay
// in the tree.
func emptyModuleIn(scratch string) (tree, module string) {
	tree = filepath.Join(scratch, "tree")
	return tree, filepath.Join(tree, "_", "_", "_", "_", "_", "_", "_", "module")
}

// EmptyModuleEnv returns the environment, with a deployment's variables, for a session of InEmptyModule that has this
// scratch folder.
func (rn *Runner) EmptyModuleEnv(scratch string, deployment map[string]string) ([]string, error) {
	tree, module := emptyModuleIn(scratch)
	resolved, err := rn.resolveEnvPaths(engine.Environment{User: rn.opts.Env, Deployment: deployment}, envpaths.Places{Tree: tree, Dir: module})
	return engine.Environ(resolved.Env), err
}
