package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/server/api"
)

// discoverStacks returns the stacks at or below the folder, by path. It does not look for their links, so a cycle or a wrong
// depends_on does not stop it.
func discoverStacks(ctx context.Context, inv *invocation) ([]stackBelow, error) {
	tree, ignored, err := inv.folder.Survey(ctx)
	if err != nil {
		return nil, err
	}
	found, _, _ := format.Discover(module.For(tree, inv.folder.Engine), ignored)
	var stacks []stackBelow
	for _, s := range found {
		stacks = append(stacks, stackBelow{foundStack: foundStack{Found: s, deployments: inv.options.deployments, variables: inv.options.variables}})
	}
	return stacks, nil
}

func (t localTarget) stacksBelow(ctx context.Context, always bool) ([]stackBelow, error) {
	inv := t.inv
	if always {
		stacks, err := discoverStacks(ctx, inv)
		if err == nil && len(stacks) == 0 {
			err = diag.Errorf("No stacks at or below "+inv.folder.Dir, "%s", stacksBlockHint)
		}
		return stacks, err
	}
	if inv.options.stack != "" || inv.Env.Get("TERRACE_STACK") != "" || format.Check(inv.folder.Dir) == nil {
		return nil, nil
	}
	// A folder with no configuration is still a stack if it has runs, as after a run file was applied there.
	own, err := storedRuns(ctx, inv, 1)
	if err != nil || len(own) > 0 {
		return nil, err
	}
	return discoverStacks(ctx, inv)
}

// stacksBelow goes by what the server says of its stacks' repositories and paths.
func (s *serverTarget) stacksBelow(ctx context.Context, _ bool) ([]stackBelow, error) {
	dir := s.inv.folder.Dir
	if s.stack != "" || format.Check(dir) == nil {
		return nil, nil
	}
	all, err := s.Stacks(ctx)
	if err != nil {
		return nil, err
	}
	guess, _ := s.guessStack(ctx) // the command reports why there is none, if it needs one
	if slices.ContainsFunc(all, func(k api.ListedStack) bool { return k.Name == guess }) {
		return nil, nil
	}
	top, inside := local.RepositoryAround(dir)
	repos := slices.AppendSeq([]string{top}, maps.Values(git.Remotes(ctx, dir)))
	var stacks []stackBelow
	for _, k := range all {
		path, below := strings.CutPrefix(k.Path, inside+"/")
		if (below || inside == ".") && slices.ContainsFunc(repos, func(repo string) bool { return forge.SameRepo(repo, k.Repo) }) {
			found := foundStack{Found: format.Found{Dir: path}, deployments: s.inv.options.deployments}
			stacks = append(stacks, stackBelow{foundStack: found, onServer: k.Name})
		}
	}
	slices.SortStableFunc(stacks, func(a, b stackBelow) int { return cmp.Compare(a.Dir, b.Dir) })
	return stacks, nil
}

// storedRuns lists a stack's newest runs. It neither adds the stack to a store that lacks it, nor makes a store to look in.
func storedRuns(ctx context.Context, inv *invocation, limit int) ([]listedRun, error) {
	if _, isLocal := inv.target.(localTarget); isLocal {
		k, err := inv.folder.Stored(ctx)
		if k == nil {
			return nil, err
		}
	}
	return inv.target.runs(ctx, limit)
}
