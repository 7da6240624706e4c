package hcp

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// findDefaultBranches asks git for a repository's default branch where the layout depends on it and the source has not said:
// where one workspace of a folder names a branch, and another does not.
func findDefaultBranches(ctx context.Context, all []*workspace) {
	folderOf := func(p place) place { return place{repo: repoKey(p.repo), path: p.path} }
	named := map[place]bool{}
	for _, w := range all {
		if p := placeOf(w); p.branch != "" {
			named[folderOf(p)] = true
		}
	}
	answers := map[string]string{} // by repository
	for _, w := range all {
		p := placeOf(w)
		if p.branch != "" || !named[folderOf(p)] || w.lastDefaultBranch() != "" {
			continue
		}
		if _, asked := answers[p.repo]; !asked {
			answers[p.repo] = defaultBranch(ctx, p.repo)
		}
		w.defaultBranch = answers[p.repo]
	}
}

// defaultBranch uses the user's own access. Without that it returns "", and the folder gets two stacks, which is harmless.
func defaultBranch(ctx context.Context, repo string) string {
	if gitremote.CheckURL(repo) != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	out, err := git.Run(ctx, os.TempDir(), "ls-remote", "--symref", "--", repo, "HEAD")
	rest, found := strings.CutPrefix(out, "ref: refs/heads/")
	if err != nil || !found {
		return ""
	}
	branch, _, _ := strings.Cut(rest, "\t")
	return branch
}
