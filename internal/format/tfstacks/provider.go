package tfstacks

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

const (
	builtInName   = "terraform"
	builtInSource = "terraform.io/builtin/terraform"
)

// provider is a provider block.
type provider struct {
	name    string // in required_providers
	forEach *expr
	config  body
	pos     diag.Pos
}

// body is a provider's configuration, read without its schema.
type body struct {
	attributes map[string]*expr
	blocks     []nestedBlock
}

type nestedBlock struct {
	typ    string
	labels []string
	body   body

	// These are set for a dynamic block.
	forEach       *expr
	iterator      string
	dynamicLabels *expr
}

// canonical spells a provider's source the same way for both engines' registries.
func canonical(source string) string {
	source = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(source), "registry.terraform.io/"), "registry.opentofu.org/")
	if !strings.Contains(source, "/") {
		return "hashicorp/" + source
	}
	return source
}

func sameProvider(a, b string) bool { return a == b || canonical(a) == canonical(b) }

func (l *loader) requiredProviders(b *hcl.Block, into map[string]stack.Provider) {
	attrs, diags := b.Body.JustAttributes()
	l.add(diag.FromHCL(diags))
	for name, attr := range sorted(attrs) {
		p := stack.Provider{Name: name, Pos: diag.PosOf(attr.Range)}
		pairs, _ := hcl.ExprMap(attr.Expr)
		for _, pair := range pairs {
			key, _ := constantKey(pair.Key)
			arg := &hcl.Attribute{Name: key, Expr: pair.Value, Range: pair.Key.Range()}
			switch key {
			case "source":
				p.Source = l.text(arg)
			case "version":
				p.Version = l.text(arg)
			default:
				l.errorf(diag.PosOf(arg.Range), "Unsupported argument", "A stack's required provider has only source and version.")
			}
		}
		if _, err := tfaddr.ParseProviderSource(p.Source); err != nil {
			l.errorf(p.Pos, "Invalid required provider", `Write it as %s = { source = "NAMESPACE/TYPE", version = "~> 1.0" }.`, name)
		}
		if _, err := version.NewConstraint(p.Version); err != nil && p.Version != "" {
			l.errorf(p.Pos, "Invalid provider version", `%q is not a constraint such as "1.2.0" or "~> 1.2".`, p.Version)
		}
		into[name] = p
	}
}

func (l *loader) provider(b *hcl.Block) *provider {
	content, rest, diags := b.Body.PartialContent(schema("for_each", "config"))
	l.add(diag.FromHCL(diags))
	if _, diags := rest.Content(schema("")); diags.HasErrors() {
		l.errorf(diag.FromHCL(diags)[0].Pos, "Provider setting outside config", "A stack's provider block has only for_each and config. Move this into config { }.")
	}
	p := &provider{name: b.Labels[0], forEach: exprOf(content.Attributes["for_each"]), pos: posOf(b)}
	if config := l.single(content.Blocks); config != nil {
		p.config = l.body(config.Body)
	}
	return p
}

func (l *loader) body(syntax hcl.Body) body {
	out := body{attributes: map[string]*expr{}}
	s := schema("", "dynamic type")
	native, isNative := syntax.(*hclsyntax.Body)
	if isNative {
		for name, attr := range native.Attributes {
			out.attributes[name] = newExpr(attr.Expr)
		}
		for _, b := range native.Blocks {
			out.blocks = append(out.blocks, l.nestedBlock(b.AsHCLBlock()))
		}
		return out
	}
	_, rest, _ := syntax.PartialContent(s)
	attrs, diags := rest.JustAttributes()
	l.add(diag.FromHCL(diags))
	for name, attr := range sorted(attrs) {
		if looksLikeBlock(name, attr.Expr) {
			s.Blocks = append(s.Blocks, hcl.BlockHeaderSchema{Type: name})
		} else {
			out.attributes[name] = exprOf(attr)
		}
	}
	content, _, diags := syntax.PartialContent(s)
	l.add(diag.FromHCL(diags))
	for _, b := range content.Blocks {
		out.blocks = append(out.blocks, l.nestedBlock(b))
	}
	return out
}

var mapArgument = regexp.MustCompile(`^(?:tags|env|environment|parameters|(?:\w+_)?(?:labels|headers))$`)

// looksLikeBlock guesses what only the provider's schema knows: whether a JSON object is a block or a map.
func looksLikeBlock(name string, e hcl.Expression) bool {
	objects, diags := hcl.ExprList(e)
	if diags.HasErrors() {
		objects = []hcl.Expression{e}
	}
	return len(objects) > 0 && !mapArgument.MatchString(name) && !slices.ContainsFunc(objects, func(object hcl.Expression) bool {
		pairs, diags := hcl.ExprMap(object)
		return diags.HasErrors() || slices.ContainsFunc(pairs, func(pair hcl.KeyValuePair) bool {
			key, _ := constantKey(pair.Key)
			return key != "//" && !hclsyntax.ValidIdentifier(key)
		})
	})
}

func (l *loader) nestedBlock(b *hcl.Block) nestedBlock {
	if b.Type != "dynamic" {
		return nestedBlock{typ: b.Type, labels: b.Labels, body: l.body(b.Body)}
	}
	content := l.content(b.Body, schema("for_each* iterator labels", "content"))
	template := l.single(content.Blocks)
	if len(b.Labels) != 1 || template == nil {
		l.errorf(posOf(b), "Invalid dynamic block", `Write it as dynamic "TYPE" { for_each = ..., content { ... } }.`)
		return nestedBlock{}
	}
	n := nestedBlock{
		typ: b.Labels[0], body: l.body(template.Body),
		forEach: exprOf(content.Attributes["for_each"]), iterator: b.Labels[0], dynamicLabels: exprOf(content.Attributes["labels"]),
	}
	if attr := content.Attributes["iterator"]; attr != nil {
		n.iterator = hcl.ExprAsKeyword(attr.Expr)
		if n.iterator == "" {
			l.errorf(diag.PosOf(attr.Range), "Invalid iterator", "iterator is a bare name, such as iterator = item.")
		}
	}
	return n
}
