package rego

import (
	"errors"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/types"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/terrace/terrace/internal/diag"
)

// refused says what each forbidden function would do.
var refused = map[string]string{
	"http.send":                   "reaches the network",
	"net.lookup_ip_addr":          "reaches the network",
	"opa.runtime":                 "reads the environment",
	"parse_config_file":           "reads files",
	"parse_combined_config_files": "reads files",
	"json.match_schema":           "can read files through $ref",
	"json.verify_schema":          "can read files through $ref",
}

// capabilities is what blocks the forbidden functions. refuseBuiltins only gives a better message.
func capabilities() *ast.Capabilities {
	c := capabilitiesToRead()
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool { return refused[b.Name] != "" })
	return c
}

// capabilitiesToRead has OPA's forbidden functions too. What is compiled with it must never be evaluated.
func capabilitiesToRead() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Features = append(slices.Clone(c.Features), ast.FeatureRegoV1Import)
	c.Builtins = append(slices.Clone(c.Builtins), &ast.Builtin{Name: parseConfigDecl.Name, Decl: parseConfigDecl.Decl})
	return c
}

func refuseBuiltins(modules map[string]*ast.Module) diag.List {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		ast.WalkTerms(modules[name], func(t *ast.Term) bool {
			if ref, ok := t.Value.(ast.Ref); ok && refused[ref.String()] != "" {
				diags = append(diags, diag.Errorf("Function not allowed in a policy",
					"%s %s, and a policy may read only the plan and its own data. Put what it needs in a JSON or YAML file in the policy folder.",
					ref, refused[ref.String()]).At(posOf(t.Location)))
			}
			return false
		})
	}
	return diags.Unique()
}

var parseConfigDecl = &opa.Function{Name: "parse_config", Decl: types.NewFunction(types.Args(types.S, types.S), types.A)}

// parseConfig is Conftest's parse_config(format, text), for JSON and YAML.
func parseConfig(_ opa.BuiltinContext, format, text *ast.Term) (*ast.Term, error) {
	s, ok := text.Value.(ast.String)
	if !ok || !format.Equal(ast.StringTerm("json")) && !format.Equal(ast.StringTerm("yaml")) {
		return nil, errors.New("only json and yaml text can be parsed")
	}
	var doc any
	if err := util.Unmarshal([]byte(s), &doc); err != nil {
		return nil, err
	}
	value, err := ast.InterfaceToValue(doc)
	return ast.NewTerm(value), err
}
