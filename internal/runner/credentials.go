package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/source/lfs"
)

// LendCredentials gives the download credentials to an engine session until done is called. Its commands must run none of
// the stack's code. That rules out a module's own init, because a backend or a key provider can start any program.
func (rn *Runner) LendCredentials(s *engine.Session) (done func(), err error) {
	if len(rn.opts.Credentials) == 0 {
		return func() {}, nil
	}
	if err := os.MkdirAll(rn.opts.Temp, 0o700); err != nil {
		return nil, err
	}
	// OpenTofu computes a module's source with file(), so the name must not be guessed.
	keys := filepath.Join(rn.opts.Temp, "keys-"+rand.Text())
	git, err := gitremote.Env(rn.opts.Credentials, keys)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(keys))
	}
	env, confine := s.Env, s.Confine
	// Drop all of the stack's environment but its inputs: a variable such as GIT_TRACE_CURL would reveal a token.
	inputs := slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return !strings.HasPrefix(pair, "TF_VAR_") })
	s.Env = slices.Concat(engine.Environment{User: rn.opts.Env}.List(), git, []string{
		// Stop git and Mercurial from taking the module's folder for a repository, and obeying settings in it.
		"GIT_CONFIG_PARAMETERS='safe.bareRepository=explicit'", "HGRCSKIPREPO=1",
	})
	s.Env = append(slices.DeleteFunc(s.Env, func(pair string) bool { return strings.HasPrefix(pair, "TF_VAR_") }), inputs...)
	for _, c := range rn.opts.Credentials {
		token := strings.TrimSpace(c.Token)
		s.Hide.Add(token, c.SSHKey)
		if host := registryHost(c); host != "" {
			s.Env = append(s.Env, engine.TokenVariable(host)+"="+token)
		}
	}
	if confine != nil {
		s.Confine = new(*confine)
		s.Confine.Read = append(slices.Clone(confine.Read), keys)
	}
	return func() {
		s.Env, s.Confine = env, confine
		_ = os.RemoveAll(keys) // Close tries again
	}, nil
}

// GetModules downloads a module's child modules, with the credentials and the registries' tokens. Lent says whether the
// engine may have used any, which the module's own init would have to do without.
func (rn *Runner) GetModules(ctx context.Context, s *engine.Session) (_ engine.Result, lent bool, _ error) {
	done, err := rn.LendCredentials(s)
	if err != nil {
		return engine.Result{}, false, err
	}
	defer done()
	hosts, takeBack, err := rn.lendRegistries(s)
	if err != nil {
		return engine.Result{}, false, err
	}
	defer takeBack()
	result, err := s.Get(ctx)
	named := func(host string) bool {
		return strings.Contains(s.Log(), strings.ToLower(strings.TrimSuffix(host, ":443")))
	}
	return result, len(rn.opts.Credentials) > 0 || slices.ContainsFunc(hosts, named), err
}

// LFS returns a resolver for Git LFS files that has the runner's credentials and obeys its confinement.
func (rn *Runner) LFS() lfs.Resolver {
	return lfs.Resolver{Untrusted: rn.opts.Confine, Credentials: rn.opts.Credentials, AllowsOrigin: func(url string) bool { return rn.CheckSource(url) == nil }}
}

// access identifies a set of credentials in cache keys, so that what they downloaded is found only by those who still have
// them. It is "" on a person's own machine, where the engine downloads with that person's credentials.
func (rn *Runner) access(credentials []gitremote.Credential) string {
	if !rn.isolatesInit() {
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
