package bundle

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const (
	variablesFile = "_massdriver_variables.tf"
	// addedFile holds, in the private copy, what a committed variables file is too old to have.
	addedFile = "_terrace_variables.tf"

	variablesHeader = "// Generated from massdriver.yaml by terrace bundle build, which overwrites any edit.\n" +
		"// To declare a variable yourself, move its block to another file.\n"
)

var reservedNames = []string{"source", "version", "providers", "count", "for_each", "lifecycle", "depends_on", "locals"}

// declaration is a variable that the manifest implies.
type declaration struct {
	name, block string
	pos         diag.Pos
}

func (b *Bundle) declarations() []declaration {
	all := map[string]declaration{metadataName: {metadataName, variableBlock(metadataName, metadataType, ""), b.pos}}
	for _, s := range []section{b.params, b.connections} {
		for _, name := range s.get("properties").keys() {
			if name == metadataName || !hclsyntax.ValidIdentifier(name) || slices.Contains(reservedNames, name) {
				continue
			}
			property, fallback := s.get("properties", name), ""
			if !requires(s.node, name) {
				fallback = hclLiteral(s.defaultOf(name))
			}
			all[name] = declaration{name, variableBlock(name, typeExpression(property), fallback), s.nearest([]string{"properties", name})}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b declaration) int { return strings.Compare(a.name, b.name) })
}

// defaultOf returns what the module sees of an optional property that is not set.
func (s section) defaultOf(name string) cty.Value {
	if s.isParams {
		return defaultOf(s.get("properties", name))
	}
	return s.get("properties", name, "default").value()
}

func variableBlock(name, typ, fallback string) string {
	if fallback != "" {
		fallback = "default = " + fallback + "\n"
	}
	return "variable \"" + name + "\" {\ntype = " + typ + "\n" + fallback + "}\n"
}

func hclLiteral(v cty.Value) string { return string(hclwrite.TokensForValue(v).Bytes()) }

// typeExpression spells the Terraform type of a schema.
func typeExpression(schema *node) string {
	names := slices.DeleteFunc(typesOf(schema), func(name string) bool { return name == "null" })
	if len(names) != 1 {
		return "any"
	}
	switch names[0] {
	case "string":
		return "string"
	case "boolean":
		return "bool"
	case "integer", "number":
		return "number"
	case "array":
		return "list(" + typeExpression(schema.get("items")) + ")"
	case "object":
		return objectType(schema)
	}
	return "any"
}

func objectType(schema *node) string {
	properties, extra, patterns := allProperties(schema), schema.get("additionalProperties"), schema.get("patternProperties")
	switch named := patterns.keys(); {
	case !extra.isObject() && !extra.isTrue() && len(named) == 0:
	case len(properties) == 0 && extra.isObject() && len(named) == 0:
		return "map(" + typeExpression(extra) + ")"
	case len(properties) == 0 && !extra.isObject() && !extra.isTrue() && len(named) == 1:
		return "map(" + typeExpression(patterns.get(named[0])) + ")"
	default:
		return "any"
	}
	if len(properties) == 0 {
		return "object({})"
	}
	var text strings.Builder
	for i, name := range keys(properties) {
		// A type cannot quote an attribute's name, and a "for" at the start would begin a loop.
		if !hclsyntax.ValidIdentifier(name) || i == 0 && name == "for" {
			return "any"
		}
		typ := typeExpression(properties[name])
		if !requires(schema, name) {
			typ = "optional(" + typ + ")"
		}
		text.WriteString(name + " = " + typ + "\n")
	}
	return "object({\n" + text.String() + "})"
}

// variablesText returns a file with the declarations, or nil if there are none.
func variablesText(declarations []declaration) []byte {
	if len(declarations) == 0 {
		return nil
	}
	text := variablesHeader
	for _, d := range declarations {
		text += "\n" + d.block
	}
	return hclwrite.Format([]byte(text))
}

// addVariables declares, for the private copy, the variables that the module lacks.
func (s *Step) addVariables() (diags diag.List) {
	missing := slices.DeleteFunc(s.bundle.declarations(), func(d declaration) bool {
		_, declared := s.Module.Variables[d.name]
		return declared
	})
	s.generated = map[string][]byte{}
	if len(missing) == 0 {
		return nil
	}
	file := path.Join(s.Module.Dir, variablesFile)
	if _, committed := s.bundle.tree.File(file); committed {
		file = path.Join(s.Module.Dir, addedFile)
	}
	s.generated[file] = variablesText(missing)
	for _, d := range missing {
		parsed, problems := module.Parse(file, []byte(d.block))
		if parsed != nil {
			block := parsed.Body.(*hclsyntax.Body).Blocks[0]
			args, _ := block.Body.JustAttributes()
			s.Module.Variables[d.name], problems = module.Variable(args, d.pos)
		}
		for _, problem := range problems {
			diags = append(diags, problem.At(d.pos))
		}
	}
	return diags
}

// Build returns the variables file that each step of the tree's bundle should have, by name in the tree.
// It is nil for a step whose other files declare everything.
func Build(tree *source.Tree) (map[string][]byte, diag.List) {
	// Ignore the existing files, so that a build also fixes one that a merge has broken.
	snap := *tree.Snapshot
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool { return path.Base(f.Path) == variablesFile })
	b, diags := Load(NewTypes(source.NewTree(&snap, tree.Blobs)), ".")
	if b == nil {
		return nil, diags
	}
	files := map[string][]byte{}
	for _, s := range b.Steps {
		file := path.Join(s.Module.Dir, variablesFile)
		files[file] = s.generated[file]
	}
	return files, diags
}

// generatedHeader matches the first line that Terrace or the vendor's tool writes, even if a merge has broken the file.
var generatedHeader = regexp.MustCompile(`\A\s*(<<<<<<<.*\s+)?// (Generated|Auto-generated|This file is auto-generated) .*massdriver\.yaml`)

// MayReplace reports whether a variables file is empty or generated, so that a build loses nobody's work.
func MayReplace(raw []byte) bool {
	text, err := source.DecodeText(raw)
	return err == nil && (len(bytes.TrimSpace(text)) == 0 || generatedHeader.Match(text))
}

// untyped returns a variable that takes any value. Text given for it is read as HCL, unless its schema wants text.
func untyped(schema *node, pos diag.Pos) stack.Variable {
	types := typesOf(schema)
	wantsText := slices.Contains(types, "string") || len(types) == 0 && (schema.get("enum", "0").text() != "" || schema.get("oneOf", "0", "const").text() != "")
	return stack.Variable{Type: cty.DynamicPseudoType, Typed: !wantsText, Default: null, Required: true, Pos: pos, HoldsSecret: holdsSecret(schema)}
}
