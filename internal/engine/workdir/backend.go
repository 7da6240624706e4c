package workdir

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace/terrace/internal/stack"
)

// BackendBlock returns the configuration of a backend that Terrace writes.
func BackendBlock(b *stack.Backend) []byte {
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{b.Type}).Body()
	for _, name := range slices.Sorted(maps.Keys(b.Config)) {
		body.SetAttributeValue(name, b.Config[name])
	}
	return file.Bytes()
}
