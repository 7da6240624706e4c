package source

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// WorkTree is the git working tree around a stack.
type WorkTree struct {
	Top    string // absolute
	Shared string // the git folder that all working trees of the repository share; absolute
	Dir    string // the stack's folder, from Top
}

// WorkTreeOf returns the working tree around a folder; nil if there is none.
func WorkTreeOf(ctx context.Context, dir string) (*WorkTree, error) {
	dir = realPath(dir)
	repo, err := findRepository(ctx, dir)
	if repo == nil {
		return nil, err
	}
	w := &WorkTree{Top: repo.top, Shared: filepath.Join(repo.top, ".git"), Dir: relative(repo.top, dir)}
	if isDir(w.Shared) {
		return w, nil
	}
	out, err := git(ctx, repo.top, "rev-parse", "--git-common-dir")
	w.Shared = filepath.Clean(strings.TrimSuffix(out, "\n"))
	if !filepath.IsAbs(w.Shared) {
		w.Shared = filepath.Join(repo.top, w.Shared)
	}
	return w, err
}

// Abs returns the absolute path of one that starts at the top.
func (w *WorkTree) Abs(p string) string { return filepath.Join(w.Top, filepath.FromSlash(p)) }

// HoldsStack reports whether a folder has a stack's files now.
func (w *WorkTree) HoldsStack(folder string) bool {
	entries, _ := os.ReadDir(w.Abs(folder))
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() && MakesStack(e.Name()) })
}

// AllTops lists the repository's working trees, this one first.
func (w *WorkTree) AllTops(ctx context.Context) ([]string, error) {
	tops := []string{w.Top}
	if !isDir(filepath.Join(w.Shared, "worktrees")) {
		return tops, nil
	}
	out, err := git(ctx, w.Top, "worktree", "list", "--porcelain")
	for line := range strings.Lines(out) {
		top, listed := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "worktree ")
		top = realPath(filepath.FromSlash(top))
		if listed && top != w.Top && exists(filepath.Join(top, ".git")) {
			tops = append(tops, top)
		}
	}
	return tops, err
}

// BranchAt returns the branch that is checked out around a folder; "" if none is.
func BranchAt(ctx context.Context, dir string) string {
	out, _ := git(ctx, dir, "symbolic-ref", "--quiet", "--short", "HEAD")
	return strings.TrimSpace(out)
}

// Ancestors lists the newest commits before HEAD, at most as many as given.
func (w *WorkTree) Ancestors(ctx context.Context, most int) ([]string, error) {
	out, err := git(ctx, w.Top, "rev-list", "--ignore-missing", "--skip=1", "--max-count="+strconv.Itoa(most), "HEAD", "--")
	return strings.Fields(out), err
}

// Shallow reports whether the clone lacks older commits.
func (w *WorkTree) Shallow(ctx context.Context) (bool, error) {
	cut, err := shallowCommits(ctx, w.Top)
	return len(cut) > 0, err
}

// Tracks reports whether git tracks a file, or anything in a folder.
func (w *WorkTree) Tracks(ctx context.Context, p string) (bool, error) {
	names, err := w.list(ctx, "ls-files", "-z", "--", p)
	return len(names) > 0, err
}

// TrackedIn lists the files that git tracks directly inside some folders.
func (w *WorkTree) TrackedIn(ctx context.Context, folders ...string) ([]string, error) {
	args := []string{"--no-literal-pathspecs", "ls-files", "-z", "--"}
	for _, dir := range folders {
		args = append(args, ":(glob)"+path.Join(globEscaper.Replace(dir), "*"))
	}
	return w.list(ctx, args...)
}

// FindUntracked lists the files that git does not track, ignored or not, whose paths end as given.
func (w *WorkTree) FindUntracked(ctx context.Context, ending string) ([]string, error) {
	return w.list(ctx, "--no-literal-pathspecs", "ls-files", "-z", "--others", "--", ":(glob)**/"+globEscaper.Replace(ending))
}

func (w *WorkTree) list(ctx context.Context, args ...string) ([]string, error) {
	return (&repository{top: w.Top}).list(ctx, args...)
}

// edit is a change to one file. Commit is "" if it is not committed, and a side that lacks the file has no blob.
type edit struct {
	commit, path  string
	before, after Hash
}

// edits lists the changes to files that match some patterns, newest first. kinds is for git's --diff-filter.
func (w *WorkTree) edits(ctx context.Context, head, kinds string, patterns []string) ([]edit, error) {
	options := []string{"--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-color", "--diff-filter=" + kinds, head, "--"}
	for _, pattern := range patterns {
		options = append(options, ":(glob)"+pattern)
	}
	pending, err := w.list(ctx, slices.Concat([]string{"--no-literal-pathspecs", "diff-index"}, options)...)
	if err != nil {
		return nil, err
	}
	log := []string{"--no-literal-pathspecs", "-c", "log.follow=false", "log", "--root", "--full-history", "--date-order", "--format=%H"}
	committed, err := w.list(ctx, slices.Concat(log, options)...)
	return parseEdits(slices.Concat(pending, committed)), err
}

func parseEdits(fields []string) (edits []edit) {
	blob := func(id string) Hash {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return Hash(id)
	}
	commit := ""
	for len(fields) > 0 {
		// A change is ":MODE MODE BLOB BLOB STATUS", and then its path.
		words := strings.Fields(fields[0])
		if len(words) != 5 || len(fields) < 2 {
			commit, fields = strings.TrimSpace(fields[0]), fields[1:]
			continue
		}
		edits = append(edits, edit{commit, fields[1], blob(words[2]), blob(words[3])})
		fields = fields[2:]
	}
	return edits
}
