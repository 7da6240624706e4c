// Package authors finds the people whose commits changed what a stack reads.
package authors

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// Inputs are the places in a repository that a stack reads, or would read if a file were there.
type Inputs struct {
	top        string
	dir        string   // the stack's folder, from the top
	pathspecs  []string // empty means the whole repository
	submodules []string // from the top
	unread     []string // the repository's other submodules
	options    source.Options
}

// timeLimit bounds the search for authors.
const timeLimit = 20 * time.Minute

const literalSpec, globSpec = ":(literal)", ":(glob)"

// InputsOf finds the inputs of the stack in dir, which must be in a repository.
func InputsOf(ctx context.Context, dir string, o source.Options) (*Inputs, error) {
	reach, err := source.ReachOf(ctx, dir, o)
	if err != nil {
		return nil, err
	}
	in, err := wholeRepository(ctx, reach.Top)
	if err != nil || reach.Everything {
		return in, err
	}
	all := in.submodules
	in.options = o
	in.dir, in.submodules = fspath.Relative(reach.Top, reach.StackDir), nil
	for _, sub := range all {
		if reach.HasFileIn(filepath.Join(reach.Top, sub)) {
			in.submodules = append(in.submodules, sub)
		} else {
			in.unread = append(in.unread, sub)
		}
	}
	in.pathspecs = pathspecsOf(reach, in.submodules)
	return in, nil
}

func wholeRepository(ctx context.Context, top string) (*Inputs, error) {
	in := &Inputs{top: top}
	if !fspath.Exists(filepath.Join(top, ".gitmodules")) {
		return in, nil
	}
	entries, err := git.List(ctx, top, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, git.SubmoduleMode+" ") && fspath.Exists(filepath.Join(top, name, ".git")) {
			in.submodules = append(in.submodules, name)
		}
	}
	return in, err
}

// pathspecsOf turns a stack's reach into git pathspecs. They include the places where files were only looked for, so
// that a commit which deleted a file matches too.
func pathspecsOf(reach *source.Reach, submodules []string) []string {
	top := reach.Top
	places := map[string]bool{reach.StackDir: true}
	for _, p := range slices.Concat(reach.Files, reach.Sought) {
		places[p] = true
	}
	for _, sub := range submodules {
		places[filepath.Join(top, sub)], places[filepath.Join(top, ".gitmodules")] = true, true
	}
	covered := func(p string) bool {
		for p != top && fspath.Within(top, p) {
			p = filepath.Dir(p)
			if places[p] {
				return true
			}
		}
		return false
	}
	var specs []string
	for p := range places {
		if fspath.Within(top, p) && !covered(p) {
			specs = append(specs, literalSpec+fspath.Relative(top, p))
		}
	}
	for _, g := range reach.Globs {
		if fspath.Within(top, g.Dir) {
			specs = append(specs, globSpec+path.Join(git.EscapeGlob(fspath.Relative(top, g.Dir)), g.Pattern))
		}
	}
	// Git reads one pathspec per line. A string with a line break is a script that was mistaken for a path.
	return slices.DeleteFunc(specs, func(spec string) bool { return strings.ContainsAny(spec, "\r\n\x00") })
}

// Authors returns the email addresses of the authors, committers and co-authors of these commits, sorted and in lower
// case: HEAD, and each commit after since that changed the inputs, or changed files that were inputs at that time. If
// the repository does not have the commit since, its whole history is searched.
//
// former lists the folders that the stack may have been in before, from the top of the repository.
func (in *Inputs) Authors(ctx context.Context, since string, former ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	head, err := addressesIn(ctx, in.top, "HEAD\n", "-1")
	if err != nil {
		return nil, err
	}
	authors, err := in.changedBy(ctx, since, former)
	return slices.Compact(slices.Sorted(slices.Values(append(authors, head...)))), err
}

// inRepository returns the addresses on the repository's own commits, and the submodules whose commits count too.
func (in *Inputs) inRepository(ctx context.Context, since string, former []string) (authors, submodules []string, err error) {
	if len(in.pathspecs) > 0 {
		t := &tracer{top: in.top, options: in.options, since: since, dirs: append([]string{in.dir}, former...), visited: map[string]bool{}}
		defer t.close()
		err = t.trace(ctx, "HEAD", in.pathspecs, nil)
		if err == nil && len(former) > 0 {
			err = t.visit(ctx, "HEAD", in.pathspecs)
		}
		if !errors.Is(err, errUntraceable) {
			formerlyRead := slices.DeleteFunc(slices.Clone(in.unread), func(sub string) bool { return !t.reaches(sub) })
			return t.authors, slices.Concat(in.submodules, formerlyRead), err
		}
	}
	authors, err = addressesIn(ctx, in.top, logQuery("HEAD", since, nil))
	return authors, slices.Concat(in.submodules, in.unread), err
}

func (in *Inputs) changedBy(ctx context.Context, since string, former []string) ([]string, error) {
	authors, submodules, err := in.inRepository(ctx, since, former)
	if err != nil {
		return nil, err
	}
	for _, name := range submodules {
		sub, err := wholeRepository(ctx, filepath.Join(in.top, name))
		if err != nil {
			return nil, err
		}
		var pinned string
		if isCommitID(since) {
			pinned, _ = git.Run(ctx, in.top, "rev-parse", "--verify", "--quiet", since+":"+name) // fails if it was added later
		}
		more, err := sub.changedBy(ctx, strings.TrimSpace(pinned), nil)
		if err != nil {
			return nil, err
		}
		authors = append(authors, more...)
	}
	return authors, nil
}

// Contains reports whether a commit is known to be HEAD or one of its ancestors.
func (in *Inputs) Contains(ctx context.Context, commit string) bool {
	if !isCommitID(commit) {
		return false
	}
	_, err := git.Run(ctx, in.top, "merge-base", "--is-ancestor", commit, "HEAD")
	return err == nil
}

func isCommitID(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && text != ""
}

// logQuery builds the input of git log --stdin for the commits after since, up to tip, that match the pathspecs.
func logQuery(tip, since string, pathspecs []string) string {
	lines := []string{tip}
	if isCommitID(since) {
		lines = append(lines, "^"+since)
	}
	return strings.Join(slices.Concat(lines, []string{"--"}, pathspecs), "\n") + "\n"
}

// gitLog runs git log on the revisions and pathspecs of a query.
func gitLog(ctx context.Context, top, query string, options ...string) (string, error) {
	args := []string{"--no-literal-pathspecs", "-c", "log.follow=false", "log", "--full-history", "--ignore-missing"}
	return git.RunWithInput(ctx, top, strings.NewReader(query), slices.Concat(args, options, []string{"--stdin"})...)
}

// addressesIn returns the addresses on the commits of a query.
func addressesIn(ctx context.Context, top, query string, options ...string) ([]string, error) {
	// A squashed commit can have Co-authored-by lines anywhere in its message, not only among the trailers.
	coAuthor := regexp.MustCompile(`(?im)^[ \t]*co-authored-by:[^<\n]*<([^<>\s]+)>`)
	out, err := gitLog(ctx, top, query, append(options, "-z", "--encoding=UTF-8", "--format=%ae %aE %ce %cE%n%B")...)
	found := map[string]bool{}
	for commit := range strings.SplitSeq(strings.ToLower(out), "\x00") {
		addresses, message, _ := strings.Cut(commit, "\n")
		for address := range strings.FieldsSeq(addresses) {
			found[address] = true
		}
		for _, m := range coAuthor.FindAllStringSubmatch(message, -1) {
			found[m[1]] = true
		}
	}
	return slices.Collect(maps.Keys(found)), err
}
