package cli

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// serverTarget runs commands against a server, through its API.
type serverTarget struct {
	*client.Client
	inv   *invocation
	stack string // the stack's name on the server; "" until it is known
}

// newServerTarget finds the server's address and the user's token. It sends no request.
func newServerTarget(inv *invocation) (*serverTarget, error) {
	address, err := serverAddress(inv, nil)
	if err != nil {
		return nil, err
	}
	token := inv.Env.Get("TERRACE_TOKEN")
	if token == "" {
		token, err = savedTokens(inv).Load(address)
		if err != nil {
			return nil, err
		}
	}
	c, err := client.New(address, token)
	if err != nil {
		return nil, err
	}
	return &serverTarget{Client: c, inv: inv, stack: cmp.Or(inv.options.stack, inv.Env.Get("TERRACE_STACK"))}, nil
}

// stackPath returns an API path below /stacks/NAME. If no flag or variable has named the stack, it finds the name first.
func (s *serverTarget) stackPath(ctx context.Context, below ...string) (path string, err error) {
	if s.stack == "" {
		s.stack, err = s.guessStack(ctx)
	}
	return client.Path(append([]string{"stacks", s.stack}, below...)...), err
}

// ofStack reads a document below the stack's API path.
func ofStack[Doc any](ctx context.Context, s *serverTarget, query url.Values, below ...string) (doc Doc, err error) {
	path, err := s.stackPath(ctx, below...)
	if err != nil {
		return doc, err
	}
	return client.Get[Doc](ctx, s.Client, path+"?"+query.Encode())
}

// guessStack finds the stack's name: from terrace.hcl, else by this folder's repository and path, else as the only stack on the server.
func (s *serverTarget) guessStack(ctx context.Context) (string, error) {
	tree, err := source.Settings(ctx, s.inv.folder.Dir)
	if err != nil {
		return "", err
	}
	cfg, diags := config.Read(tree)
	if diags.HasErrors() {
		return "", diags.Err()
	}
	stacks, err := s.Stacks(ctx)
	if err != nil {
		return "", err
	}
	top, inside := local.RepositoryAround(s.inv.folder.Dir)
	repos := slices.AppendSeq([]string{top}, maps.Values(git.Remotes(ctx, s.inv.folder.Dir)))
	var all, here, followed []string
	for _, k := range stacks {
		all = append(all, k.Name)
		if k.Path != inside || !slices.ContainsFunc(repos, func(repo string) bool { return forge.SameRepo(repo, k.Repo) }) {
			continue
		}
		here = append(here, k.Name)
		if k.Repository != "" {
			followed = append(followed, k.Name)
		}
	}
	switch {
	case cfg.Name != "" && (len(followed) == 0 || slices.Contains(here, cfg.Name)):
		return cfg.Name, nil
	case cfg.Name != "": // a server names the stacks of a connected repository by their folders
		here = followed
	case len(here) == 0 && len(stacks) == 1 && stacks[0].Repository != "": // this may be another of its folders
		return "", diag.Errorf("This folder is not a stack on the server", "If you mean %[1]s, add --stack %[1]s.", stacks[0].Name)
	case len(here) == 0:
		here = all
	}
	switch len(here) {
	case 0:
		return "", diag.Errorf(s.URL+" has no stack that you may see", "Ask an administrator for a role, or connect one with: terrace stack add")
	case 1:
		return here[0], nil
	}
	const most = 20
	if len(here) > most {
		here = append(here[:most], "and others")
	}
	return "", diag.Errorf("Say which stack", "Add --stack with one of: %s.", strings.Join(here, ", "))
}
