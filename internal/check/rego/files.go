package rego

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// files is Rego and data that are compiled together.
type files struct {
	modules map[string]*ast.Module
	data    []dataFile
	pos     diag.Pos // the setting that names them
}

// filesAt returns the files at a policy path, which may be a single file, and the folder that they are in.
func filesAt(tree *source.Tree, root string) (names []string, dir string) {
	root = path.Clean(root)
	if _, ok := tree.File(root); ok {
		return []string{root}, path.Dir(root)
	}
	return tree.Walk(root), root
}

// findSets returns the policies.hcl or policies.json of each set under the policy paths.
func findSets(tree *source.Tree, p stack.Policy) (lists []string) {
	for _, root := range p.Paths {
		names, _ := filesAt(tree, root)
		for _, name := range names {
			if ListsPolicies(tree, name) && !slices.Contains(lists, name) {
				lists = append(lists, name)
			}
		}
	}
	return lists
}

// readFiles reads what lies under the policy paths, outside the folders of the sets that have the given lists.
func readFiles(tree *source.Tree, p stack.Policy, lists []string, at func(diag.Pos)) (files, diag.List) {
	inSet := map[string]bool{}
	for _, list := range lists {
		for _, name := range tree.Walk(path.Dir(list)) {
			inSet[name] = true
		}
	}
	out := files{modules: map[string]*ast.Module{}, pos: p.Pos}
	var diags diag.List
	for _, root := range p.Paths {
		names, root := filesAt(tree, root)
		found := false
		for _, name := range names {
			switch ext := path.Ext(name); {
			case inSet[name]:
			case ext == ".rego":
				at(diag.Pos{File: name})
				m, more := readModule(tree, name)
				diags = append(diags, more...)
				if m != nil && !onlyTests(name, m) {
					out.modules[name] = m
				}
			case ext == ".json" || ext == ".yaml" || ext == ".yml":
				out.data = append(out.data, dataFile{name: name, root: root})
			default:
				continue
			}
			found = true
		}
		if !found { // a snapshot cannot tell an empty folder from a missing one
			diags = append(diags, diag.Errorf("No policies found",
				"The policy folder %q is missing or has no .rego files. Add a policy there, or take it out of policy.paths.", root).At(p.Pos))
		}
	}
	return out, diags.Unique()
}

// onlyTests reports whether a file holds only the policies' own tests and their fixtures.
func onlyTests(name string, m *ast.Module) bool {
	return strings.HasSuffix(name, "_test.rego") && len(decidingRules(m)) == 0
}

func readModule(tree *source.Tree, name string) (*ast.Module, diag.List) {
	text, err := tree.ReadValidText(name)
	if err != nil {
		return nil, diag.From(err)
	}
	m, err := parse(name, strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err != nil {
		return nil, fromOPA(err, diag.Pos{File: name, Line: 1})
	}
	return m, nil
}

// parse tries today's syntax, then the one from before OPA 1.0.
func parse(name, text string) (*ast.Module, error) {
	as := func(v ast.RegoVersion) (*ast.Module, error) {
		return ast.ParseModuleWithOpts(name, text, ast.ParserOptions{RegoVersion: v, ProcessAnnotation: true})
	}
	current, err := as(ast.RegoV1)
	if err == nil && len(ast.CheckRegoV1(current)) == 0 {
		return current, nil
	}
	old, oldErr := as(ast.RegoV0)
	switch {
	case oldErr == nil:
		return old, nil
	case err == nil:
		return current, nil // the compiler reports the error
	case strings.Contains(err.Error(), "keyword is required") && !strings.Contains(text, " if {"):
		return nil, oldErr
	}
	return nil, err
}

// fromOPA converts parser and compiler errors. Those without a place of their own go to fallback.
func fromOPA(err error, fallback diag.Pos) diag.List {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		list = ast.Errors{{Message: err.Error()}}
	}
	var diags diag.List
	for _, e := range list {
		at := posOf(e.Location)
		if at.File == "" {
			at = fallback
		}
		at.Line = max(at.Line, fallback.Line)
		diags = append(diags, diag.Errorf("Invalid policy", "Correct the Rego: %s.", e.Message).At(at))
	}
	return diags.Unique()
}
