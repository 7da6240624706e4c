// Package githistory reads the files of a repository's earlier commits.
package githistory

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// History reads the commits that lead to a snapshot's. Its paths start at the top of the repository.
// It is not safe for concurrent use.
type History struct {
	Head string
	Dir  string // the stack's folder

	top     string
	span    []string // for git rev-list
	commits map[string]node
	cut     []string
	objects *objects
}

type node struct {
	age     int // 0 for the head; a parent is always older
	parents []string
}

// Open lists the commits up to head, leaving out since and its ancestors unless that is "".
// The repository is the one around dir; without one, the history is nil.
func Open(ctx context.Context, dir, head, since string) (*History, error) {
	dir = fspath.Real(dir)
	top, err := git.Top(ctx, dir)
	if top == "" {
		return nil, err
	}
	h := &History{Head: head, Dir: fspath.Relative(top, dir), top: top, span: []string{"--ignore-missing", head}, commits: map[string]node{}}
	if since != "" {
		h.span = append(h.span, "^"+since)
	}
	out, err := git.Run(ctx, h.top, slices.Concat([]string{"rev-list", "--parents", "--date-order"}, h.span, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		h.commits[ids[0]] = node{len(h.commits), ids[1:]}
	}
	h.cut, err = git.ShallowCommits(ctx, h.top)
	if err != nil {
		return nil, err
	}
	h.objects, err = openObjects(ctx, h.top)
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Close ends the git process.
func (h *History) Close() { h.objects.close() }

// Parents returns a commit's parents, and whether the history has the commit.
func (h *History) Parents(commit string) ([]string, bool) {
	n, ok := h.commits[commit]
	return n.parents, ok
}

// Age returns a commit's position in the history: 0 for the head, and more for older commits.
func (h *History) Age(commit string) int { return h.commits[commit].age }

// Cut reports whether the commit is where a shallow clone ends, so that its parents are missing.
func (h *History) Cut(commit string) bool { return slices.Contains(h.cut, commit) }

// Touching returns the commits that may have changed a file directly inside one of the folders.
func (h *History) Touching(ctx context.Context, folders []string) (map[string]bool, error) {
	args := slices.Concat([]string{"--no-literal-pathspecs", "rev-list", "--full-history"}, h.span, []string{"--"})
	for _, dir := range folders {
		args = append(args, ":(glob)"+path.Join(git.EscapeGlob(dir), "*"))
	}
	out, err := git.Run(ctx, h.top, args...)
	touching := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		touching[id] = true
	}
	// Git does not compare a merge with a parent that is outside the range, so assume that such a commit changed them.
	for id, n := range h.commits {
		if slices.ContainsFunc(n.parents, func(parent string) bool { _, ok := h.commits[parent]; return !ok }) {
			touching[id] = true
		}
	}
	return touching, err
}

// Describe returns who made each commit, and when.
func (h *History) Describe(ctx context.Context, commits []string) (map[string]git.Revision, error) {
	revisions := map[string]git.Revision{}
	for some := range slices.Chunk(commits, 500) {
		out, err := git.Run(ctx, h.top, slices.Concat([]string{"log", "--no-walk", "--encoding=UTF-8", "--format=%H%x00%aN%x00%at%x00%s"}, some, []string{"--"})...)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			if f := strings.SplitN(strings.TrimSuffix(line, "\n"), "\x00", 4); len(f) == 4 {
				revisions[f[0]] = git.Revision{ID: f[0], Author: f[1], Date: git.UnixTime(f[2]), Subject: f[3]}
			}
		}
	}
	return revisions, nil
}

// Renames returns the earlier path of each file that a commit moved.
func (h *History) Renames(ctx context.Context, parent, commit string) (map[string]string, error) {
	fields, err := git.List(ctx, h.top, "diff-tree", "-r", "-z", "-M", "--name-status", parent, commit, "--")
	renames, deleted := map[string]string{}, map[string]string{}
	var added []string
	for len(fields) > 1 {
		status, name := fields[0], fields[1]
		fields = fields[2:]
		switch {
		case status[0] == 'R' && len(fields) > 0:
			renames[fields[0]], fields = name, fields[1:]
		case status == "A":
			added = append(added, name)
		case status == "D":
			deleted[path.Base(name)] = name
		}
	}
	// Git misses the rename of a short file that was also edited. So pair an added file with a deleted one of the same
	// name.
	for _, name := range added {
		if old, ok := deleted[path.Base(name)]; ok {
			renames[name] = old
		}
	}
	return renames, err
}

// Files lists a commit's files, sorted: those directly inside the folders, or all if folders is nil.
// Each Hash is a git object ID, to be passed to Blob. It is not a hash in Terrace's store.
func (h *History) Files(commit string, folders []string) ([]source.File, error) {
	files := map[string]source.File{}
	var visit func(id, dir string) error
	visit = func(id, dir string) error {
		entries, err := h.objects.tree(id)
		wanted := folders == nil || slices.Contains(folders, dir)
		for _, e := range entries {
			p := path.Join(dir, e.name)
			onTheWay := func() bool {
				return folders == nil || slices.ContainsFunc(folders, func(f string) bool { return f == p || strings.HasPrefix(f, p+"/") })
			}
			switch {
			case err != nil, e.mode == git.SubmoduleMode:
			case e.mode == git.FolderMode:
				if onTheWay() {
					err = visit(e.id, p)
				}
			case e.mode == git.LinkMode && (wanted || onTheWay()):
				var target []byte
				target, err = h.Blob(source.Hash(e.id))
				if len(target) > 0 && !path.IsAbs(string(target)) {
					files[p] = source.File{Path: p, Link: string(target)}
				}
			case wanted:
				files[p] = source.File{Path: p, Hash: source.Hash(e.id)}
			}
		}
		return err
	}
	err := visit(commit+"^{tree}", ".")
	return slices.SortedFunc(maps.Values(files), func(a, b source.File) int { return strings.Compare(a.Path, b.Path) }), err
}

// Blob returns the content of a file that Files listed.
func (h *History) Blob(id source.Hash) ([]byte, error) {
	_, content, err := h.objects.read(string(id))
	return content, err
}

// OpenAt opens the repository at top only to read files, which is quicker than Open. The history lists no commits.
func OpenAt(ctx context.Context, top, head string) (*History, error) {
	objects, err := openObjects(ctx, top)
	if err != nil {
		return nil, err
	}
	return &History{Head: head, top: top, objects: objects}, nil
}

// Resolve returns the ID of the commit that git knows by a name such as "HEAD^".
func (h *History) Resolve(name string) (string, error) {
	id, _, err := h.objects.read(name)
	return id, err
}
