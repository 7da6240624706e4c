package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/sandbox"
)

// Confinement is how a session treats a module that is not the operator's.
type Confinement struct {
	// Tree holds the module. The engine may write there, but not in Scratch, which must lie outside.
	Tree string
	// Policy is nil if there is no sandbox; links that leave Tree are removed all the same.
	Policy *sandbox.Policy
	Config CLIConfig
	// Read is what else the commands need, such as providers.
	Read []string
}

// Shares reports whether a path is one that the operator has opened to all stacks.
func (c *Confinement) Shares(path string) bool {
	return c.Policy != nil && c.Policy.Shares(path)
}

// run runs a command, and leaves nothing in the tree that could mislead Terrace.
func (s *Session) run(ctx context.Context, c keeper.Command) (exit keeper.Exit, err error) {
	if s.Confine == nil {
		return s.Keeper.Run(ctx, c)
	}
	write := []string{s.Confine.Tree}
	if c.Args[0] == "plan" { // a right to a file needs the file
		write = append(write, s.planFile())
		if err := os.WriteFile(s.planFile(), nil, 0o600); err != nil {
			return exit, err
		}
	}
	c.Sandbox, c.Env, err = s.enclose(c.Path, c.Env, write)
	if err != nil {
		return exit, err
	}
	exit, err = s.Keeper.Run(ctx, c)
	if errors.Is(err, keeper.ErrLost) {
		return exit, err
	}
	return exit, errors.Join(err, s.Confine.disarm(s.Dir))
}

// Enclose puts a program other than the engine in the session's sandbox, if there is one.
func (s *Session) Enclose(cmd *exec.Cmd) error {
	if s.Confine == nil || s.Confine.Policy == nil {
		return nil
	}
	rules, env, err := s.enclose(cmd.Path, append(slices.Clone(cmd.Env), "TMPDIR="+s.home()), nil)
	if err == nil {
		cmd.Dir, cmd.Env = s.Dir, env
		rules.Apply(cmd)
	}
	return err
}

func (s *Session) home() string { return filepath.Join(s.Scratch, "home") }

// enclose makes an empty home for each command, so that none is configured by an earlier one.
func (s *Session) enclose(program string, env, write []string) (*sandbox.Rules, []string, error) {
	c := s.Confine
	if c.Policy == nil {
		return nil, env, nil
	}
	config := filepath.Join(s.Scratch, "cli.tfrc")
	if err := errors.Join(sandbox.Remove(s.home()), os.Mkdir(s.home(), 0o700), os.WriteFile(config, c.Config.Text, 0o600)); err != nil {
		return nil, nil, err
	}
	tokens := slices.DeleteFunc(slices.Clone(s.Private), func(name string) bool { return filepath.Dir(name) != s.Scratch })
	rules, err := c.Policy.Rules(slices.Concat([]string{program, config, s.planFile(), s.stateFile(), s.valuesFile()}, tokens, c.Config.Mirrors, c.Read), append(write, s.home()))
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return strings.HasPrefix(pair, "XDG_") || strings.HasPrefix(pair, "TF_PLUGIN_CACHE_DIR=") && !strings.HasPrefix(pair, "TF_PLUGIN_CACHE_DIR="+c.Tree)
	})
	return rules, append(env, "HOME="+s.home(), "TF_CLI_CONFIG_FILE="+config, "GIT_CONFIG_NOSYSTEM=1"), err
}

// disarm removes pipes, sockets and the links that do not end in the tree, and opens what was closed.
// Nothing reads through a unit's links to providers but the engine.
func (c *Confinement) disarm(module string) error {
	tree, err := filepath.EvalSymlinks(c.Tree)
	if err != nil {
		return err
	}
	data := filepath.Join(tree, strings.TrimPrefix(module, c.Tree), ".terraform")
	return filepath.WalkDir(tree, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir():
			return permit(name, e, 0o700)
		case e.Type().IsRegular():
			return permit(name, e, 0o400)
		case e.Type() == fs.ModeSymlink:
			target, err := filepath.EvalSymlinks(name)
			if sandbox.Within(filepath.Join(data, "providers"), filepath.Dir(name)) ||
				err == nil && (sandbox.Within(tree, target) || filepath.Dir(name) == filepath.Join(data, "modules") && c.Shares(target)) {
				return nil
			}
		}
		return os.Remove(name)
	})
}

func permit(name string, e fs.DirEntry, least fs.FileMode) error {
	info, err := e.Info()
	if err != nil || info.Mode()&least == least {
		return err
	}
	return os.Chmod(name, info.Mode().Perm()|least)
}
