package config

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// Backend is the backend block: where each unit's state and each deployment's record go.
type Backend struct {
	Type   string
	Pos    diag.Pos
	config hcl.Expression
	ensure *stack.Ensure
}

var (
	backendTypes = []string{"azurerm", "consul", "cos", "gcs", "http", "kubernetes", "local", "oci", "oss", "pg", "s3"}
	// lockSettings switch locking on, for the backends that lack it otherwise.
	lockSettings = map[string][]string{"s3": {"use_lockfile", "dynamodb_table"}, "http": {"lock_address"}, "oss": {"tablestore_table"}}
	// nameSettings name one state within a backend's storage.
	nameSettings = []string{"key", "prefix", "path", "schema_name", "secret_suffix", "address", "lock_address", "unlock_address"}
)

func (c *Config) decodeBackend(kind string, s *section) {
	if c.Backend != nil && c.Backend.Pos.File == s.pos.File {
		s.report(diag.Errorf("More than one backend block", "The first is at %s. Keep one.", c.Backend.Pos).At(s.pos))
	}
	b := &Backend{Type: kind, Pos: s.pos, config: s.expr("config")}
	s.block("ensure", func(inner *section) {
		b.ensure = &stack.Ensure{Tags: map[string]string{}}
		inner.text("location", &b.ensure.Location)
		inner.text("sku", &b.ensure.SKU)
		if tags, ok := inner.value("tags", cty.Map(cty.String), `Give a map of strings, such as { team = "platform" }.`); ok {
			for name, value := range tags.AsValueMap() {
				if !value.IsNull() {
					b.ensure.Tags[name] = value.AsString()
				}
			}
		}
		if kind != "s3" && kind != "azurerm" {
			s.report(diag.Errorf("Terrace cannot create storage for "+kind, "ensure works for s3 and azurerm. Create the storage yourself, and remove this block.").At(inner.pos))
		}
	})
	switch {
	case !slices.Contains(backendTypes, kind):
		s.report(diag.Errorf("Unknown backend "+kind, "Choose from: %s.%s", strings.Join(backendTypes, ", "), diag.Suggest(kind, backendTypes)).At(s.pos))
	case b.config == nil:
		s.report(diag.Errorf("The backend has no config",
			`Give its settings, as in config = { bucket = "acme-state", key = "${stack}/${deployment}/${component}.tfstate" }.`).At(s.pos))
	default:
		c.Backend = b
	}
}

// BackendOf evaluates the backend block for one unit. The caller fills in the Location.
func (c *Config) BackendOf(u addr.Unit) (*stack.Backend, diag.List) {
	b := c.Backend
	at := diag.PosOf(b.config.Range())
	for _, reference := range b.config.Variables() {
		if reference.RootName() == "stack" && c.Name == "" {
			return nil, diag.List{diag.Errorf("The stack has no name", `The backend's config uses it. Set name = "..." at the top of %s.`, FileName).At(at)}
		}
	}
	value, diags := funcs.Eval(b.config, &hcl.EvalContext{Variables: map[string]cty.Value{
		"stack": cty.StringVal(c.Name), "deployment": cty.StringVal(u.Deployment), "component": cty.StringVal(keyName(u.Component)),
	}})
	if diags.HasErrors() {
		return nil, append(diags, diag.Errorf("Invalid backend config", "It may use stack, deployment and component, and no functions.").At(at))
	}
	if t := value.Type(); value.IsNull() || !t.IsObjectType() || value.LengthInt() == 0 {
		return nil, diag.List{diag.Errorf("Invalid backend config", "Give the backend's settings in braces.").At(at)}
	}
	config := value.AsValueMap()
	for name := range config {
		if !hclsyntax.ValidIdentifier(name) {
			return nil, diag.List{diag.Errorf("Invalid backend config", "%q is not the name of a setting.", name).At(at)}
		}
	}
	return &stack.Backend{Type: b.Type, Config: config, Ensure: b.ensure, Pos: b.Pos}, b.check(config, at)
}

func (b *Backend) check(config map[string]cty.Value, at diag.Pos) diag.List {
	set := func(name string) bool {
		v, ok := config[name]
		return ok && !v.IsNull() && !v.RawEquals(cty.False) && !v.RawEquals(cty.StringVal(""))
	}
	if b.Type == "local" && (!set("path") || config["path"].Type() != cty.String || !filepath.IsAbs(config["path"].AsString())) {
		return diag.List{diag.Errorf("The local backend needs an absolute path", "A run works in a private copy, where a relative one would be lost.").At(at)}
	}
	if names := lockSettings[b.Type]; len(names) > 0 && !slices.ContainsFunc(names, set) {
		return diag.List{diag.Warnf("This backend does not lock",
			"Two machines could then change a deployment at once. Set %s in its config.", strings.Join(names, " or ")).At(at)}
	}
	return nil
}

// SameStorage reports whether two evaluations of the block differ only in which state they name.
func SameStorage(a, b *stack.Backend) bool {
	for name, value := range a.Config {
		if other, ok := b.Config[name]; !slices.Contains(nameSettings, name) && (!ok || !value.RawEquals(other)) {
			return false
		}
	}
	return true
}

// keyName writes an instance's address in characters that any storage takes: db["eu"] becomes db@eu.
func keyName(c addr.Component) string {
	return addr.ReplaceKeys(string(c), func(key string) string {
		if !strings.HasPrefix(key, `["`) {
			return key
		}
		return "@" + strings.NewReplacer(".", "~2E", "~", "~7E", "%", "~", "+", "~20").Replace(url.QueryEscape(key[len(`["`):len(key)-len(`"]`)]))
	})
}
