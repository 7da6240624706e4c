package rootmodule

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// direct returns the backend with all its settings evaluated, or nil if one of them cannot be.
func (b *backend) direct(at diag.Pos) *stack.Backend {
	quiet := *b // a copy, so that errors are dropped: the engine reports invalid settings
	direct := &stack.Backend{Type: b.kind, Config: map[string]cty.Value{}, Pos: at}
	for _, name := range b.names() {
		value, ok := quiet.value(name, b.args[name])
		value, _ = value.UnmarkDeep()
		if !ok || !value.IsWhollyKnown() {
			return nil
		}
		kind, attribute, nested := strings.Cut(name, ".")
		if !nested {
			direct.Config[name] = value
			continue
		}
		i := slices.IndexFunc(direct.Blocks, func(block stack.Block) bool { return block.Type == kind })
		if i < 0 {
			i = len(direct.Blocks)
			direct.Blocks = append(direct.Blocks, stack.Block{Type: kind, Body: stack.Body{Attributes: map[string]cty.Value{}}})
		}
		direct.Blocks[i].Body.Attributes[attribute] = value
	}
	return direct
}

// recordBeside returns the place next to a state where its deployment's record goes; nil if the backend has none.
// Each place is chosen so that the engine does not list it among the module's workspaces.
func (b *backend) recordBeside(state *stack.Backend) *stack.Backend {
	if state.Direct == nil {
		return nil
	}
	get := func(name string) string {
		if value, set := state.Direct.Config[name]; set && value.Type() == cty.String && !value.IsNull() {
			return value.AsString()
		}
		return ""
	}
	marked := func(name, separator string) string {
		switch {
		case name == "":
			return ""
		case b.workspace != defaultName:
			return name + separator + "terrace" + separator + b.workspace
		}
		return name + separator + "terrace"
	}
	var setting, value string
	switch b.kind {
	case "s3":
		// Keep it beside the workspace's state, since permissions are often granted by that prefix.
		setting, value = "key", get("key")
		if value != "" && b.workspace != defaultName {
			value = path.Join(cmp.Or(get("workspace_key_prefix"), "env:"), b.workspace, value)
		}
		if value != "" {
			value += ".terrace"
		}
	case "azurerm":
		setting, value = "key", marked(get("key"), ".")
	case "oss", "cos", "oci":
		setting, value = "key", marked(cmp.Or(get("key"), stateFile), ".")
	case "gcs":
		setting, value = "prefix", path.Join(get("prefix"), b.workspace+".terrace")
	case "consul":
		setting, value = "path", marked(get("path"), ".")
	case "kubernetes":
		setting, value = "secret_suffix", marked(get("secret_suffix"), "-")
	case "pg":
		setting, value = "schema_name", marked(cmp.Or(get("schema_name"), b.env["PG_SCHEMA_NAME"], "terraform_remote_state"), "_")
	}
	const longestSchema = 63 // PostgreSQL cuts a longer name short, which could make it the state's own
	if value == "" || b.kind == "pg" && len(value) > longestSchema {
		return nil
	}
	record := *state.Direct
	record.Config = maps.Clone(record.Config)
	record.Config[setting] = cty.StringVal(value)
	record.Location = state.Location + ".terrace"
	return &record
}
