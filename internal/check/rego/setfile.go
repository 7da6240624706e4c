package rego

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// ListsPolicies reports whether a file makes its folder a policy set of HCP Terraform. A policies.json may also be plain
// data, so its content decides.
func ListsPolicies(tree *source.Tree, name string) bool {
	if path.Base(name) != filenames.PolicySetJSON {
		return path.Base(name) == filenames.PolicySet
	}
	text, _ := tree.ReadText(name) // whoever needs it as data reports the error
	keys := slices.DeleteFunc([]string{`"policy"`, `"query"`, `"enforcement_level"`}, func(key string) bool { return !bytes.Contains(text, []byte(key)) })
	return len(keys) > 1 // so that a list with one key misspelt is still reported as a list
}

// CountsInSet reports whether a set reads a file, named by its path below the set's folder.
func CountsInSet(name string) bool {
	return name == filenames.PolicySet || name == filenames.PolicySetJSON || path.Ext(name) == ".rego" || isBundleData(name)
}

// isBundleData reports whether OPA loads a file of a bundle as data. HCP Terraform gives it a set as a bundle.
func isBundleData(name string) bool {
	base := path.Base(name)
	return base == "data.json" || base == "data.yaml" || base == "data.yml"
}

// declared is one policy block.
type declared struct {
	name, description string
	level             change.Level
	query             ast.Ref
	pos, queryPos     diag.Pos
}

var levels = map[string]change.Level{"advisory": change.Note, "mandatory": change.Deny}

// readSetFile reads a policies.hcl or policies.json.
func readSetFile(tree *source.Tree, name string) ([]declared, diag.List) {
	top := diag.Pos{File: name, Line: 1}
	for _, form := range []string{filenames.PolicySet, filenames.PolicySetJSON} {
		other := path.Join(path.Dir(name), form)
		if _, exists := tree.File(other); exists && other != name && ListsPolicies(tree, other) {
			return nil, diag.List{diag.Errorf("Two lists of policies", "%s lists this set's policies too. Keep one of the two files.", other).At(top)}
		}
	}
	text, err := tree.ReadValidText(name)
	if err != nil {
		return nil, diag.From(err)
	}
	file, diags := module.Parse(name, text)
	if file == nil {
		return nil, diags
	}
	content, problems := file.Body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "policy", LabelNames: []string{"name"}}}})
	diags = append(diags, withRemedy(problems)...)
	var policies []declared
	for _, block := range content.Blocks {
		d, more := readPolicyBlock(block)
		policies, diags = append(policies, d), append(diags, more...)
	}
	if len(policies) == 0 && !diags.HasErrors() {
		diags = append(diags, diag.Errorf("The policy set has no policies", "Every plan would pass. %s", blockForm).At(top))
	}
	return policies, diags
}

const blockForm = `Write each policy as policy "NAME" { query = "data.PACKAGE.RULE" }, with an enforcement_level and a description if it needs them.`

func withRemedy(problems hcl.Diagnostics) diag.List {
	diags := diag.FromHCL(problems)
	for i := range diags {
		diags[i].Detail += " " + blockForm
	}
	return diags
}

func readPolicyBlock(block *hcl.Block) (declared, diag.List) {
	d := declared{name: block.Labels[0], level: change.Note, pos: diag.PosOf(block.LabelRanges[0])}
	content, problems := block.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "query", Required: true}, {Name: "enforcement_level"}, {Name: "description"},
	}})
	diags := withRemedy(problems)
	if strings.TrimSpace(d.name) == "" {
		diags = append(diags, diag.Errorf("A policy has no name", "%s", blockForm).At(d.pos))
	}
	textOf := func(name string) (text string, at diag.Pos, given bool) {
		attr := content.Attributes[name]
		if attr == nil {
			return "", at, false
		}
		at = diag.PosOf(attr.Range)
		value, problems := attr.Expr.Value(nil)
		if !problems.HasErrors() && value.IsNull() && name == "description" {
			return "", at, false
		}
		if problems.HasErrors() || value.IsNull() || value.Type() != cty.String {
			diags = append(diags, diag.Errorf("Invalid "+name, "It must be plain text. Put it in double quotes.").At(at))
			return "", at, false
		}
		return value.AsString(), at, true
	}
	if text, at, given := textOf("query"); given {
		d.query, d.queryPos = parseQuery(text), at
		if d.query == nil {
			diags = append(diags, diag.Errorf("Invalid query", "%q does not name a rule. Write its package and its name, as in \"data.terraform.tags.deny\".", text).At(at))
		}
	}
	if text, at, given := textOf("enforcement_level"); given {
		d.level = levels[text]
		if d.level == "" {
			diags = append(diags, diag.Errorf("Unknown enforcement level", "An OPA policy cannot be %q. Write \"mandatory\" or \"advisory\".", text).At(at))
		}
	}
	description, _, _ := textOf("description")
	d.description = strings.Join(strings.Fields(description), " ")
	return d, diags
}

// parseQuery returns the reference that a query is, or nil. HCP Terraform's manual also shows queries without "data.".
func parseQuery(text string) ast.Ref {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "data.") && !strings.HasPrefix(text, "data[") {
		text = "data." + text
	}
	ref, err := ast.ParseRef(text)
	if err != nil {
		return nil
	}
	return ref
}
