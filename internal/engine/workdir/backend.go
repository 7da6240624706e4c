package workdir

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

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
