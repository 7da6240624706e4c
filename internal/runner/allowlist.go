package runner

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/engine/providerstore"
)

// CheckProviders refuses a pattern for Options.Providers that could match no provider.
func CheckProviders(patterns []string) error {
	for _, pattern := range patterns {
		parts := strings.Split(pattern, "/")
		if _, err := path.Match(pattern, ""); err != nil || len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
			return diag.Errorf("Invalid provider pattern "+pattern, "Write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE, where * stands for any name, as in hashicorp/*.")
		}
	}
	return nil
}

// allows takes a pattern with no host to mean the two public registries, since anyone can name a namespace on their own host.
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

// checkNeeds refuses the providers, given by full address, that are not on the list.
func (s *Session) checkNeeds(addresses []string) error {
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

// checkLocked covers what only the engine could find. It runs no provider during init, and later none that the lock file lacks.
func (s *Session) checkLocked() error {
	if len(s.runner.opts.Providers) == 0 {
		return nil
	}
	lock, err := s.locked()
	if err != nil {
		return err
	}
	return s.checkNeeds(slices.Collect(maps.Keys(lock)))
}

func (s *Session) locked() (providerstore.Lock, error) {
	text, err := s.Folder.LockFile()
	if err != nil {
		return nil, err
	}
	return providerstore.ParseLock(text)
}
