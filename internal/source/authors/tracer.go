package authors

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

const (
	// pathLine is a pattern for git log -G. It matches a line that may contain a relative path, or that opens a block
	// comment, which could hide such a line.
	pathLine = `\./|\.\.("|$)|^[[:space:]]*/\*`
	// maxCheckouts limits how many earlier commits are checked out and analysed.
	maxCheckouts = 100
)

// errUntraceable means that the stack's earlier inputs are unknown, so every commit must count.
var errUntraceable = errors.New("the stack's earlier inputs cannot be traced")

// tracer traces a stack's inputs back from HEAD to the commit since, as files were moved, copied or no longer read.
type tracer struct {
	top, since string
	options    source.Options
	dirs       []string        // the stack's folders, present and former, from the top
	visited    map[string]bool // commits
	scratch    string          // holds the files of the commit last visited
	pathspecs  []string        // all that were found
	authors    []string
}

// trace collects the authors who changed the pathspecs in commits up to tip, then does the same for the places that
// those files came from. It skips the pathspecs in known, which were already searched from a later commit.
func (t *tracer) trace(ctx context.Context, tip string, pathspecs, known []string) error {
	fresh := slices.DeleteFunc(slices.Clone(pathspecs), func(spec string) bool { return slices.Contains(known, spec) })
	if len(fresh) == 0 {
		return nil
	}
	known = slices.Concat(known, fresh)
	t.pathspecs = append(t.pathspecs, fresh...)
	query := logQuery(tip, t.since, fresh)
	authors, err := addressesIn(ctx, t.top, query)
	if err != nil {
		return err
	}
	t.authors = append(t.authors, authors...)

	// The stack may have read other places just before a commit that changed a path.
	out, err := gitLog(ctx, t.top, query, "--format=%P", "--diff-merges=first-parent", "--no-patch", "--no-renames", "--text", "--no-textconv", "-G"+pathLine)
	if err != nil {
		return err
	}
	parents := strings.Fields(out)
	if len(parents) > maxCheckouts {
		return errUntraceable
	}
	for _, parent := range parents {
		if err := t.visit(ctx, parent, known); err != nil {
			return err
		}
	}
	origins, err := t.renamedFrom(ctx, query)
	if err != nil {
		return err
	}
	return t.trace(ctx, tip, origins, known)
}

// renamedFrom returns pathspecs for the former names of the files that a query's commits moved into its places.
func (t *tracer) renamedFrom(ctx context.Context, query string) ([]string, error) {
	list := func(options ...string) ([]string, error) {
		out, err := gitLog(ctx, t.top, query, append(options, "-z", "--format=", "--diff-merges=separate")...)
		return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
	}
	added, err := list("--name-only", "--no-renames", "--diff-filter=A")
	if len(added) == 0 {
		return nil, err
	}
	slices.Sort(added)
	renames, err := list("--name-status", "--full-diff", "--find-renames", "--diff-filter=R")
	if err != nil {
		return nil, err
	}
	var origins []string
	for rename := range slices.Chunk(renames, 3) { // the similarity score, the old name and the new name
		if len(rename) < 3 || strings.ContainsAny(rename[1], "\r\n") {
			return nil, errUntraceable
		}
		if _, ours := slices.BinarySearch(added, rename[2]); ours {
			origins = append(origins, literalSpec+rename[1])
		}
	}
	return origins, nil
}

// visit checks out a commit, finds what the stack read at that time, and traces those places.
func (t *tracer) visit(ctx context.Context, commit string, known []string) error {
	if t.visited[commit] || commit == t.since {
		return nil
	}
	t.visited[commit] = true
	if len(t.visited) > maxCheckouts {
		return errUntraceable
	}
	tree, err := t.checkout(ctx, commit)
	if err != nil {
		return fmt.Errorf("%w: %w", errUntraceable, err)
	}
	var pathspecs []string
	for _, dir := range t.dirs {
		pathspecs = append(pathspecs, literalSpec+dir)
		stackDir := fspath.Real(filepath.Join(tree, dir))
		if !fspath.Within(tree, stackDir) || !fspath.IsDir(stackDir) {
			continue
		}
		reach, err := source.ReachInCheckout(ctx, tree, stackDir, t.options)
		if err != nil || reach.Everything {
			return errUntraceable
		}
		pathspecs = append(pathspecs, pathspecsOf(reach, nil)...)
	}
	return t.trace(ctx, commit, pathspecs, known)
}

// checkout writes a commit's files to a temporary folder. It uses a separate index, so the repository is not changed.
func (t *tracer) checkout(ctx context.Context, commit string) (tree string, err error) {
	if t.scratch == "" {
		t.scratch, err = os.MkdirTemp("", "terrace-past-")
		if err != nil {
			return "", err
		}
	}
	tree = filepath.Join(fspath.Real(t.scratch), "tree")
	if err := os.MkdirAll(filepath.Join(tree, ".git"), 0o700); err != nil { // the search for inherited settings ends there
		return "", err
	}
	cmd := git.Command(ctx, t.top, "-c", "core.hooksPath="+os.DevNull, "-c", "core.fsmonitor=false", "--work-tree="+tree,
		"read-tree", "--reset", "-u", "--no-recurse-submodules", "--no-sparse-checkout", commit)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(t.scratch, "index"))
	return tree, cmd.Run()
}

func (t *tracer) close() { _ = os.RemoveAll(t.scratch) }

// reaches reports whether any traced place is inside a submodule, or contains it.
func (t *tracer) reaches(submodule string) bool {
	return slices.ContainsFunc(t.pathspecs, func(spec string) bool {
		place := strings.TrimPrefix(strings.TrimPrefix(spec, literalSpec), globSpec)
		return strings.HasPrefix(place+"/", submodule+"/") || strings.HasPrefix(submodule, place+"/")
	})
}
