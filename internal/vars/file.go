package vars

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/source"
)

// maxExponent bounds a number's binary exponent: writing out 1e999999999 would never end.
const maxExponent = 1 << 16

// AutoFiles lists the variable files that the engine loads automatically from a folder, lowest precedence first.
func AutoFiles(tree *source.Tree, dir string) []string {
	var fixed, auto []string
	for _, e := range tree.ReadDir(dir) {
		switch name := strings.TrimSuffix(e.Name, ".json"); {
		case e.IsDir:
		case name == "terraform.tfvars":
			fixed = append(fixed, path.Join(dir, e.Name))
		case strings.HasSuffix(name, ".auto.tfvars"):
			auto = append(auto, path.Join(dir, e.Name))
		}
	}
	return append(fixed, auto...)
}

// assignmentsOf lists what a parsed variable file sets, as written.
func assignmentsOf(file *hcl.File, diags diag.List) ([]*hcl.Attribute, diag.List) {
	if file == nil {
		return nil, diags
	}
	attrs, problems := file.Body.JustAttributes()
	for _, d := range diag.FromHCL(problems) {
		d.Detail += " A variable file holds only NAME = VALUE pairs."
		diags = append(diags, d)
	}
	return slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int { return a.Range.Start.Byte - b.Range.Start.Byte }), diags
}

// constant evaluates a variable's value. HCL's own errors are dropped, since some of them quote it.
func constant(expr hcl.Expression, budget *funcs.Budget) (cty.Value, bool) {
	value, diags := budget.Eval(expr, nil)
	if diags.HasErrors() || !value.IsWhollyKnown() {
		return cty.DynamicVal, false
	}
	for _, v := range cty.DeepValues(value) {
		if v.Type() == cty.Number && !v.IsNull() {
			if f := v.AsBigFloat(); f.IsInf() || f.MantExp(nil) > maxExponent || f.MantExp(nil) < -maxExponent {
				return cty.DynamicVal, false
			}
		}
	}
	return value, true
}

func notConstant(name string) diag.Diagnostic {
	return diag.Errorf("Invalid value for variable "+name, "A value here is a constant: text in quotes, a finite number, true, false, or a list or map of those, with no references or function calls.")
}
