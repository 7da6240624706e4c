package service

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
)

// grantedHosts returns the hosts, each with any path, for which a stack has a credential.
func (k *Stack) grantedHosts() ([]string, error) {
	all, err := credentials.List(k.store.Server())
	var hosts []string
	for _, c := range all {
		if c.serves(k.Name) {
			hosts = append(hosts, c.Host)
		}
	}
	return hosts, err
}

// withdrawnFrom returns a host whose files are stored with a run, and for which the stack has since lost its credential; or "".
// Caches see to the rest: they are kept by credential.
func (k *Stack) withdrawnFrom(p *pipeline.Pipeline, r *run.Run, d *run.Deployment) (string, error) {
	granted, err := k.grantedHosts()
	lost := slices.DeleteFunc(slices.Clone(r.Granted), func(host string) bool { return slices.Contains(granted, host) })
	if err != nil || len(lost) == 0 {
		return "", err
	}
	addresses, err := p.RemoteSources(r, d)
	if err != nil {
		return "", err
	}
	for _, address := range append(addresses, k.Repo) {
		opens := func(host string) bool { return isAt(host, address) }
		if i := slices.IndexFunc(lost, opens); i >= 0 && !slices.ContainsFunc(granted, opens) {
			return lost[i], nil
		}
	}
	return "", nil
}

// isAt reports whether a repository's URL or a module's source, in any of their spellings, is at a credential's host and path.
func isAt(host, address string) bool {
	parts := strings.NewReplacer(".git", "/", ":", "/", "@", "/", "?", "/", " ", "/")
	plain := func(text string) string { return "/" + strings.Trim(parts.Replace(strings.ToLower(text)), "/") + "/" }
	return forge.Under(host, address) || strings.Contains(plain(address), plain(bareHost(host)))
}
