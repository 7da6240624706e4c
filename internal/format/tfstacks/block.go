package tfstacks

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// block is a component, stack or removed block.
type block struct {
	owner     *configuration
	path      []step        // its own name, or a removed block's from
	removal   stack.Removal // set for a removed block
	forEach   *expr
	inputs    *inputs
	providers []passedProvider
	dependsOn []ref
	pos       diag.Pos

	// One of these is set, or neither while the source is unfetched.
	module *componentModule
	child  *configuration
}

// step is component.NAME or stack.NAME, with the key that a from argument gives it.
type step struct {
	kind, name string
	key        *expr
}

// passedProvider is an entry of a providers argument.
type passedProvider struct {
	name, alias string
	value       *expr
}

func (p passedProvider) String() string { return strings.TrimSuffix(p.name+"."+p.alias, ".") }

func (b *block) isStack() bool { return b.path[len(b.path)-1].kind == "stack" }

// address is the block's full name, without keys: component.db or stack.net.component.vpc.
func (b *block) address() string {
	names := make([]string, len(b.path))
	for i, s := range b.path {
		names[i] = s.kind + "." + s.name
	}
	return b.owner.prefix + strings.Join(names, ".")
}

// componentAddr turns a full name into the model's, where a top-level component goes by its label.
func componentAddr(address string) addr.Component {
	return addr.Component(strings.TrimPrefix(address, "component."))
}

func (l *loader) block(c *configuration, syntax *hcl.Block) *block {
	arguments := "source* version for_each inputs depends_on"
	if syntax.Type == "component" {
		arguments += " providers"
	}
	b := &block{owner: c, path: []step{{kind: syntax.Type, name: syntax.Labels[0]}}, pos: posOf(syntax)}
	l.finishBlock(b, l.content(syntax.Body, schema(arguments)).Attributes)
	return b
}

func (l *loader) removed(c *configuration, syntax *hcl.Block) *block {
	content := l.content(syntax.Body, schema("from* source* version for_each providers inputs", "lifecycle"))
	args := content.Attributes
	b := &block{owner: c, removal: stack.RemoveDestroy, pos: posOf(syntax)}
	if lifecycle := l.single(content.Blocks); lifecycle != nil {
		if destroy := l.content(lifecycle.Body, schema("destroy")).Attributes["destroy"]; l.literal(destroy, cty.Bool).RawEquals(cty.False) {
			b.removal = stack.RemoveForget
		}
	}
	if args["from"] == nil {
		return nil
	}
	b.path = parseFrom(l.native(args["from"].Expr))
	if b.path == nil {
		l.errorf(diag.PosOf(args["from"].Range), "Invalid from",
			`from names a component or a nested stack, such as component.db, component.db[each.key] or stack.net.component.vpc.`)
		return nil
	}
	usesEach := slices.ContainsFunc(b.path, func(s step) bool {
		return s.key != nil && slices.ContainsFunc(s.key.refs, func(r ref) bool { return r.path[0] == "each" })
	})
	switch {
	case args["for_each"] != nil && !usesEach:
		l.errorf(diag.PosOf(args["from"].Range), "Invalid from", "With for_each, from must pick an instance, as in %s[each.key].", b.address())
	case b.isStack() && args["providers"] != nil:
		l.errorf(diag.PosOf(args["providers"].Range), "Unsupported argument", "A removed stack takes inputs, not providers.")
	case !b.isStack() && args["inputs"] != nil:
		l.errorf(diag.PosOf(args["inputs"].Range), "Unsupported argument", "A removed component runs on the inputs of its last apply. Delete this argument.")
	}
	l.finishBlock(b, args)
	return b
}

func (l *loader) finishBlock(b *block, args hcl.Attributes) {
	b.forEach, b.inputs = exprOf(args["for_each"]), inputsOf(args["inputs"], b.pos)
	if attr := args["providers"]; attr != nil {
		b.providers = l.passedProviders(attr)
	}
	if attr := args["depends_on"]; attr != nil {
		b.dependsOn = l.dependsOn(attr)
	}
	if args["source"] != nil {
		l.source(b, args["source"], args["version"])
	}
}

// parseFrom returns nil for anything but stack steps followed by at most one component step.
func parseFrom(e hclsyntax.Expression) []step {
	var path []step
	parts := flatten(e)
	for len(parts) > 0 {
		if len(parts) < 2 || parts[1].key != nil || parts[0].name != "stack" && parts[0].name != "component" {
			return nil
		}
		s := step{kind: parts[0].name, name: parts[1].name}
		parts = parts[2:]
		if len(parts) > 0 && parts[0].key != nil {
			s.key, parts = newExpr(parts[0].key), parts[1:]
		}
		path = append(path, s)
		if s.kind == "component" && len(parts) > 0 {
			return nil
		}
	}
	return path
}

// part is a name or a key in a chain such as a.b[c].d.
type part struct {
	name string
	key  hcl.Expression
}

func flatten(e hclsyntax.Expression) []part {
	var (
		parts []part
		rest  hcl.Traversal
	)
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		parts, rest = []part{{name: e.Traversal.RootName()}}, e.Traversal[1:]
	case *hclsyntax.RelativeTraversalExpr:
		parts, rest = flatten(e.Source), e.Traversal
	case *hclsyntax.IndexExpr:
		return append(flatten(e.Collection), part{key: e.Key})
	default:
		return []part{{}}
	}
	for _, t := range rest {
		switch t := t.(type) {
		case hcl.TraverseAttr:
			parts = append(parts, part{name: t.Name})
		case hcl.TraverseIndex:
			parts = append(parts, part{key: hcl.StaticExpr(t.Key, t.SrcRange)})
		}
	}
	return parts
}

func (l *loader) dependsOn(attr *hcl.Attribute) []ref {
	const remedy = "depends_on is a list of components and nested stacks, such as [component.db, stack.net]."
	items, diags := hcl.ExprList(attr.Expr)
	if diags.HasErrors() {
		l.errorf(diag.PosOf(attr.Range), "Invalid depends_on", remedy)
	}
	var refs []ref
	for _, item := range items {
		at := diag.PosOf(item.Range())
		// A key is allowed and changes nothing: edges join whole blocks.
		if parts := flatten(l.native(item)); len(parts) > 1 && (parts[0].name == "component" || parts[0].name == "stack") && parts[1].key == nil {
			refs = append(refs, ref{path: []string{parts[0].name, parts[1].name}, pos: at})
		} else {
			l.errorf(at, "Invalid depends_on", remedy)
		}
	}
	return refs
}

func (l *loader) passedProviders(attr *hcl.Attribute) []passedProvider {
	const remedy = "providers is written out as a map from the module's names to configurations, such as { aws = provider.aws.this, aws.west = provider.aws.west }."
	pairs, diags := hcl.ExprMap(attr.Expr)
	if diags.HasErrors() {
		l.errorf(diag.PosOf(attr.Range), "Invalid providers", remedy)
	}
	var passed []passedProvider
	for _, pair := range pairs {
		at := diag.PosOf(pair.Key.Range())
		key, _ := constantKey(pair.Key)
		if t, diags := hcl.AbsTraversalForExpr(pair.Key); !diags.HasErrors() {
			key = refOf(t).upTo(len(t))
		}
		name, alias, aliased := strings.Cut(key, ".")
		switch {
		case !hclsyntax.ValidIdentifier(name) || aliased && !hclsyntax.ValidIdentifier(alias):
			l.errorf(at, "Invalid providers", remedy)
		case slices.ContainsFunc(passed, func(p passedProvider) bool { return p.String() == key }):
			l.errorf(at, "Duplicate provider", "%s is passed twice. Delete one of them.", key)
		default:
			passed = append(passed, passedProvider{name, alias, newExpr(pair.Value)})
		}
	}
	return passed
}

// String names a block in a sentence.
func (b *block) String() string {
	if b.removal != "" {
		return "the removed block for " + b.address()
	}
	return b.address()
}
