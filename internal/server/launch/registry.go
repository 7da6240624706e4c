package launch

import (
	"time"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/server/catalog"
)

// moduleTokenLifetime is enough for one download of all of a unit's modules. Each gets a new token.
const moduleTokenLifetime = 30 * time.Minute

// ownRegistry returns what lets a stack's runs download from the server's own module registry.
// Every stack may read all of it, so the token has no part in any cache's key.
func (l *Launcher) ownRegistry(k *catalog.Stack) func() ([]runner.Registry, error) {
	return func() ([]runner.Registry, error) {
		token, err := catalog.ModuleReader.Sign(l.config.Auth, k.Name, moduleTokenLifetime)
		return []runner.Registry{{Host: catalog.BareHost(l.config.URL), Token: token, URL: l.config.URL + catalog.RegistryPath}}, err
	}
}
