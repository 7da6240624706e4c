package tfstacks

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// usage says which default provider configurations a module and its local children really use.
// Modules often list providers in required_providers that they do not, and need no configuration for those.
type usage struct {
	defaults map[string]bool // by canonical source
	partial  bool            // it calls a remote module, which may use more
	seen     map[string]bool
}

func (u *usage) scan(tree *source.Tree, syntax *module.Syntax) {
	m := syntax.Module
	u.seen[m.Dir] = true
	use := func(name string) {
		if r, ok := m.RequiredProviders[name]; ok && !slices.Contains(m.ProviderBlocks, name) {
			u.defaults[canonical(r.Source)] = true
		}
	}
	wired := map[string]bool{} // the calls that inherit nothing
	for _, b := range syntax.Blocks {
		switch b.Type {
		case "module":
			passed := b.Argument("providers")
			if passed == nil {
				continue
			}
			wired[b.Labels[0]] = true
			pairs, _ := hcl.ExprMap(passed)
			for _, pair := range pairs {
				use(hcl.ExprAsKeyword(pair.Value))
			}
		case "resource", "data", "ephemeral":
			name, _, _ := strings.Cut(b.Labels[0], "_")
			if chosen := b.Argument("provider"); chosen != nil {
				name = hcl.ExprAsKeyword(chosen) // "" for an alias, which is not a default configuration
			}
			use(name)
		}
	}
	for _, call := range m.Calls {
		switch dir := path.Join(m.Dir, call.Source); {
		case wired[call.Name]:
		case !isLocal(call.Source) || len(u.seen) > maxNested:
			u.partial = true
		case !u.seen[dir]:
			child, _ := module.ReadSyntax(tree, dir)
			u.scan(tree, child)
		}
	}
}
