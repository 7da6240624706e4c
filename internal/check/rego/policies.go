// Package rego evaluates Conftest policies and HCP Terraform's policy sets against a plan's JSON, with an embedded OPA.
// Policies see only their input and their own data files, and what cannot be evaluated is never a pass.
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

// compiled is all the policies under some paths, ready to evaluate.
type compiled struct {
	conftest    *conftest
	sets        []*policySet
	fingerprint string
}

// conftest is rules that are written as for Conftest.
type conftest struct {
	rules       []*rule
	exception   *rule
	harmless    map[place]bool
	fingerprint string
}

// rule is all the definitions of one name in package main, or all that a query leads to.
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

// compile reads the policies under the given paths, and calls at with each place that it starts on. With errors, the result is nil.
func compile(ctx context.Context, tree *source.Tree, p stack.Policy, at func(diag.Pos)) (*compiled, diag.List) {
	lists := findSets(tree, p)
	files, diags := readFiles(tree, p, lists, at)
	if diags.HasErrors() {
		return nil, diags
	}
	at(p.Pos)
	rules, diags := compileConftest(ctx, tree, files, at)
	c := &compiled{conftest: rules}
	var ofSets []string
	for _, list := range lists {
		s, more := compileSet(ctx, tree, list, at)
		diags = append(diags, more...)
		if s != nil {
			c.sets, ofSets = append(c.sets, s), append(ofSets, s.fingerprint)
		}
	}
	switch {
	case diags.HasErrors():
		return nil, diags.Unique()
	case len(rules.rules)+len(c.sets) == 0:
		return nil, append(diags, diag.Errorf("No policy rules",
			"No file in %s has a deny, violation or warn rule in package main, so every plan would pass. Add one, or change the package to main.",
			strings.Join(p.Paths, ", ")).At(p.Pos))
	}
	c.fingerprint = rules.fingerprint
	if len(ofSets) > 0 {
		slices.Sort(ofSets)
		c.fingerprint = string(source.HashOf(fmt.Append(nil, rules.fingerprint, ofSets)))
	}
	return c, diags.Unique()
}

// compileModules compiles modules for evaluation, and loads the data that they read.
func compileModules(tree *source.Tree, modules map[string]*ast.Module, files []dataFile, at func(diag.Pos)) (*ast.Compiler, document, diag.List) {
	if diags := refuseBuiltins(modules); diags.HasErrors() {
		return nil, nil, diags
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities())
	compiler.Compile(modules)
	if compiler.Failed() {
		return nil, nil, fromOPA(compiler.Errors, diag.Pos{})
	}
	data, diags := loadData(tree, files, compiler, at)
	return compiler, data, diags
}

// compileConftest compiles the files that are in no set.
func compileConftest(ctx context.Context, tree *source.Tree, files files, at func(diag.Pos)) (*conftest, diag.List) {
	compiler, data, diags := compileModules(tree, files.modules, files.data, at)
	if diags.HasErrors() {
		return nil, diags
	}
	at(files.pos)
	p := &conftest{fingerprint: fingerprint(files.modules, data)}
	problems := checkRules(compiler, data, files.modules)
	if problems.HasErrors() {
		diags = nil // its warnings of missing data would repeat them
	}
	store := inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true))
	return p, slices.Concat(diags, p.prepare(ctx, compiler, store, allDecidingRules(compiler)), problems)
}

func (p *conftest) prepare(ctx context.Context, compiler *ast.Compiler, store storage.Store, deciding []*ast.Rule) (diags diag.List) {
	byName := map[string][]*ast.Rule{}
	for _, def := range deciding {
		byName[nameOf(def)] = append(byName[nameOf(def)], def)
		if len(def.Head.Ref()) == 2 && def.Head.Value != nil && def.Head.Value.Equal(ast.BooleanTerm(true)) {
			diags = append(diags, diag.Errorf("Invalid policy", "This rule makes an object, not a set of messages. Write `%s contains msg if { ... }`.",
				nameOf(def)).At(posOf(def.Location)))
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

// allDecidingRules is decidingRules for every module, in the order of their files.
func allDecidingRules(compiler *ast.Compiler) (deciding []*ast.Rule) {
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		deciding = append(deciding, decidingRules(compiler.Modules[file])...)
	}
	return deciding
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
