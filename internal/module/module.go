// Package module parses users' HCL and reads Terraform modules from it.
//
// It reads only what Terrace needs, and leaves the rest for the engine to validate.
package module

import (
	"maps"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Syntax is a module with the expressions that decide where its state is.
type Syntax struct {
	Module  *stack.Module
	Backend hcl.Body // of the backend or cloud block; nil if there is none
	Locals  map[string]hcl.Expression
	// Blocks are the top-level blocks of all its files, as written, so an override file repeats those that it changes.
	Blocks []Block
}

// Read reads the module in a folder. The module is never nil, but is incomplete if there are errors.
func Read(tree *source.Tree, dir string) (*stack.Module, diag.List) {
	syntax, diags := ReadSyntax(tree, dir)
	return syntax.Module, diags
}

// ReadSyntax is Read for callers that evaluate the backend block.
func ReadSyntax(tree *source.Tree, dir string) (*Syntax, diag.List) {
	r := &reader{named: map[string]*declaration{}, Syntax: Syntax{
		Locals: map[string]hcl.Expression{},
		Module: &stack.Module{
			Dir:               path.Clean(dir),
			Variables:         map[string]stack.Variable{},
			Outputs:           map[string]stack.Output{},
			RequiredProviders: map[string]stack.RequiredProvider{},
		},
	}}
	primary, overrides := files(tree, dir)
	switch {
	case len(primary)+len(overrides) > 0:
	case Has(tree, dir):
		r.diags = append(r.diags, diag.Errorf("No module found for Terraform",
			"The folder %q has only .tofu files, which Terraform does not read. Use --engine tofu, or add .tf files.", dir))
	default:
		r.diags = append(r.diags, diag.Errorf("No module found", "The folder %q has no .tf or .tofu files.", dir))
	}
	for i, name := range append(primary, overrides...) {
		file, diags := ParseFile(tree, name)
		r.diags = append(r.diags, diags...)
		if file != nil {
			r.overriding = i >= len(primary)
			r.file(file.Body)
		}
	}
	for _, d := range r.declarations {
		r.finish(d)
	}
	return &r.Syntax, r.diags
}

type reader struct {
	Syntax
	declarations []*declaration
	named        map[string]*declaration
	overriding   bool
	diags        diag.List
}

// declaration is a top-level block, with the arguments that matter here as override files leave them.
type declaration struct {
	Block
	args hcl.Attributes
}

var (
	terraformSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "required_version"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "required_providers"}, {Type: "cloud"}, {Type: "backend", LabelNames: []string{"name"}}},
	}
	arguments = map[string][]string{
		"variable":  {"type", "default", "sensitive", "ephemeral", "nullable"},
		"output":    {"sensitive", "ephemeral"},
		"module":    {"source"},
		"provider":  {"alias"},
		"resource":  {"provider"},
		"data":      {"provider"},
		"ephemeral": {"provider"},
	}
)

func (r *reader) content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	content, _, diags := body.PartialContent(schema)
	r.diags = append(r.diags, diag.FromHCL(diags)...)
	return content
}

func (r *reader) blocks(body hcl.Body, types ...string) []Block {
	blocks, diags := ReadBlocks(body, types...)
	r.diags = append(r.diags, diags...)
	return blocks
}

func (r *reader) attributes(body hcl.Body) hcl.Attributes {
	attrs, diags := body.JustAttributes()
	r.diags = append(r.diags, diag.FromHCL(diags)...)
	return attrs
}

func (r *reader) file(body hcl.Body) {
	blocks := r.blocks(body, "terraform", "locals", "variable", "output", "module", "provider", "check", "resource", "data", "ephemeral")
	r.Blocks = append(r.Blocks, blocks...)
	for _, b := range blocks {
		switch b.Type {
		case "terraform":
			r.terraform(b.Body)
		case "locals":
			for name, attr := range r.attributes(b.Body) {
				r.Locals[name] = attr.Expr
			}
		case "check":
			for _, data := range r.blocks(b.Body, "data") {
				r.declare(data)
			}
		default:
			r.declare(b)
		}
	}
}

func (r *reader) terraform(body hcl.Body) {
	content := r.content(body, terraformSchema)
	if attr := content.Attributes["required_version"]; attr != nil {
		if r.overriding {
			r.Module.RequiredVersions = nil
		}
		r.Module.RequiredVersions = append(r.Module.RequiredVersions, literal(attr.Expr))
	}
	for _, b := range content.Blocks {
		if b.Type == "required_providers" {
			for name, attr := range r.attributes(b.Body) {
				r.Module.RequiredProviders[name] = requiredProvider(name, attr.Expr)
			}
			continue
		}
		pos := diag.PosOf(b.DefRange)
		if r.Backend != nil && !r.overriding && sameEngine(pos, r.Module.BackendPos) {
			r.diags = append(r.diags, diag.Errorf("Duplicate backend", "A module has one backend or cloud block, and there is one at %s. Remove one of them.", r.Module.BackendPos).At(pos))
			continue
		}
		r.Backend, r.Module.Backend, r.Module.BackendPos = b.Body, "cloud", pos
		if b.Type == "backend" {
			r.Module.Backend = b.Labels[0]
		}
		r.Module.BackendHost = hostnameIn(b.Body)
	}
}

func hostnameIn(backend hcl.Body) string {
	content, _, _ := backend.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "hostname"}}})
	attr := content.Attributes["hostname"]
	if attr == nil {
		return ""
	}
	if v, _ := attr.Expr.Value(nil); v.IsKnown() && !v.IsNull() && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

func (r *reader) declare(b Block) {
	schema := &hcl.BodySchema{}
	for _, name := range arguments[b.Type] {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	d := &declaration{Block: b, args: r.content(b.Body, schema).Attributes}
	name := strings.Join(b.Labels, ".")
	if b.Type == "provider" {
		name = providerName(d)
	}
	first, pos := r.named[b.Type+" "+name], diag.PosOf(b.DefRange)
	switch {
	case first == nil:
		r.named[b.Type+" "+name] = d
		r.declarations = append(r.declarations, d)
	case r.overriding:
		maps.Copy(first.args, d.args)
	case sameEngine(pos, diag.PosOf(first.DefRange)):
		r.diags = append(r.diags, diag.Errorf("Duplicate "+b.Type+" block", "%q is already declared at %s. Rename or remove one of them.", name, diag.PosOf(first.DefRange)).At(pos))
	}
}

// sameEngine is false if only one of two positions is in a .tofu file. Terraform skips those files, so it would see no
// duplicate. That matters for a snapshot that names no engine, which Terraform may have applied.
func sameEngine(a, b diag.Pos) bool { return IsTofu(a.File) == IsTofu(b.File) }

func (r *reader) finish(d *declaration) {
	m, name, pos := r.Module, d.Labels[0], diag.PosOf(d.DefRange)
	switch d.Type {
	case "variable":
		v, diags := Variable(d.args, pos)
		m.Variables[name], r.diags = v, append(r.diags, diags...)
	case "output":
		last := d.Body.MissingItemRange().End.Line // JSON's closing brace
		if native, ok := d.Body.(*hclsyntax.Body); ok {
			last = native.SrcRange.End.Line
		}
		m.Outputs[name] = stack.Output{Sensitive: flag(d.args["sensitive"]), Ephemeral: flag(d.args["ephemeral"]), Pos: pos, LastLine: last}
	case "module":
		call := stack.Call{Name: name, Pos: pos}
		if attr := d.args["source"]; attr != nil {
			call.Source = literal(attr.Expr)
		}
		m.Calls = append(m.Calls, call)
	case "provider":
		m.ProviderBlocks = append(m.ProviderBlocks, providerName(d))
		imply(m, name)
	default:
		imply(m, providerOf(d))
	}
}

// literal returns a constant string, or "" for anything else.
func literal(expr hcl.Expression) string {
	value, _ := funcs.Eval(expr, &hcl.EvalContext{}) // a context makes JSON strings templates
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

// flag reads sensitive or ephemeral. What cannot be evaluated here counts as true, so that nothing leaks.
func flag(attr *hcl.Attribute) bool {
	if attr == nil {
		return false
	}
	value, _ := funcs.Eval(attr.Expr, nil)
	value, err := convert.Convert(value, cty.Bool)
	return err != nil || !value.IsKnown() || (!value.IsNull() && value.True())
}
