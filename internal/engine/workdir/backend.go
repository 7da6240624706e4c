package workdir

import (
	"maps"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

const backendEnding = "_backend_override.tf.json"

// BackendOverride returns a name in the module's folder for a file that replaces the module's backend with
// the keeper's, or "" if the unit's state is elsewhere.
func (d *Dir) BackendOverride() string {
	if d.layout.backendOverride == "" {
		return ""
	}
	return path.Base(d.layout.backendOverride)
}

// BackendBlock returns the configuration of a backend that Terrace writes.
func BackendBlock(b *stack.Backend) []byte {
	file := hclwrite.NewEmptyFile()
	writeSettings(file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{b.Type}).Body(), b.Config, b.Blocks)
	return file.Bytes()
}

func writeSettings(body *hclwrite.Body, attributes map[string]cty.Value, blocks []stack.Block) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		body.SetAttributeValue(name, attributes[name])
	}
	for _, b := range blocks {
		writeSettings(body.AppendNewBlock(b.Type, b.Labels).Body(), b.Body.Attributes, b.Body.Blocks)
	}
}
