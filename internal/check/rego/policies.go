// Package rego evaluates Conftest policies against a plan's JSON, with an embedded OPA.
// Policies see only the plan and their own data files, and whatever cannot be evaluated is an error.
package rego

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// compiled is a set of policies, ready to evaluate.
type compiled struct {
	rules       []*rule
	exception   *rule
	harmless    map[place]bool
	fingerprint string
}

// rule is all the definitions of one name in package main.
type rule struct {
	name        string
	definitions []*ast.Rule
	query       opa.PreparedEvalQuery
}

var ruleName = regexp.MustCompile(`^(deny|violation|warn)(?:_([a-zA-Z0-9]+(?:_[a-zA-Z0-9]+)*))?$`)

const exceptionName = "exception"

func (r *rule) pos() diag.Pos { return posOf(r.definitions[0].Location) }

func (r *rule) level() change.Level {
	if strings.HasPrefix(r.name, "warn") {
		return change.Warn
	}
	return change.Deny
}

// suffix is what an exception calls the rule.
func (r *rule) suffix() string { return ruleName.FindStringSubmatch(r.name)[2] }

func posOf(l *ast.Location) diag.Pos {
	if l == nil {
		return diag.Pos{}
	}
	return diag.Pos{File: l.File, Line: l.Row}
}

// compile reads the policies under the given paths, and calls at with each place that it starts on. With errors, the set is nil.
func compile(ctx context.Context, tree *source.Tree, p stack.Policy, at func(diag.Pos)) (*compiled, diag.List) {
	files, diags := readFiles(tree, p, at)
	if diags.HasErrors() {
		return nil, diags
	}
	at(p.Pos)
	diags = refuseBuiltins(files.modules)
	if diags.HasErrors() {
		return nil, diags
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities())
	compiler.Compile(files.modules)
	if compiler.Failed() {
		return nil, fromOPA(compiler.Errors, diag.Pos{})
	}
	data, diags := loadData(tree, files.data, compiler, at)
	at(p.Pos)
	if diags.HasErrors() {
		return nil, diags
	}
	set := &compiled{fingerprint: fingerprint(files.modules, data)}
	problems := checkRules(compiler, data, files.modules)
	if problems.HasErrors() {
		diags = nil // its warnings of missing data would repeat them
	}
	diags = append(diags, set.prepare(ctx, compiler, inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true)))...)
	diags = append(diags, problems...)
	if len(set.rules) == 0 && !diags.HasErrors() {
		diags = append(diags, diag.Errorf("No policy rules",
			"No file in %s has a deny, violation or warn rule in package main, so every plan would pass. Add one, or change the package to main.",
			strings.Join(p.Paths, ", ")).At(p.Pos))
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return set, diags
}

func (p *compiled) prepare(ctx context.Context, compiler *ast.Compiler, store storage.Store) (diags diag.List) {
	byName := map[string][]*ast.Rule{}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, def := range decidingRules(compiler.Modules[file]) {
			byName[nameOf(def)] = append(byName[nameOf(def)], def)
			if len(def.Head.Ref()) == 2 && def.Head.Value != nil && def.Head.Value.Equal(ast.BooleanTerm(true)) {
				diags = append(diags, diag.Errorf("Invalid policy", "This rule makes an object, not a set of messages. Write `%s contains msg if { ... }`.",
					nameOf(def)).At(posOf(def.Location)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		r := &rule{name: name, definitions: byName[name]}
		var err error
		r.query, err = opa.New(opa.Query("data.main."+name), opa.Compiler(compiler), opa.Store(store),
			opa.Function2(parseConfigDecl, parseConfig)).PrepareForEval(ctx)
		switch {
		case err != nil:
			diags = append(diags, fromOPA(err, r.pos())...)
		case name == exceptionName:
			p.exception = r
		default:
			p.rules = append(p.rules, r)
		}
	}
	p.harmless = negatedCalls(p.rules)
	return diags
}

func nameOf(def *ast.Rule) string { return def.Head.Ref()[0].String() }

// decidingRules returns a module's deny, violation, warn and exception rules. Functions are only helpers.
func decidingRules(m *ast.Module) []*ast.Rule {
	if m.Package.Path.String() != "data.main" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.Rules), func(def *ast.Rule) bool {
		return len(def.Head.Args) > 0 || nameOf(def) != exceptionName && !ruleName.MatchString(nameOf(def))
	})
}

// fingerprint hashes what was parsed, so comments, layout and file names do not count.
func fingerprint(modules map[string]*ast.Module, data document) string {
	var parts []string
	for _, m := range modules {
		parts = append(parts, m.String())
	}
	slices.Sort(parts)
	text, _ := json.Marshal(data) // it was decoded from JSON
	return string(source.HashOf(fmt.Appendf(text, "%q", parts)))
}
