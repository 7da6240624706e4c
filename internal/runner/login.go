package runner

import (
	"path"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
)

// Logins makes the token with which one step of a unit reads a server's workspaces.
type Logins func(addr.Unit, spools.Purpose) (engine.Login, error)

// login returns the session's token, if it gets one.
func (s *Session) login(purpose spools.Purpose) (engine.Login, error) {
	t := s.Target
	if s.runner.opts.Logins == nil {
		return engine.Login{}, nil
	}
	login, err := s.runner.opts.Logins(t.Name, purpose)
	t.Hide.Add(login.Token)
	generated := slices.ContainsFunc(t.Providers, func(p stack.Provider) bool {
		_, set := p.Config.Attributes["token"]
		return set && module.IsTFE(p.Source)
	})
	login.ProviderHasToken = generated || setsTFEToken(t.Tree, t.Module.Dir, map[string]bool{})
	return login, err
}

// setsTFEToken reports whether a module, or a local one that it calls, gives the tfe provider a token.
func setsTFEToken(tree *source.Tree, dir string, seen map[string]bool) bool {
	rooted := tree.Resolve(dir)
	if rooted == "" || seen[rooted] {
		return false
	}
	seen[rooted] = true
	m, _ := module.ReadSyntax(tree, dir) // the engine reports its errors
	if slices.ContainsFunc(m.Blocks, func(b module.Block) bool { return m.ConfiguresTFE(b) && b.Argument("token") != nil }) {
		return true
	}
	return slices.ContainsFunc(m.Module.Calls, func(c stack.Call) bool {
		from, local := module.LocalSource(c.Source)
		return local && setsTFEToken(tree, path.Join(dir, from), seen)
	})
}
