package source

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
)

// Inputs are the places in a repository that a stack reads, or would read if a file were there.
type Inputs struct {
	top        string
	pathspecs  []string // none stands for the whole repository
	submodules []string // from the top
}

// InputsOf finds those of the stack in dir, which must be in a repository.
func InputsOf(ctx context.Context, dir string) (*Inputs, error) {
	sel, repo, err := selectionAt(ctx, dir, Options{Confine: true})
	if err != nil {
		return nil, err
	}
	if repo == nil {
		return nil, errors.New(dir + " is in no git repository")
	}
	followReferences(sel, nil, &parsed{})
	for _, above := range foldersAbove(sel.stackDir) {
		for _, name := range []string{SettingsName, TofuVersionName, TerraformVersionName} {
			sel.add(filepath.Join(above, name), named)
		}
	}
	sel.picks() // adds what links lead to
	if sel.err != nil {
		return nil, sel.err
	}
	in, err := wholeOf(ctx, repo.top)
	if err != nil || sel.open || sel.stackDir == repo.top {
		return in, err
	}
	in.submodules = slices.DeleteFunc(in.submodules, func(sub string) bool { return !sel.holdsAnyIn(filepath.Join(repo.top, sub)) })
	in.pathspecs = sel.pathspecs(repo.top, in.submodules)
	return in, nil
}

func wholeOf(ctx context.Context, top string) (*Inputs, error) {
	in := &Inputs{top: top}
	if !exists(filepath.Join(top, ".gitmodules")) {
		return in, nil
	}
	entries, err := (&repository{top: top}).list(ctx, "ls-files", "-z", "--stage")
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, submoduleMode+" ") && exists(filepath.Join(top, name, ".git")) {
			in.submodules = append(in.submodules, name)
		}
	}
	return in, err
}

// pathspecs describes to git what was selected or looked for, so that a commit which deleted a file matches too.
func (s *selection) pathspecs(top string, submodules []string) []string {
	places := maps.Clone(s.sought)
	places[s.stackDir] = true
	for p := range s.files {
		places[p] = true
	}
	for _, sub := range submodules {
		places[filepath.Join(top, sub)], places[filepath.Join(top, ".gitmodules")] = true, true
	}
	covered := func(p string) bool {
		for p != top && within(top, p) {
			p = filepath.Dir(p)
			if places[p] {
				return true
			}
		}
		return false
	}
	var specs []string
	for p := range places {
		if within(top, p) && !covered(p) {
			specs = append(specs, ":(literal)"+relative(top, p))
		}
	}
	for g := range s.globbed {
		if within(top, g.dir) {
			specs = append(specs, ":(glob)"+path.Join(globEscaper.Replace(relative(top, g.dir)), g.name))
		}
	}
	// Git reads one on each line. Text with a line break is a script, not a path.
	return slices.DeleteFunc(specs, func(spec string) bool { return strings.ContainsAny(spec, "\r\n\x00") })
}

// Authors returns the addresses, sorted and in lower case, on HEAD and on each commit after since that changed the inputs.
// Those of authors, committers and co-authors count. If the repository lacks since, its whole history does.
func (in *Inputs) Authors(ctx context.Context, since string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	head, err := addressesIn(ctx, in.top, "HEAD", "-1")
	if err != nil {
		return nil, err
	}
	authors, err := in.changedBy(ctx, since)
	return slices.Compact(slices.Sorted(slices.Values(append(authors, head...)))), err
}

func (in *Inputs) changedBy(ctx context.Context, since string) ([]string, error) {
	span := "HEAD\n"
	if isCommitID(since) {
		span += "^" + since + "\n"
	}
	authors, err := addressesIn(ctx, in.top, span+"--\n"+strings.Join(in.pathspecs, "\n"), "--full-history", "--ignore-missing")
	if err != nil {
		return nil, err
	}
	for _, name := range in.submodules {
		sub, err := wholeOf(ctx, filepath.Join(in.top, name))
		if err != nil {
			return nil, err
		}
		var pinned string
		if isCommitID(since) {
			pinned, _ = git(ctx, in.top, "rev-parse", "--verify", "--quiet", since+":"+name) // fails if it was added later
		}
		more, err := sub.changedBy(ctx, strings.TrimSpace(pinned))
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
	_, err := git(ctx, in.top, "merge-base", "--is-ancestor", commit, "HEAD")
	return err == nil
}

func isCommitID(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && text != ""
}

// addressesIn runs git log on the revisions and pathspecs of a query.
func addressesIn(ctx context.Context, top, query string, options ...string) ([]string, error) {
	// A squashed commit has its co-authors anywhere in its message, not only among the trailers.
	coAuthor := regexp.MustCompile(`(?im)^[ \t]*co-authored-by:[^<\n]*<([^<>\s]+)>`)
	args := slices.Concat([]string{"--no-literal-pathspecs", "log", "-z", "--encoding=UTF-8", "--format=%ae %aE %ce %cE%n%B"}, options, []string{"--stdin"})
	out, err := gitReading(ctx, top, strings.NewReader(strings.TrimSuffix(query, "\n")+"\n"), args...)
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
