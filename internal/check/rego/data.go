package rego

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// document is a JSON object.
type document = map[string]any

// dataFile is a JSON or YAML file under the policy path root.
type dataFile struct{ name, root string }

// anyKey stands for a reference into data whose first key is computed.
const anyKey = "*"

var errorLine = regexp.MustCompile(`line (\d+)`)

// loadData builds the data document as `conftest --data` does: a file's content lies at the path of its folder.
// It keeps only the keys that some rule reads, so test fixtures beside the policies neither clash nor count.
func loadData(tree *source.Tree, files []dataFile, compiler *ast.Compiler, at func(diag.Pos)) (document, diag.List) {
	data := document{"conftest": document{"file": document{"name": "plan.json", "dir": "."}}}
	wanted := dataKeys(compiler)
	delete(wanted, "conftest")
	if len(wanted) == 0 {
		return data, nil
	}
	_, all := wanted[anyKey]
	var diags diag.List
	for _, f := range files {
		at(diag.Pos{File: f.name})
		doc, err := f.read(tree)
		if err != nil {
			diags = append(diags, diag.From(err)...)
			continue
		}
		maps.DeleteFunc(doc, func(key string, _ any) bool { _, ok := wanted[key]; return !ok && !all })
		if key := merge(data, doc); key != "" {
			diags = append(diags, diag.Errorf("Conflicting policy data", "Another file sets data.%s too. Keep it in one of them.", key).At(diag.Pos{File: f.name, Line: 1}))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, ok := data[key]; !ok && key != anyKey {
			diags = append(diags, diag.Warnf("Policy reads data that does not exist",
				"No rule or data file defines this part of data.%s, so it is undefined. Correct the name, or add the folder that has it to policy.paths.", key).At(wanted[key]))
		}
	}
	return data, diags
}

// dataKeys returns the first keys of the references into data that no rule answers, each with a place of use.
func dataKeys(compiler *ast.Compiler) map[string]diag.Pos {
	keys := map[string]diag.Pos{}
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, def := range compiler.Modules[name].Rules {
			ast.WalkRefs(def, func(ref ast.Ref) bool {
				if !ref.HasPrefix(ast.DefaultRootRef) || len(compiler.GetRulesForVirtualDocument(ref.GroundPrefix())) > 0 {
					return false
				}
				key := anyKey
				if len(ref) > 1 && len(compiler.GetRulesWithPrefix(ref.GroundPrefix())) == 0 {
					if s, ok := ref[1].Value.(ast.String); ok {
						key = string(s)
					}
				}
				if _, ok := keys[key]; !ok {
					keys[key] = posOf(def.Location)
				}
				return false
			})
		}
	}
	return keys
}

func (f dataFile) read(tree *source.Tree) (document, error) {
	text, err := tree.ReadValidText(f.name)
	if err != nil {
		return nil, err
	}
	var value any
	if err := util.Unmarshal(text, &value); err != nil {
		at := diag.Pos{File: f.name, Line: 1}
		if m := errorLine.FindStringSubmatch(err.Error()); m != nil {
			at.Line, _ = strconv.Atoi(m[1])
		}
		return nil, diag.Errorf("Invalid policy data", "It is neither JSON nor YAML. Correct it, or move it out of the policy folder.").At(at)
	}
	if dir, err := filepath.Rel(f.root, path.Dir(f.name)); err == nil && dir != "." {
		for _, key := range slices.Backward(strings.Split(filepath.ToSlash(dir), "/")) {
			value = document{key: value}
		}
	}
	doc, _ := value.(document) // a bare list at the top has no name to be read by
	return doc, nil
}

// merge adds from to into, and returns the path of a key that they disagree on, if any.
func merge(into, from document) string {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		old, taken := into[key]
		a, oldIsObject := old.(document)
		b, newIsObject := from[key].(document)
		switch {
		case !taken:
			into[key] = from[key]
		case oldIsObject && newIsObject:
			if clash := merge(a, b); clash != "" {
				return key + "." + clash
			}
		case util.Compare(old, from[key]) != 0:
			return key
		}
	}
	return ""
}
