package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// hostCredential returns the credential for the API of a stack's git host, or the zero value.
// The longest host and path wins. Among equals, one that names the stack wins over one for all stacks.
func hostCredential(all []Credential, k *Stack) (best Credential) {
	for _, c := range all {
		narrower := len(c.Host) > len(best.Host) || len(c.Host) == len(best.Host) && len(c.Stacks) > 0 && len(best.Stacks) == 0
		if c.Kind != "" && c.Serves(k.Name) && forge.Under(c.Host, k.Repo) && narrower {
			best = c
		}
	}
	return best
}

// Host returns the API of the git host that has a stack's repository, or nil if no credential says what kind of host it is.
func (c *Catalog) Host(k *Stack) (forge.Host, error) {
	all, err := Credentials.List(c.store.Server())
	best := hostCredential(all, k)
	if best.Kind == "" {
		return nil, err
	}
	return c.hosts.Open(best.Forge(), k.Repo)
}

// HostKind returns the kind of a stack's git host, or "" if no credential says.
func (c *Catalog) HostKind(k *Stack) (forge.Kind, error) {
	all, err := Credentials.List(c.store.Server())
	return hostCredential(all, k).Kind, err
}

// grantOf returns an ID for caches that changes whenever a credential's secrets do.
// It is a keyed hash, so it cannot be used to test a guess at a secret.
func (c *Catalog) grantOf(of Credential) string {
	return c.store.PassHash(strings.Join([]string{"credential", of.Name, of.Username, of.Token, of.SSHKey, of.AppID, of.AppKey}, "\x00"))
}

// FetchCredentials returns the credentials with which a stack may fetch repositories and modules.
// If a GitHub app's token cannot be had, it returns the other credentials along with the error.
func (c *Catalog) FetchCredentials(ctx context.Context, k *Stack) ([]gitremote.Credential, error) {
	all, err := Credentials.List(c.store.Server())
	if err != nil {
		return nil, err
	}
	return c.forGit(ctx, all, k)
}

// ModuleCredentials is FetchCredentials for a published module. Every user can read what it fetches, so a credential
// that is limited to some stacks counts only if the module names it.
func (c *Catalog) ModuleCredentials(ctx context.Context, m Module) ([]gitremote.Credential, error) {
	all, err := Credentials.List(c.store.Server())
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(stored Credential) bool { return len(stored.Stacks) > 0 && stored.Name != m.Credential })
	for i := range all {
		if all[i].Name == m.Credential {
			all[i].Stacks = []string{m.Address} // so it wins over one for all stacks
		}
	}
	return c.forGit(ctx, all, &Stack{Name: m.Address, Connection: Connection{Repo: m.Repo}})
}

// forGit returns those of some credentials that serve a stack, as git takes them.
func (c *Catalog) forGit(ctx context.Context, all []Credential, k *Stack) (granted []gitremote.Credential, _ error) {
	// If two are for the same host the last is used, so those that name the stack go last.
	slices.SortStableFunc(all, func(a, b Credential) int { return min(len(a.Stacks), 1) - min(len(b.Stacks), 1) })
	for _, stored := range all {
		if stored.Serves(k.Name) && stored.Token+stored.SSHKey != "" {
			forGit := stored.git()
			forGit.Grant = c.grantOf(stored)
			granted = append(granted, forGit)
		}
	}
	app := hostCredential(all, k)
	if app.AppID == "" {
		return granted, nil
	}
	host, err := c.hosts.Open(app.Forge(), k.Repo)
	if err != nil {
		return granted, err
	}
	temporary, err := host.GitCredential(ctx)
	if err != nil {
		return granted, err
	}
	temporary.Grant = c.grantOf(app)
	return append(granted, temporary), nil
}

// CredentialHosts returns the hosts, each with any path, for which a stack has a credential.
func (k *Stack) CredentialHosts() ([]string, error) {
	all, err := Credentials.List(k.Store.Server())
	var hosts []string
	for _, c := range all {
		if c.Serves(k.Name) {
			hosts = append(hosts, c.Host)
		}
	}
	return hosts, err
}
