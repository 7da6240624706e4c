package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
)

// Block is a block of a Terraform file, in native or JSON syntax. Override files have not been merged into it.
type Block struct{ *hcl.Block }

// labelsOf names the labels of a type of block. JSON syntax cannot be read without knowing how many there are.
func labelsOf(blockType string) []string {
	switch blockType {
	case "resource", "data", "ephemeral", "action", "key_provider", "method":
		return []string{"type", "name"}
	case "variable", "output", "module", "provider", "check", "backend", "component", "stack", "upstream_input":
		return []string{"name"}
	case "provisioner":
		return []string{"type"}
	}
	return nil
}

// ReadBlocks returns the blocks of some types in a body, in the order written, and ignores all else.
// A block with the wrong number of labels is left out, with an error.
func ReadBlocks(body hcl.Body, types ...string) ([]Block, diag.List) {
	schema := &hcl.BodySchema{Blocks: make([]hcl.BlockHeaderSchema, len(types))}
	for i, blockType := range types {
		schema.Blocks[i] = hcl.BlockHeaderSchema{Type: blockType, LabelNames: labelsOf(blockType)}
	}
	content, _, diags := body.PartialContent(schema)
	blocks := make([]Block, len(content.Blocks))
	for i, b := range content.Blocks {
		blocks[i] = Block{b}
	}
	return blocks, diag.FromHCL(diags)
}

// Blocks is ReadBlocks for callers that leave errors for the engine to report.
func Blocks(body hcl.Body, types ...string) []Block {
	blocks, _ := ReadBlocks(body, types...)
	return blocks
}

// Argument returns the expression of an argument, or nil if the block does not set it.
func (b Block) Argument(name string) hcl.Expression {
	content, _, _ := b.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr := content.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

// Text returns an argument that is a constant string, and where its value is written. For any other, it returns
// zero values. A string in JSON syntax is taken as it is, not as a template.
func (b Block) Text(name string) (string, hcl.Range) {
	expr := b.Argument(name)
	if expr == nil {
		return "", hcl.Range{}
	}
	value, diags := funcs.Eval(expr, nil)
	if diags.HasErrors() || value.IsNull() || !value.IsKnown() || value.Type() != cty.String {
		return "", hcl.Range{}
	}
	return value.AsString(), expr.Range()
}

// Address names the block within its module: aws_vpc.main, data.aws_ami.base, module.net or provider.aws.west.
func (b Block) Address() string {
	address := strings.Join(b.Labels, ".")
	if b.Type == "resource" {
		return address
	}
	if b.Type == "provider" {
		if alias, _ := b.Text("alias"); alias != "" {
			address += "." + alias
		}
	}
	return b.Type + "." + address
}

// LocalSource returns a module's source with forward slashes, and whether the engines take it for a local folder.
// That is so if it starts with "./" or "../".
func LocalSource(source string) (string, bool) {
	source = strings.ReplaceAll(source, `\`, "/")
	return source, strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// RelativeSource is LocalSource, but also accepts a bare "." or "..". It is for callers that must not miss a folder.
func RelativeSource(source string) (string, bool) {
	source, local := LocalSource(source)
	return source, local || source == "." || source == ".."
}
