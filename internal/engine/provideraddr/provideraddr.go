// Package provideraddr parses a provider's source address as OpenTofu or Terraform would.
// The two differ in one thing: the public registry that they assume for an address with no host.
package provideraddr

import (
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/stack"
)

// Parse returns the provider that a source such as "aws", "hashicorp/aws" or "example.com/acme/cloud" means to an engine.
func Parse(source string, engine stack.EngineName) (tfaddr.Provider, error) {
	switch strings.Count(source, "/") {
	case 0:
		source = engine.Registry() + "/hashicorp/" + source
	case 1:
		source = engine.Registry() + "/" + source
	}
	return tfaddr.ParseProviderSource(source)
}

// ParseFull parses an address that names its host, as those in a lock file or a state do. It reports false for any other.
func ParseFull(address string) (tfaddr.Provider, bool) {
	provider, err := tfaddr.ParseProviderSource(address)
	return provider, err == nil && strings.Count(address, "/") == 2
}

// RegistryOwner returns the engine whose public registry has a provider, or "" if the provider is on another host.
func RegistryOwner(p tfaddr.Provider) stack.EngineName {
	for _, engine := range []stack.EngineName{stack.Tofu, stack.Terraform} {
		if p.Hostname.String() == engine.Registry() {
			return engine
		}
	}
	return ""
}

// Short returns an address without its host, as in "hashicorp/aws".
func Short(p tfaddr.Provider) string { return p.Namespace + "/" + p.Type }

// Key returns the same text for two sources that name one provider, whichever public registry each one uses.
// A source that is not valid is its own key, and is left for the engine to report.
func Key(source string) string {
	provider, err := Parse(source, stack.Terraform)
	switch {
	case err != nil:
		return source
	case RegistryOwner(provider) != "":
		return Short(provider)
	}
	return provider.String()
}
