package tfstacks

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// reporter collects diagnostics.
type reporter struct{ diags diag.List }

func (r *reporter) add(diags diag.List) { r.diags = append(r.diags, diags...) }

func (r *reporter) errorf(at diag.Pos, summary, detail string, args ...any) {
	r.diags = append(r.diags, diag.Errorf(summary, detail, args...).At(at))
}

func (r *reporter) warnf(at diag.Pos, summary, detail string, args ...any) {
	r.diags = append(r.diags, diag.Warnf(summary, detail, args...).At(at))
}

// loader turns files into declarations.
type loader struct {
	reporter
	tree      *source.Tree
	modules   map[string]*componentModule // by folder
	ahead     map[string]parsedModule     // parsed in advance, by folder; an entry moves to modules when it is first used
	called    map[string]*stack.Module    // by folder, the modules that other modules call
	read      []*stack.Module             // those of components and of bundles' steps
	unfetched []source.Remote
	namedAt   map[source.Remote]diag.Pos
	nested    int // how many stack blocks have been loaded
	types     *bundle.Types
}

func newLoader(tree *source.Tree) *loader {
	return &loader{namedAt: map[source.Remote]diag.Pos{}, tree: tree, modules: map[string]*componentModule{}, ahead: map[string]parsedModule{}, called: map[string]*stack.Module{}}
}

// filesIn skips hidden files, which editors leave behind.
func filesIn(tree *source.Tree, dir string, kind filenames.Patterns) []string {
	var names []string
	for _, e := range tree.ReadDir(dir) {
		if kind.Match(e.Name) && !e.IsDir && !strings.HasPrefix(e.Name, ".") {
			names = append(names, path.Join(dir, e.Name))
		}
	}
	return names
}

// blocksIn returns the top-level blocks of a folder's files of one kind. A block that belongs in the other kind of file gets
// an error that says so.
func (l *loader) blocksIn(dir string, kind filenames.Patterns, own, other *hcl.BodySchema, otherFiles string) []*hcl.Block {
	both := &hcl.BodySchema{Attributes: own.Attributes, Blocks: slices.Clone(own.Blocks)}
	isOwn := func(typ string) bool {
		return slices.ContainsFunc(own.Blocks, func(h hcl.BlockHeaderSchema) bool { return h.Type == typ })
	}
	for _, header := range other.Blocks {
		if !isOwn(header.Type) {
			both.Blocks = append(both.Blocks, header)
		}
	}
	var blocks []*hcl.Block
	declared := map[string]diag.Pos{}
	for _, name := range filesIn(l.tree, dir, kind) {
		file, diags := module.ParseFile(l.tree, name)
		l.add(diags)
		if file == nil {
			continue
		}
		for _, b := range l.content(file.Body, both).Blocks {
			id := strings.Join(append([]string{b.Type}, b.Labels...), ".")
			first, repeated := declared[id]
			switch {
			case !isOwn(b.Type):
				l.errorf(posOf(b), "Block in the wrong kind of file", "%s blocks belong in a file named %s. Move this one there.", b.Type, otherFiles)
			case repeated && b.Type != "locals" && b.Type != "removed":
				l.errorf(posOf(b), "Duplicate "+b.Type+" block", "%s is already declared at %s. Rename or merge one of them.", id, first)
			case b.Type != "deployment" && slices.ContainsFunc(b.Labels, func(s string) bool { return !hclsyntax.ValidIdentifier(s) }):
				l.errorf(posOf(b), "Invalid name", `A name starts with a letter or "_", and has only letters, digits, "_" and "-".`)
			default:
				declared[id] = posOf(b)
				blocks = append(blocks, b)
			}
		}
	}
	return blocks
}

func posOf(b *hcl.Block) diag.Pos { return diag.PosOf(b.DefRange) }

// schema describes a body. An attribute that ends in * is required; a block is its type followed by its labels' names.
func schema(attributes string, blocks ...string) *hcl.BodySchema {
	s := &hcl.BodySchema{}
	for word := range strings.FieldsSeq(attributes) {
		name, required := strings.CutSuffix(word, "*")
		s.Attributes = append(s.Attributes, hcl.AttributeSchema{Name: name, Required: required})
	}
	for _, header := range blocks {
		words := strings.Fields(header)
		s.Blocks = append(s.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	return s
}

func (l *loader) content(body hcl.Body, s *hcl.BodySchema) *hcl.BodyContent {
	content, diags := body.Content(s)
	l.add(diag.FromHCL(diags))
	return content
}

// single returns the only nested block, or nil.
func (l *loader) single(blocks hcl.Blocks) *hcl.Block {
	if len(blocks) == 0 {
		return nil
	}
	for _, b := range blocks[1:] {
		l.errorf(posOf(b), "Duplicate "+b.Type+" block", "There is already one at %s. Merge them.", posOf(blocks[0]))
	}
	return blocks[0]
}

// literal returns an argument that may have no references or calls. It is null if absent or wrong.
func (l *loader) literal(attr *hcl.Attribute, ty cty.Type) cty.Value {
	if attr == nil {
		return cty.NullVal(ty)
	}
	v, diags := funcs.Eval(attr.Expr, nil)
	v, err := funcs.Convert(v, ty, nil)
	if diags.HasErrors() || err != nil || len(attr.Expr.Variables()) > 0 {
		l.errorf(diag.PosOf(attr.Range), "Invalid "+attr.Name, "%s must be a literal %s, without references or function calls.", attr.Name, ty.FriendlyName())
		return cty.NullVal(ty)
	}
	return v
}

func (l *loader) text(attr *hcl.Attribute) string {
	if v := l.literal(attr, cty.String); !v.IsNull() {
		return v.AsString()
	}
	return ""
}

func (l *loader) flag(attr *hcl.Attribute) bool { return l.literal(attr, cty.Bool).RawEquals(cty.True) }

func (l *loader) locals(b *hcl.Block, into map[string]*expr) {
	attrs, diags := b.Body.JustAttributes()
	l.add(diag.FromHCL(diags))
	for name, attr := range sorted(attrs) {
		if first := into[name]; first != nil {
			l.errorf(diag.PosOf(attr.Range), "Duplicate local value", "local.%s is already declared at %s. Rename one of them.", name, first.pos)
		}
		into[name] = exprOf(attr)
	}
}

// native returns the syntax of an expression that is read rather than evaluated. JSON holds it in a string.
func (l *loader) native(e hcl.Expression) hclsyntax.Expression {
	if syntax, ok := e.(hclsyntax.Expression); ok {
		return syntax
	}
	at := e.Range()
	if v, _ := e.Value(nil); v.Type() == cty.String {
		text := v.AsString()
		if inner, ok := strings.CutPrefix(text, "${"); ok {
			text = strings.TrimSuffix(inner, "}")
		}
		if _, diags := module.ParseExpression(at.Filename, []byte(text)); !diags.HasErrors() {
			syntax, _ := hclsyntax.ParseExpression([]byte(text), at.Filename, at.Start)
			return syntax
		}
	}
	l.errorf(diag.PosOf(at), "Invalid expression", "In a JSON file this must be a string that holds an expression.")
	return nil
}
