package git

import (
	"context"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
)

// WorkTree is the git working tree around a stack.
type WorkTree struct {
	Top    string // absolute
	Shared string // the git folder that all working trees of the repository share; absolute
	Dir    string // the stack's folder, from Top
}

// WorkTreeOf returns the working tree around a folder; nil if there is none.
func WorkTreeOf(ctx context.Context, dir string) (*WorkTree, error) {
	dir = fspath.Real(dir)
	top, err := Top(ctx, dir)
	if top == "" {
		return nil, err
	}
	w := &WorkTree{Top: top, Shared: filepath.Join(top, ".git"), Dir: fspath.Relative(top, dir)}
	if fspath.IsDir(w.Shared) {
		return w, nil
	}
	out, err := Run(ctx, top, "rev-parse", "--git-common-dir")
	w.Shared = filepath.Clean(strings.TrimSuffix(out, "\n"))
	if !filepath.IsAbs(w.Shared) {
		w.Shared = filepath.Join(top, w.Shared)
	}
	return w, err
}

// Abs turns a path from the top of the working tree into an absolute path.
func (w *WorkTree) Abs(p string) string { return filepath.Join(w.Top, filepath.FromSlash(p)) }

// AllTops lists the repository's working trees, this one first.
func (w *WorkTree) AllTops(ctx context.Context) ([]string, error) {
	tops := []string{w.Top}
	if !fspath.IsDir(filepath.Join(w.Shared, "worktrees")) {
		return tops, nil
	}
	out, err := Run(ctx, w.Top, "worktree", "list", "--porcelain")
	for line := range strings.Lines(out) {
		top, listed := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "worktree ")
		top = fspath.Real(filepath.FromSlash(top))
		if listed && top != w.Top && fspath.Exists(filepath.Join(top, ".git")) {
			tops = append(tops, top)
		}
	}
	return tops, err
}

// BranchAt returns the branch that is checked out around a folder; "" if none is.
func BranchAt(ctx context.Context, dir string) string {
	out, _ := Run(ctx, dir, "symbolic-ref", "--quiet", "--short", "HEAD")
	return strings.TrimSpace(out)
}

// Ancestors lists up to most commits before HEAD, newest first.
func (w *WorkTree) Ancestors(ctx context.Context, most int) ([]string, error) {
	out, err := Run(ctx, w.Top, "rev-list", "--ignore-missing", "--skip=1", "--max-count="+strconv.Itoa(most), "HEAD", "--")
	return strings.Fields(out), err
}

// Shallow reports whether the clone lacks older commits.
func (w *WorkTree) Shallow(ctx context.Context) (bool, error) {
	cut, err := ShallowCommits(ctx, w.Top)
	return len(cut) > 0, err
}

// Tracks reports whether git tracks a file, or anything in a folder.
func (w *WorkTree) Tracks(ctx context.Context, p string) (bool, error) {
	names, err := List(ctx, w.Top, "ls-files", "-z", "--", p)
	return len(names) > 0, err
}

// TrackedIn lists the files that git tracks directly inside some folders.
func (w *WorkTree) TrackedIn(ctx context.Context, folders ...string) ([]string, error) {
	args := []string{"--no-literal-pathspecs", "ls-files", "-z", "--"}
	for _, dir := range folders {
		args = append(args, ":(glob)"+path.Join(EscapeGlob(dir), "*"))
	}
	return List(ctx, w.Top, args...)
}

// FindUntracked lists the files that git does not track, ignored or not, whose paths end as given.
func (w *WorkTree) FindUntracked(ctx context.Context, ending string) ([]string, error) {
	return List(ctx, w.Top, "--no-literal-pathspecs", "ls-files", "-z", "--others", "--", ":(glob)**/"+EscapeGlob(ending))
}

// Remotes returns the URL of each remote of the repository around dir, by name. It is empty outside a repository.
func Remotes(ctx context.Context, dir string) map[string]string {
	out, _ := Run(ctx, dir, "config", "--get-regexp", `^remote\..*\.url$`)
	urls := map[string]string{}
	for line := range strings.Lines(out) {
		key, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls[strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")] = address
	}
	return urls
}
