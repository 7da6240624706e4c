package rego

import (
	"errors"
	"path"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// files is what lies under the policy paths.
type files struct {
	modules map[string]*ast.Module
	data    []dataFile
}

func readFiles(tree *source.Tree, p stack.Policy, at func(diag.Pos)) (files, diag.List) {
	out := files{modules: map[string]*ast.Module{}}
	var diags diag.List
	for _, root := range p.Paths {
		root = path.Clean(root)
		names := tree.Walk(root)
		if _, ok := tree.File(root); ok {
			names, root = []string{root}, path.Dir(root)
		}
		found := false
		for _, name := range names {
			switch path.Ext(name) {
			case ".rego":
				at(diag.Pos{File: name})
				m, more := readModule(tree, name)
				diags = append(diags, more...)
				if m != nil {
					out.modules[name] = m
				}
			case ".json", ".yaml", ".yml":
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

// readModule gives nil for a file that holds only the policies' own tests and their fixtures.
func readModule(tree *source.Tree, name string) (*ast.Module, diag.List) {
	text, err := tree.ReadValidText(name)
	if err != nil {
		return nil, diag.From(err)
	}
	m, err := parse(name, strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err != nil {
		return nil, fromOPA(err, diag.Pos{File: name, Line: 1})
	}
	if strings.HasSuffix(name, "_test.rego") && len(decidingRules(m)) == 0 {
		return nil, nil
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
