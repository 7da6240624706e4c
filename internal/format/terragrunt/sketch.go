package terragrunt

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A sketch is the text of a source expression, with these placeholders for the parts that are not literal. No real path
// contains them.
const (
	anything = "\x00"
	topDir   = "\x01"
)

// Limits for one source, whose locals could otherwise expand without end.
const (
	maxSteps    = 200
	maxSketches = 32
	maxLength   = 4096
)

// sketcher turns expressions into sketches, without evaluating them.
type sketcher struct {
	locals hcl.Attributes
	steps  int
}

var interpolation = regexp.MustCompile(`\$\{[^}]*\}`)

// sketch returns one text for each way that an expression's conditions can go.
func (s *sketcher) sketch(expr hcl.Expression) []string {
	s.steps++
	if s.steps > maxSteps {
		return []string{anything}
	}
	switch e := expr.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return s.sketch(e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return s.sketch(e.Expression)
	case *hclsyntax.ConditionalExpr:
		return append(s.sketch(e.TrueResult), s.sketch(e.FalseResult)...)
	case *hclsyntax.TemplateExpr:
		texts := []string{""}
		for _, part := range e.Parts {
			texts = combine(texts, s.sketch(part), func(text, next string) string { return text + next })
		}
		return texts
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			return []string{e.Val.AsString()}
		}
	case *hclsyntax.ScopeTraversalExpr:
		name, _ := e.Traversal[len(e.Traversal)-1].(hcl.TraverseAttr)
		if local := s.locals[name.Name]; local != nil && len(e.Traversal) == 2 && e.Traversal.RootName() == "local" {
			return s.sketch(local.Expr)
		}
	case *hclsyntax.FunctionCallExpr:
		return s.call(e)
	case hclsyntax.Expression:
	default: // JSON, which gives a template as it is written
		if value, _ := expr.Value(nil); value.Type() == cty.String {
			return []string{interpolation.ReplaceAllString(value.AsString(), anything)}
		}
	}
	return []string{anything}
}

func (s *sketcher) call(e *hclsyntax.FunctionCallExpr) []string {
	switch {
	case e.Name == "get_terragrunt_dir":
		return []string{"."}
	case e.Name == "get_repo_root" || e.Name == "get_path_to_repo_root":
		return []string{topDir}
	case e.Name == "find_in_parent_folders" && len(e.Args) > 0:
		return combine([]string{anything + "/"}, s.sketch(e.Args[0]), func(above, name string) string { return above + name })
	case e.Name == "format" && len(e.Args) > 0:
		texts := s.sketch(e.Args[0])
		for _, arg := range e.Args[1:] {
			texts = combine(texts, s.sketch(arg), func(text, value string) string { return strings.Replace(text, "%s", value, 1) })
		}
		return texts
	}
	return []string{anything}
}

// combine joins each text with each part.
func combine(texts, parts []string, join func(text, part string) string) (joined []string) {
	for _, text := range texts {
		for _, part := range parts {
			if len(joined) < maxSketches && len(text)+len(part) <= maxLength {
				joined = append(joined, join(text, part))
			}
		}
	}
	return joined
}
