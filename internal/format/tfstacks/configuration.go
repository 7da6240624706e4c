package tfstacks

import (
	"iter"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// configuration is the component files of one folder, as used by the root stack or by one stack block.
type configuration struct {
	dir       string
	call      *block // nil for the root
	prefix    string // of its addresses, without keys: "" or "stack.net."
	variables map[string]*variable
	locals    map[string]*expr
	outputs   map[string]*output
	required  map[string]stack.Provider
	providers map[string]*provider // by "aws.west"
	named     map[string]*block    // by "component.db" or "stack.net"
	blocks    []*block             // those, and the removed blocks, as written
}

type variable struct {
	stack.Variable
	validations []check
}

// check is a condition and what to say when it fails.
type check struct{ condition, message *expr }

type output struct {
	stack.Variable // its type, flags and position
	value          *expr
}

var componentSchema = schema("language", "variable name", "locals", "output name", "required_providers",
	"provider type name", "component name", "stack name", "removed")

func (l *loader) configuration(dir string, call *block) *configuration {
	c := &configuration{
		dir: dir, call: call, variables: map[string]*variable{}, locals: map[string]*expr{}, outputs: map[string]*output{},
		required: map[string]stack.Provider{}, providers: map[string]*provider{}, named: map[string]*block{},
	}
	if call != nil {
		c.prefix = call.address() + "."
	}
	blocks := l.blocksIn(dir, filenames.StacksComponents, componentSchema, deploySchema, "*.tfdeploy.hcl")
	l.parseAhead(dir, blocks)
	for _, b := range blocks {
		switch b.Type {
		case "variable":
			c.variables[b.Labels[0]] = l.variable(b)
		case "locals":
			l.locals(b, c.locals)
		case "output":
			c.outputs[b.Labels[0]] = l.output(b, call == nil)
		case "required_providers":
			l.requiredProviders(b, c.required)
		case "provider":
			c.providers[b.Labels[0]+"."+b.Labels[1]] = l.provider(b)
		case "component", "stack":
			named := l.block(c, b)
			c.named[b.Type+"."+b.Labels[0]], c.blocks = named, append(c.blocks, named)
		case "removed":
			if removed := l.removed(c, b); removed != nil {
				c.blocks = append(c.blocks, removed)
			}
		}
	}
	return c
}

// all yields c and the configurations nested in it.
func (c *configuration) all() iter.Seq[*configuration] {
	return func(yield func(*configuration) bool) {
		for queue := []*configuration{c}; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
			for _, b := range queue[0].blocks {
				if b.child != nil {
					queue = append(queue, b.child)
				}
			}
		}
	}
}

// parent returns nil for the root.
func (c *configuration) parent() *configuration {
	if c.call == nil {
		return nil
	}
	return c.call.owner
}

func (l *loader) variable(b *hcl.Block) *variable {
	content := l.content(b.Body, schema("type default description sensitive ephemeral", "validation"))
	v := &variable{Variable: l.typed(b, content.Attributes)}
	if attr := content.Attributes["default"]; attr != nil {
		value, diags := funcs.Eval(attr.Expr, nil)
		l.add(diags)
		converted, err := module.Convert(v.Variable, value)
		if err != nil {
			l.errorf(diag.PosOf(attr.Range), "Invalid default", "It does not fit the type of variable %q: %s.", b.Labels[0], describe(err, value))
		}
		v.Default, v.Required = converted, false
	}
	for _, nested := range content.Blocks {
		args := l.content(nested.Body, schema("condition* error_message*")).Attributes
		v.validations = append(v.validations, check{exprOf(args["condition"]), exprOf(args["error_message"])})
	}
	return v
}

func (l *loader) output(b *hcl.Block, root bool) *output {
	args := l.content(b.Body, schema("type value* description sensitive ephemeral")).Attributes
	o := &output{l.typed(b, args), exprOf(args["value"])}
	if o.Ephemeral && root {
		l.errorf(o.Pos, "Ephemeral output", "A deployment's outputs are stored, so only a nested stack can have an ephemeral one. Remove this output.")
	}
	return o
}

// typed reads what variables and outputs have in common.
func (l *loader) typed(b *hcl.Block, args hcl.Attributes) stack.Variable {
	only := hcl.Attributes{}
	if attr := args["type"]; attr != nil {
		if syntax := l.native(attr.Expr); syntax != nil {
			only["type"] = &hcl.Attribute{Expr: withoutProviderTypes(syntax)}
		}
	}
	v, diags := module.Variable(only, posOf(b))
	l.add(diags)
	v.Sensitive, v.Ephemeral = l.flag(args["sensitive"]), l.flag(args["ephemeral"])
	return v
}

// withoutProviderTypes puts any in place of providerconfig(NAME), which HCL's type reader lacks.
// A provider's kind is checked where a component receives it.
func withoutProviderTypes(e hclsyntax.Expression) hclsyntax.Expression {
	switch e := e.(type) {
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "providerconfig" {
			return &hclsyntax.ScopeTraversalExpr{Traversal: hcl.Traversal{hcl.TraverseRoot{Name: "any"}}, SrcRange: e.Range()}
		}
		for i, arg := range e.Args {
			e.Args[i] = withoutProviderTypes(arg)
		}
	case *hclsyntax.TupleConsExpr:
		for i, item := range e.Exprs {
			e.Exprs[i] = withoutProviderTypes(item)
		}
	case *hclsyntax.ObjectConsExpr:
		for i, item := range e.Items {
			e.Items[i].ValueExpr = withoutProviderTypes(item.ValueExpr)
		}
	}
	return e
}

// marked puts on a value the marks that its declaration asks for.
func marked(declared stack.Variable, v cty.Value) cty.Value {
	if declared.Sensitive {
		v = v.Mark(stack.Sensitive)
	}
	if declared.Ephemeral {
		v = v.Mark(stack.Ephemeral)
	}
	return v
}
