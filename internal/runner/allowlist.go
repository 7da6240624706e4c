package runner

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/provideraddr"
)

// CheckProviders refuses a pattern for Options.Providers that could match no provider.
func CheckProviders(patterns []string) error {
	for _, pattern := range patterns {
		parts := strings.Split(pattern, "/")
		_, err := path.Match(pattern, "")
		if err != nil || len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
			return diag.Errorf("Invalid provider pattern "+pattern, "Write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE, where * stands for any name, as in hashicorp/*.")
		}
	}
	return nil
}

// allows reports whether a provider's full address matches one of the patterns, or there are none. A pattern with no host
// matches only the two public registries, since anyone can create any namespace on a host of their own.
func allows(patterns []string, address string) bool {
	provider, valid := provideraddr.ParseFull(address)
	if !valid {
		return len(patterns) == 0
	}
	short, public := provideraddr.Short(provider), provideraddr.RegistryOwner(provider) != ""
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		whole, _ := path.Match(strings.ToLower(pattern), address)
		part, _ := path.Match(strings.ToLower(pattern), short)
		return whole || part && public
	})
}

// checkAllowed refuses the providers, given by full address, that Options.Providers does not allow.
func (p *providerInstaller) checkAllowed(addresses []string) error {
	s := p.session
	var diags diag.List
	for _, address := range slices.Sorted(slices.Values(addresses)) {
		if allows(s.runner.opts.Providers, address) {
			continue
		}
		refusal, placed := s.Folder.AtProvider(address, diag.Errorf("Provider "+address+" is not allowed",
			"This server runs only: %s. Use one of those, or ask its operator to add this one.", diag.Names(s.runner.opts.Providers)))
		if !placed {
			refusal.Detail += "\nThe state of " + s.Target.Name.String() + " or its lock file names it."
			refusal = refusal.At(s.Target.Pos)
		}
		diags = append(diags, refusal)
	}
	return diags.Err()
}

// checkLocked checks the providers in the lock file after init, which covers those that only the engine could find. That is
// early enough: the engine runs no provider during init, and afterwards none that the lock file lacks.
func (p *providerInstaller) checkLocked() error {
	if len(p.session.runner.opts.Providers) == 0 {
		return nil
	}
	lock, err := p.readLock()
	if err != nil {
		return err
	}
	return p.checkAllowed(slices.Collect(maps.Keys(lock)))
}
