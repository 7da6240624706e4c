package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// repository is a git working tree.
type repository struct {
	top string
	// uncommitted are the untracked files that selectFiles has found, by absolute path.
	uncommitted []string
}

// RedirectsGit reports whether a variable would point git at another repository. Git sets such variables inside its hooks.
func RedirectsGit(name string) bool {
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_CONFIG", "GIT_NAMESPACE",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE":
		return true
	}
	return false
}

// GitCommand prepares git to work on the repository at dir, in English and with no prompt.
func GitCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return RedirectsGit(name)
	}), "LC_ALL=C", "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// git runs a local command, with no optional locks and no pathspec magic.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	return gitReading(ctx, dir, nil, args...)
}

// gitReading is git with a standard input.
func gitReading(ctx context.Context, dir string, stdin io.Reader, args ...string) (string, error) {
	options := []string{"--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"}
	cmd := GitCommand(ctx, dir, append(options, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil && stderr.Len() > 0 {
		return "", diag.Errorf("Git cannot read the repository", "git %s, in %s: %s", args[0], dir, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// ScratchObjects returns a variable with which git reads the objects of the repository at dir, but writes new ones into scratch.
func ScratchObjects(ctx context.Context, dir, scratch string) (variable string, err error) {
	own, err := git(ctx, dir, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return "", err
	}
	info := filepath.Join(scratch, "objects", "info")
	if err := errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "alternates"), []byte(own), 0o600)); err != nil {
		return "", cacheError(err)
	}
	return "GIT_OBJECT_DIRECTORY=" + filepath.Dir(info), nil
}

// findRepository returns the working tree around dir; nil if there is none, or no git to read it.
func findRepository(ctx context.Context, dir string) (*repository, error) {
	out, err := git(ctx, dir, "rev-parse", "--show-cdup")
	if errors.Is(err, exec.ErrNotFound) || err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil, nil //nolint:nilnil // no repository is not a fault
	}
	if err != nil {
		return nil, err
	}
	return &repository{top: filepath.Join(dir, strings.TrimSpace(out))}, nil
}

// selectFiles selects what git does not ignore, and describes the commit.
func (r *repository) selectFiles(ctx context.Context, sel *selection) (Commit, error) {
	commit, err := r.head(ctx)
	if err != nil {
		return Commit{}, err
	}
	commit.Dirty, err = r.selectUnignored(ctx, sel)
	if err != nil {
		return Commit{}, err
	}
	if !commit.Dirty {
		// A stack that git ignores is in no commit.
		commit.Dirty = commit.ID == "" || !sel.holdsAnyIn(sel.stackDir)
	}
	return commit, nil
}

func (r *repository) head(ctx context.Context) (Commit, error) {
	out, err := git(ctx, r.top, "log", "-1", "--ignore-missing", "--encoding=UTF-8", "--format=%H%x00%an%x00%s", "HEAD", "--")
	if err != nil {
		return Commit{}, err
	}
	fields := strings.SplitN(strings.TrimRight(out, "\n"), "\x00", 3)
	if len(fields) < 3 {
		return Commit{}, nil
	}
	return Commit{ID: fields[0], Author: fields[1], Subject: fields[2]}, nil
}

// selectUnignored selects tracked and untracked files, those of submodules too, and reports whether any is uncommitted.
func (r *repository) selectUnignored(ctx context.Context, sel *selection) (dirty bool, err error) {
	tracked, err := r.list(ctx, "ls-files", "-z", "--cached")
	if err != nil {
		return false, err
	}
	untracked, err := r.untracked(ctx)
	if err != nil {
		return false, err
	}
	changes, err := r.list(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
	if err != nil {
		return false, err
	}
	for _, line := range changes {
		p := filepath.Join(r.top, line[len("XY "):])
		if sel.isStateFile(p) {
			sel.editedStates = append(sel.editedStates, p)
			continue
		}
		dirty = dirty || sel.admits(p)
	}
	for i, name := range slices.Concat(tracked, untracked) {
		p := filepath.Join(r.top, name)
		if sel.isStateFile(p) {
			if i < len(tracked) || sel.allTracked {
				sel.noteTracked(p)
			}
			continue
		}
		if !sel.admits(p) {
			continue
		}
		if i >= len(tracked) {
			dirty, r.uncommitted = true, append(r.uncommitted, p)
		}
		if !sel.addListed(p) || !exists(filepath.Join(p, ".git")) {
			continue
		}
		inner, err := findRepository(ctx, p)
		if err != nil {
			return false, err
		}
		if inner == nil || inner.top != p {
			sel.addTree(p, nearby)
			continue
		}
		innerDirty, err := inner.selectUnignored(ctx, sel)
		if err != nil {
			return false, err
		}
		dirty = dirty || innerDirty
	}
	return dirty, nil
}

// untracked leaves out installed packages even where no ignore file does.
func (r *repository) untracked(ctx context.Context) ([]string, error) {
	names, err := r.list(ctx, "ls-files", "-z", "--others", "--exclude-standard",
		"-x", "node_modules/", "-x", ".terragrunt-cache/", "-x", ".terraform/", "-x", ".terrace/")
	var virtualenvs []string
	for _, name := range names {
		if path.Base(name) == virtualenvMarker {
			virtualenvs = append(virtualenvs, path.Dir(name)+"/")
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(virtualenvs, func(dir string) bool { return strings.HasPrefix(name, dir) })
	}), err
}

func (r *repository) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := git(ctx, r.top, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// HeadOf returns the commit that a repository has checked out; the zero Commit if that cannot be told.
func HeadOf(ctx context.Context, top string) Commit {
	commit, _ := (&repository{top: top}).head(ctx)
	return commit
}
