package module

import (
	"cmp"
	"strings"
)

// IsTFE reports whether a provider's source is that of the tfe provider, in any registry.
func IsTFE(source string) bool { return strings.HasSuffix("/"+strings.ToLower(source), "/tfe") }

// SourceOf returns the source of the provider that has a local name in the module.
func (m *Syntax) SourceOf(name string) string {
	return cmp.Or(m.Module.RequiredProviders[name].Source, "hashicorp/"+name)
}

// ConfiguresTFE reports whether one of the module's blocks is a configuration of the tfe provider.
func (m *Syntax) ConfiguresTFE(b Block) bool {
	return b.Type == "provider" && IsTFE(m.SourceOf(b.Labels[0]))
}
