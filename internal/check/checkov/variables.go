package checkov

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	tfmodule "github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/vars"
)

// mergeVariables makes one variable file of all that apply, so that the engines' precedence holds and not Checkov's.
func mergeVariables(tree *source.Tree, dir string, varFiles []string) ([]byte, error) {
	values := map[string]cty.Value{}
	for _, name := range append(vars.AutoFiles(tree, dir), varFiles...) {
		text, err := tree.ReadText(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, diag.Errorf("Variable file not found", "Create it, or correct its name.").At(diag.Pos{File: name})
		} else if err != nil {
			return nil, err
		}
		parsed, diags := tfmodule.Parse(name, text)
		if !diags.HasErrors() {
			attrs, more := parsed.Body.JustAttributes()
			diags = append(diags, diag.FromHCL(more)...)
			for key, attr := range attrs {
				value, problems := funcs.Eval(attr.Expr, nil)
				values[key], diags = value, append(diags, problems...)
			}
		}
		if errs := diags.Only(diag.Error); len(errs) > 0 {
			first := slices.MinFunc(errs, func(a, b diag.Diagnostic) int { return a.Line - b.Line })
			first.Detail = "A variable file holds only names with literal values. Correct this line." // HCL's own can quote a value
			return nil, first
		}
	}
	out := hclwrite.NewEmptyFile()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if hclsyntax.ValidIdentifier(key) {
			out.Body().SetAttributeValue(key, values[key])
		}
	}
	return append(out.Bytes(), '\n'), nil
}
