package catalog

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// The records of the module registry. They belong to the server as a whole, and are kept by ModuleKey.
const (
	// Modules has the modules that are published.
	Modules store.Collection[Module] = "module"
	// ModulePins has the versions of each address that are fixed for good. They outlive the module's own record.
	ModulePins store.Collection[map[string]Pin] = "module-pins"
)

// ModuleReader is the token with which a run downloads modules. It names the run's stack, and opens nothing else.
const ModuleReader auth.Signed[string] = "module-reader"

// RegistryPath is where a server speaks the protocol of module registries.
const RegistryPath = "/api/registry/v1/modules/"

// ModuleKey returns the name under which a module's records are kept. The case of an address does not count.
func ModuleKey(address string) string { return strings.ToLower(address) }

// ModuleOrigin says where a module's versions come from. Its JSON is stored, and is part of the API.
type ModuleOrigin struct {
	Repo      string `json:"repo" required:"false"`
	Path      string `json:"path,omitempty" doc:"The module's folder in the repository."`
	TagPrefix string `json:"tag_prefix,omitempty" doc:"What its tags have before the version, such as vpc/ in vpc/v1.2.0."`
}

// Module is a published module. Its JSON is stored.
type Module struct {
	Address string `json:"address"` // NAMESPACE/NAME/SYSTEM
	ModuleOrigin
	// Credential names one that is limited to some stacks, and that an administrator lets the module use too.
	Credential string    `json:"credential,omitempty"`
	By         string    `json:"by"`
	At         time.Time `json:"at"`

	// Tags has the commit of each tag that names a version, as the repository last listed them.
	Tags map[string]string `json:"tags,omitempty"`
	// Problem says why the repository cannot be read, if it cannot.
	Problem diag.List `json:"problem,omitempty"`
}

// Key is ModuleKey of its address.
func (m Module) Key() string { return ModuleKey(m.Address) }

// Pin is a version that was served, or withdrawn. Its JSON is stored.
type Pin struct {
	Repo   string    `json:"repo,omitempty"`
	Path   string    `json:"path,omitempty"` // of the module, in the repository and in the archive
	Tag    string    `json:"tag,omitempty"`
	Commit string    `json:"commit,omitempty"`
	At     time.Time `json:"at"`

	Archive    source.Hash `json:"archive,omitempty"`
	Interfaces source.Hash `json:"interfaces,omitempty"`
	// Withdrawn means that it has no files, and is never served again.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// CheckModuleAddress accepts what the engines accept after the host in a module's source.
func CheckModuleAddress(address string) error {
	if _, err := tfaddr.ParseModuleSource(address); err != nil || strings.Count(address, "/") != 2 || strings.Contains(address, "//") {
		return diag.Errorf("Invalid module address",
			"%q is not NAMESPACE/NAME/SYSTEM, such as acme/vpc/aws. The first two take letters, digits, dashes and underscores, and the last takes lower-case letters and digits.", address)
	}
	return nil
}

// Check tidies the fields, and reports all that are invalid.
func (o *ModuleOrigin) Check() error {
	o.Repo, o.TagPrefix = strings.TrimSpace(o.Repo), strings.TrimSpace(o.TagPrefix)
	o.Path = path.Clean(strings.Trim(strings.ReplaceAll(o.Path, `\`, "/"), "/ "))
	err := gitremote.CheckURL(o.Repo)
	// An engine reads the folder from the end of a URL, and takes it for a pattern.
	if !filepath.IsLocal(o.Path) || strings.ContainsAny(o.Path, "?*[") || strings.ContainsFunc(o.Path, unicode.IsControl) {
		err = errors.Join(err, diag.Errorf("Invalid module path", "Give the module's folder relative to the repository's root, such as modules/vpc, with no ?, * or [."))
	}
	if !gitremote.ValidTagPrefix(o.TagPrefix) {
		err = errors.Join(err, diag.Errorf("Invalid tag prefix", "No git tag starts with %q. Give the text before the version, such as vpc/ for vpc/v1.2.0.", o.TagPrefix))
	}
	return err
}

// PublishedModule returns the module with an address.
func PublishedModule(s *store.Store, address string) (Module, error) {
	m, found, err := Modules.Get(s.Server(), ModuleKey(address))
	if !found {
		return m, cmp.Or(err, NotFound("module", address))
	}
	return m, nil
}

// Pins returns the module's pinned versions, by version. The map is never nil.
func (m Module) Pins(s *store.Store) (map[string]Pin, error) {
	pins, _, err := ModulePins.Get(s.Server(), m.Key())
	if pins == nil {
		pins = map[string]Pin{}
	}
	return pins, err
}
