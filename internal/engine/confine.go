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
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/sandbox"
)

// Confinement restricts a session whose module is not trusted, as on a server.
type Confinement struct {
	// Tree holds the module. The engine may write there, but not in Scratch, which must lie outside.
	Tree string
	// Policy is nil if there is no sandbox. Symbolic links that point outside Tree are still removed.
	Policy *sandbox.Policy
	Config CLIConfig
	// Read lists the other paths that the commands must read, such as providers.
	Read []string
}

// Shares reports whether a path is one that the operator has opened to all stacks.
func (c *Confinement) Shares(path string) bool {
	return c.Policy != nil && c.Policy.Shares(path)
}

// run runs a command. For an untrusted module it uses the sandbox, and then sanitizes the tree.
func (s *Session) run(ctx context.Context, c keeper.Command) (exit keeper.Exit, err error) {
	if s.Confine == nil {
		return s.Keeper.Run(ctx, c)
	}
	write := []string{s.Confine.Tree}
	if c.Args[0] == "plan" { // Landlock can grant access only to a file that exists
		write = append(write, s.planFile())
		if err := os.WriteFile(s.planFile(), nil, 0o600); err != nil {
			return exit, err
		}
	}
	c.Sandbox, c.Env, err = s.sandboxRules(c.Path, c.Env, write)
	if err != nil {
		return exit, err
	}
	exit, err = s.Keeper.Run(ctx, c)
	if errors.Is(err, keeper.ErrLost) {
		return exit, err
	}
	return exit, errors.Join(err, s.Confine.sanitize(s.Dir))
}

// Enclose puts a program other than the engine in the session's sandbox, if there is one.
func (s *Session) Enclose(cmd *exec.Cmd) error {
	if s.Confine == nil || s.Confine.Policy == nil {
		return nil
	}
	rules, env, err := s.sandboxRules(cmd.Path, append(slices.Clone(cmd.Env), "TMPDIR="+s.home()), nil)
	if err == nil {
		cmd.Dir, cmd.Env = s.Dir, env
		rules.Apply(cmd)
	}
	return err
}

func (s *Session) home() string { return filepath.Join(s.Scratch, "home") }

func (s *Session) configFile() string { return filepath.Join(s.Scratch, "cli.tfrc") }

// sandboxRules returns the rules and the environment for one sandboxed program. It makes a new, empty home folder each
// time, so that no command can leave settings for the next.
func (s *Session) sandboxRules(program string, env, write []string) (*sandbox.Rules, []string, error) {
	c := s.Confine
	if c.Policy == nil {
		return nil, env, nil
	}
	config, text := s.configFile(), slices.Concat(c.Config.Text, s.Login.config())
	if err := errors.Join(sandbox.Remove(s.home()), os.Mkdir(s.home(), 0o700), os.WriteFile(config, text, 0o600)); err != nil {
		return nil, nil, err
	}
	tokens := slices.DeleteFunc(slices.Clone(s.Private), func(name string) bool { return filepath.Dir(name) != s.Scratch })
	rules, err := c.Policy.Rules(slices.Concat([]string{program, config, s.planFile(), s.stateFile(), s.valuesFile()}, tokens, c.Config.Mirrors, c.Read), append(write, s.home()))
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return strings.HasPrefix(pair, "XDG_") || strings.HasPrefix(pair, "TF_PLUGIN_CACHE_DIR=") && !strings.HasPrefix(pair, "TF_PLUGIN_CACHE_DIR="+c.Tree)
	})
	return rules, append(env, "HOME="+s.home(), "TF_CLI_CONFIG_FILE="+config, "GIT_CONFIG_NOSYSTEM=1"), err
}

// sanitize makes the tree safe for Terrace to read after untrusted code has run in it. It removes pipes, sockets and
// symbolic links that point outside the tree, and restores the owner's permissions. The links to providers stay, since
// only the engine reads through them.
func (c *Confinement) sanitize(module string) error {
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
			return ensureMode(name, e, 0o700)
		case e.Type().IsRegular():
			return ensureMode(name, e, 0o400)
		case e.Type() == fs.ModeSymlink:
			target, err := filepath.EvalSymlinks(name)
			if fspath.Within(filepath.Join(data, "providers"), filepath.Dir(name)) ||
				err == nil && (fspath.Within(tree, target) || filepath.Dir(name) == filepath.Join(data, "modules") && c.Shares(target)) {
				return nil
			}
		}
		return os.Remove(name)
	})
}

func ensureMode(name string, e fs.DirEntry, least fs.FileMode) error {
	info, err := e.Info()
	if err != nil || info.Mode()&least == least {
		return err
	}
	return os.Chmod(name, info.Mode().Perm()|least)
}
