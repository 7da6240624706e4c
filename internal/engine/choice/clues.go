package choice

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// firstTofu is OpenTofu's first release. Anything older is Terraform.
var firstTofu = version.Must(version.NewVersion("1.6.0"))

// Spelled lists the providers whose source names its host explicitly. Both engines keep such an address as it is, so it
// does not show which engine wrote a file.
func Spelled(modules []*stack.Module) (addresses []string) {
	for _, m := range modules {
		for _, p := range m.RequiredProviders {
			provider, namesHost := provideraddr.ParseFull(p.Source)
			if namesHost {
				addresses = append(addresses, provider.String())
			}
		}
	}
	return addresses
}

// registriesOf returns the engines whose registry is the host of some address.
func registriesOf(addresses, explicit []string) []stack.EngineName {
	return slices.DeleteFunc([]stack.EngineName{stack.Tofu, stack.Terraform}, func(name stack.EngineName) bool {
		return !slices.ContainsFunc(addresses, func(address string) bool {
			provider, valid := provideraddr.ParseFull(address)
			return valid && provideraddr.RegistryOwner(provider) == name && !slices.Contains(explicit, address)
		})
	})
}

// OfLock returns the engine that a lock file was made for, or "" if it does not tell.
func OfLock(lock []byte, explicit []string) stack.EngineName {
	var addresses []string
	if file, _ := module.Parse(".terraform.lock.hcl", lock); file != nil { // the engine reports any syntax error
		body, _ := file.Body.(*hclsyntax.Body)
		for _, b := range body.Blocks {
			addresses = append(addresses, b.Labels...)
		}
	}
	hosts, writer := registriesOf(addresses, explicit), engine.LockWriter(lock)
	// A remote module may name Terraform's registry, which OpenTofu then keeps.
	if len(hosts) != 1 || writer == stack.Tofu {
		return writer
	}
	return hosts[0]
}

// State is what a state file tells of its engine.
type State struct {
	Engine  stack.EngineName // "" if it has no provider from either registry
	Version string           // of the program that wrote it; both engines use one field
}

// OfState reads a state file. One that cannot be read tells nothing.
func OfState(raw []byte, explicit []string) State {
	file, err := change.DecodeState(raw)
	if err != nil {
		return State{}
	}
	if file.Encrypted() {
		return State{Engine: stack.Tofu}
	}
	state := State{Version: file.EngineVersion()}
	// With both hosts it is OpenTofu's, which has moved all the addresses that it may.
	if hosts := registriesOf(file.Providers(), explicit); len(hosts) > 0 {
		state.Engine = hosts[0]
	}
	return state
}

// ofVersion guesses which engine wrote a state from its version, as the two have seldom been at the same minor one.
func ofVersion(text string, installed func() []install.Binary) stack.EngineName {
	wrote, err := version.NewVersion(text)
	switch {
	case err != nil:
		return ""
	case wrote.Core().LessThan(firstTofu):
		return stack.Terraform
	}
	return onlyOne(installed(), func(v *version.Version) bool { return slices.Equal(v.Segments()[:2], wrote.Segments()[:2]) })
}

// ofRequirement returns the one engine that can meet the modules' required_version, or "".
func ofRequirement(modules []*stack.Module, installed func() []install.Binary) stack.EngineName {
	required := install.Required(modules)
	if len(required) == 0 {
		return ""
	}
	if slices.ContainsFunc(required, endsBeforeTofu) {
		return stack.Terraform
	}
	return onlyOne(installed(), required.Check)
}

// endsBeforeTofu reports whether a constraint allows only versions from before OpenTofu.
func endsBeforeTofu(c *version.Constraint) bool {
	named, err := version.NewVersion(strings.TrimLeft(c.String(), "<>=~! "))
	if err != nil {
		return false
	}
	// Such a constraint names a version up to the first release, and rules out that one and all that follow.
	later := version.Must(version.NewVersion("1.99.0"))
	return !named.GreaterThan(firstTofu) && !c.Check(firstTofu) && !c.Check(later) && (named.LessThan(firstTofu) || strings.Contains(c.String(), "<"))
}

// onlyOne returns the engine that has an installed version which fits, if the other has none.
func onlyOne(installed []install.Binary, fits func(*version.Version) bool) stack.EngineName {
	var found stack.EngineName
	for _, b := range installed {
		v, err := version.NewVersion(b.Version)
		if err != nil || !fits(v.Core()) {
			continue
		}
		if found != "" && found != b.Name {
			return ""
		}
		found = b.Name
	}
	return found
}
