package runner

import (
	"bytes"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// access identifies some credentials in the keys of caches, so that what they fetched is found only while they are granted.
// It is "" on a person's own machine, where the engine fetches with that person's credentials.
func (rn *Runner) access(credentials []gitremote.Credential) string {
	if !rn.installsApart() {
		return ""
	}
	return gitremote.AccessOf(credentials)
}

// providerAccess is access for one provider. Only a token for its registry or a mirror counts,
// so that stacks with different git credentials still share public providers.
func (rn *Runner) providerAccess(address string) string {
	if len(rn.opts.Credentials) == 0 {
		return rn.access(nil)
	}
	provider, valid := provideraddr.ParseFull(address)
	config, err := rn.cliConfig()
	return rn.access(slices.DeleteFunc(slices.Clone(rn.opts.Credentials), func(c gitremote.Credential) bool {
		host := registryHost(c)
		mayServe := !valid || strings.EqualFold(host, provider.Hostname.ForDisplay()) || err != nil || bytes.Contains(bytes.ToLower(config.Text), []byte(strings.ToLower(host)))
		return host == "" || !mayServe
	}))
}

// registryHost returns the host to which the engine sends a credential's token, or "" if only git gets it.
func registryHost(c gitremote.Credential) string {
	host := strings.TrimRight(strings.TrimPrefix(c.Host, "https://"), "/")
	if strings.TrimSpace(c.Token) == "" || strings.Contains(host, "/") {
		return ""
	}
	return host
}
