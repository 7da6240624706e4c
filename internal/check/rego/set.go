package rego

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// policySet is a policy set of HCP Terraform: a folder whose policies.hcl names the rules to evaluate, and the level of each.
// It is compiled apart from all other policies.
type policySet struct {
	policies []*setPolicy
	// conftest has the set's Conftest rules that no query uses, so that adding a policies.hcl turns none of them off.
	conftest    *conftest
	fingerprint string
}

// setPolicy is a policy block, ready to evaluate.
type setPolicy struct {
	declared
	rule     *rule
	harmless map[place]bool
	// words has the strings in the rules that it can reach, which include the keys that they read.
	words map[string]bool
	// mistakes keep an advisory policy, or a part of it, from ever firing.
	mistakes diag.List
}

// compileSet compiles the set that a policies.hcl or policies.json describes. With errors, the set is nil.
func compileSet(ctx context.Context, tree *source.Tree, list string, at func(diag.Pos)) (*policySet, diag.List) {
	top := diag.Pos{File: list, Line: 1}
	at(top)
	blocks, diags := readSetFile(tree, list)
	files, more := readSetFolder(tree, path.Dir(list), at)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	at(top)
	modules, diags := neededModules(files.modules, blocks)
	if diags.HasErrors() {
		return nil, diags
	}
	compiler, data, diags := compileModules(tree, modules, files.data, at)
	if diags.HasErrors() {
		return nil, diags
	}
	at(top)
	store := inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true))
	s := &policySet{conftest: &conftest{}}
	var (
		queried  []*ast.Rule
		settings []string
		problems diag.List
	)
	for _, d := range blocks {
		r := &rule{name: d.name, definitions: queriedBy(compiler, d.query)}
		var err error
		r.query, err = opa.New(opa.Query(d.query.String()), opa.Compiler(compiler), opa.Store(store),
			opa.Function2(parseConfigDecl, parseConfig)).PrepareForEval(ctx)
		if err != nil {
			problems = append(problems, fromOPA(err, d.queryPos)...)
		}
		p := &setPolicy{declared: d, rule: r, harmless: negatedCalls([]*rule{r}), words: wordsIn(reachedFrom(compiler, r.definitions))}
		mistakes := checkReads(compiler, data, newSetFormat(), r.definitions)
		if d.level == change.Note { // it could stop no run, so its mistakes do not keep the others from being enforced
			p.mistakes, mistakes = mistakes, asWarnings(mistakes)
		}
		s.policies, problems = append(s.policies, p), append(problems, mistakes...)
		queried = append(queried, r.definitions...)
		settings = append(settings, fmt.Sprintf("%q %s %s", d.name, d.level, d.query))
	}
	left, more := leftForConftest(compiler, data, queried)
	problems = slices.Concat(problems, more, s.conftest.prepare(ctx, compiler, store, left))
	if problems.HasErrors() {
		return nil, problems // the warnings of missing data would repeat them
	}
	slices.Sort(settings)
	s.fingerprint = string(source.HashOf(fmt.Appendf(nil, "%s %q", fingerprint(modules, data), settings)))
	return s, append(diags, problems...)
}

func asWarnings(diags diag.List) diag.List {
	diags = slices.Clone(diags)
	for i := range diags {
		diags[i].Severity = diag.Warning
	}
	return diags
}

// readSetFolder reads all the Rego and the data below a set's folder.
func readSetFolder(tree *source.Tree, dir string, at func(diag.Pos)) (files, diag.List) {
	out := files{modules: map[string]*ast.Module{}}
	var diags diag.List
	for _, name := range tree.Walk(dir) {
		switch {
		case path.Ext(name) == ".rego":
			at(diag.Pos{File: name})
			m, more := readModule(tree, name)
			out.modules[name], diags = m, append(diags, more...)
		case isBundleData(name):
			out.data = append(out.data, dataFile{name: name, root: dir})
		}
	}
	return out, diags
}

// neededModules checks the queries, and returns the modules that they and any Conftest rules need. The others, such as
// tests and policies that are turned off, may call any function, and a change to them is no change of policy.
func neededModules(all map[string]*ast.Module, blocks []declared) (map[string]*ast.Module, diag.List) {
	compiler := ast.NewCompiler().WithCapabilities(capabilitiesToRead())
	compiler.Compile(all)
	if compiler.Failed() {
		return nil, fromOPA(compiler.Errors, diag.Pos{})
	}
	var (
		next  []*ast.Rule
		diags diag.List
	)
	for _, d := range blocks {
		next = append(next, queriedBy(compiler, d.query)...)
		diags = append(diags, checkQuery(compiler, d)...)
	}
	needed := map[string]*ast.Module{}
	for name, m := range compiler.Modules {
		next = append(next, decidingRules(m)...)
		describesPackage := slices.ContainsFunc(m.Annotations, func(a *ast.Annotations) bool { return a.Scope == "package" || a.Scope == "subpackages" })
		if describesPackage { // rego.metadata.chain reads that from any file
			needed[name], next = all[name], append(next, m.Rules...)
		}
	}
	for len(next) > 0 { // a module compiles only with all that its other rules need
		reached := reachedFrom(compiler, next)
		next = nil
		for _, def := range reached {
			if name := def.Module.Package.Location.File; needed[name] == nil {
				needed[name], next = all[name], append(next, def.Module.Rules...)
			}
		}
	}
	return needed, diags
}

// queriedBy returns the definitions that a query may lead to.
func queriedBy(compiler *ast.Compiler, query ast.Ref) []*ast.Rule {
	definitions := slices.DeleteFunc(rulesAt(compiler, query), func(def *ast.Rule) bool { return len(def.Head.Args) > 0 })
	slices.SortFunc(definitions, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	return definitions
}

// checkQuery refuses a query that cannot give a list.
func checkQuery(compiler *ast.Compiler, d declared) diag.List {
	refuse := func(detail string, args ...any) diag.List {
		return diag.List{diag.Errorf("Policy "+d.name+" cannot be evaluated", detail, args...).At(d.queryPos)}
	}
	definitions := queriedBy(compiler, d.query)
	if len(definitions) == 0 {
		known := map[string]bool{}
		for _, m := range compiler.Modules {
			for _, def := range m.Rules {
				known[pathOf(m, def)] = true
			}
		}
		return refuse("The set has no rule %s.%s Name the package and the rule of one of its .rego files, but not a function.",
			d.query, diag.Suggest(d.query.String(), slices.DeleteFunc(slices.Collect(maps.Keys(known)), func(name string) bool { return name == d.query.String() })))
	}
	for _, def := range definitions {
		name := def.Ref().GroundPrefix()
		switch {
		case len(d.query) < len(name):
			return refuse("%s holds several rules, and a query must give one list. Name a rule, such as %s.", d.query, name)
		case len(d.query) > len(name) || def.Head.Value == nil:
		case len(def.Ref()) > len(name):
			return refuse("The rule at %s makes an object, and a query must give a list. Write `%s contains msg if { ... }`.", posOf(def.Location), nameOf(def))
		case ast.IsScalar(def.Head.Value.Value) && !def.Default:
			return refuse("The rule at %s gives a single value, and a query must give a list that is empty if the plan passes. Write `%s contains msg if { ... }`.",
				posOf(def.Location), nameOf(def))
		}
	}
	return nil
}

// leftForConftest returns the deciding rules of package main that no query uses, except those that are written for
// HCP Terraform's input: they are policies that the set leaves off.
func leftForConftest(compiler *ast.Compiler, data document, queried []*ast.Rule) (left []*ast.Rule, diags diag.List) {
	used := reachedFrom(compiler, queried)
	for _, definitions := range byRule(allDecidingRules(compiler)) {
		if slices.Contains(used, definitions[0]) {
			continue
		}
		problems := checkReads(compiler, data, newPlanFormat(), definitions)
		switch {
		case !problems.HasErrors():
			left = append(left, definitions...)
		case checkReads(compiler, data, newSetFormat(), definitions).HasErrors():
			diags = append(diags, problems...)
		}
	}
	return left, diags
}

func wordsIn(definitions []*ast.Rule) map[string]bool {
	words := map[string]bool{}
	for _, def := range definitions {
		ast.WalkTerms(def, func(t *ast.Term) bool {
			if s, ok := t.Value.(ast.String); ok {
				for word := range strings.FieldsFuncSeq(string(s), func(r rune) bool { return r == '/' || r == '.' }) { // or a path
					words[word] = true
				}
			}
			return false
		})
	}
	return words
}
