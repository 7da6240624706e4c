package source

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"
)

// Anchors stand in a pattern for path.module, and for path.root or path.cwd.
const (
	moduleAnchor = "\x01"
	workAnchor   = "\x02"
)

const (
	maxPatternLength = 4096
	maxPatternSteps  = 200 // bounds locals that refer to each other
	maxRecursion     = 10_000
)

var (
	pathKey    = regexp.MustCompile(`dir|path|file|source|context|folder|template|inventory|baseline|backend_config|\$ref`)
	formatVerb = regexp.MustCompile(`%[sdv]`)
)

// mention is text that may be a path, with "*" for what only the engine can work out.
type mention struct{ file, key, pattern string }

// templateKey marks the mention of a template, which may read files in turn.
const templateKey = "templatefile"

// wordKey marks a plain string with no sign of being a path. It selects no file, but names one that is selected.
const wordKey = "\x03"

type setting struct {
	file, key string
	expr      hclsyntax.Expression
}

// mentions finds the paths in the files of one folder.
type mentions struct {
	settings []setting
	values   map[string]hclsyntax.Expression // by "local.x" and, for defaults, "var.x"
	steps    int
}

// read returns the file's syntax, if it is faultless HCL.
func (m *mentions) read(name string, text []byte) *hcl.File {
	file := path.Base(name)
	if m.values == nil {
		m.values = map[string]hclsyntax.Expression{}
	}
	var data any
	switch path.Ext(file) {
	case ".json":
		_ = json.Unmarshal(text, &data)
	case ".yaml", ".yml":
		_ = yaml.Unmarshal(text, &data)
	default:
		if tooDeep(hclsyntax.LexConfig, text) {
			return nil
		}
		syntax, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		if body, ok := syntax.Body.(*hclsyntax.Body); ok {
			m.readBody(file, body)
		}
		if len(diags) == 0 {
			return syntax
		}
	}
	m.readData(file, "", data)
	return nil
}

// readTemplate takes only a template's calls of functions on files. The rest of it is data.
func (m *mentions) readTemplate(file string, text []byte) {
	if !bytes.Contains(text, []byte("file")) || tooDeep(hclsyntax.LexTemplate, text) {
		return
	}
	expr, diags := hclsyntax.ParseTemplate(text, file, hcl.InitialPos)
	if diags.HasErrors() {
		return
	}
	_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && strings.Contains(call.Name, "file") {
			m.settings = append(m.settings, setting{file, "file", call})
		}
		return nil
	})
}

// tooDeep reports whether text might exhaust the parser's stack. Every operator that recurses counts as a level.
func tooDeep(lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics), text []byte) bool {
	most := 0
	for _, c := range []byte("([{!-?*") {
		most += bytes.Count(text, []byte{c})
	}
	if 2*most <= maxRecursion { // a directive counts twice
		return false
	}
	tokens, _ := lex(text, "", hcl.InitialPos)
	depth, operators := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp:
			depth++
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		case hclsyntax.TokenTemplateControl:
			depth++
			operators++
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			operators++
		}
		if depth+operators > maxRecursion {
			return true
		}
	}
	return false
}

func (m *mentions) readBody(file string, body *hclsyntax.Body) {
	for key, attr := range body.Attributes {
		m.settings = append(m.settings, setting{file, key, attr.Expr})
	}
	for _, b := range body.Blocks {
		for key, attr := range b.Body.Attributes {
			if b.Type == "locals" {
				m.values["local."+key] = attr.Expr
			} else if b.Type == "variable" && key == "default" && len(b.Labels) == 1 {
				m.values["var."+b.Labels[0]] = attr.Expr
			}
		}
		m.readBody(file, b.Body)
	}
}

func (m *mentions) readData(file, key string, data any) {
	switch data := data.(type) {
	case map[string]any:
		for k, v := range data {
			m.readData(file, k, v)
		}
	case []any:
		for _, v := range data {
			m.readData(file, key, v)
		}
	case string:
		if tooDeep(hclsyntax.LexTemplate, []byte(data)) {
			return
		}
		if expr, diags := hclsyntax.ParseTemplate([]byte(data), file, hcl.InitialPos); !diags.HasErrors() {
			m.settings = append(m.settings, setting{file, key, expr})
		}
	}
}

func (m *mentions) list() []mention {
	var out []mention
	seen := map[mention]bool{}
	add := func(found mention) {
		if !seen[found] {
			seen[found] = true
			out = append(out, found)
		}
	}
	for _, s := range m.settings {
		if s.key == "description" || s.key == "error_message" || strings.HasPrefix(s.key, "exclude") {
			continue
		}
		_ = hclsyntax.VisitAll(s.expr, func(n hclsyntax.Node) hcl.Diagnostics {
			for _, pattern := range m.candidates(s.key, n) {
				add(mention{s.file, s.key, pattern})
			}
			if text, ok := n.(*hclsyntax.TemplateExpr); ok && text.IsStringLiteral() {
				add(mention{key: wordKey, pattern: m.pattern(text, false)})
			}
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && call.Name == templateKey && len(call.Args) > 0 {
				for _, pattern := range m.candidates(templateKey, call.Args[0]) {
					add(mention{s.file, templateKey, pattern})
				}
			}
			return nil
		})
	}
	return out
}

// candidates returns the paths that one node may spell: the whole of it, and the words of a command.
func (m *mentions) candidates(key string, n hclsyntax.Node) []string {
	var out []string
	if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && call.Name == "file" && len(call.Args) == 1 {
		return m.candidates("file", call.Args[0])
	}
	switch n.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.TemplateWrapExpr:
		if key != templateKey {
			break // its value is looked at where it is set
		}
		expr, _ := n.(hclsyntax.Expression)
		m.steps = 0
		out = append(out, m.pattern(expr, true))
	case *hclsyntax.TemplateExpr, *hclsyntax.FunctionCallExpr:
		expr, _ := n.(hclsyntax.Expression)
		for _, defaults := range []bool{false, true} {
			m.steps = 0
			text := m.pattern(expr, defaults)
			if text != "" && len(text) < maxPatternLength && (strings.Contains(text, "/") || text == ".." || pathKey.MatchString(key)) {
				out = append(out, text)
			}
			for _, word := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'=;&|()", c) }) {
				if word != text && strings.Contains(word, "/") && strings.ContainsAny(word[:1], "."+moduleAnchor+workAnchor) {
					out = append(out, word)
				}
			}
		}
	}
	return out
}

// pattern spells out as much of an expression as is written in the folder, with or without variables' defaults.
func (m *mentions) pattern(expr hclsyntax.Expression, defaults bool) string {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String && e.Val.IsKnown() && !e.Val.IsNull() {
			return e.Val.AsString()
		}
	case *hclsyntax.TemplateWrapExpr:
		return m.pattern(e.Wrapped, defaults)
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range e.Parts {
			text.WriteString(m.pattern(part, defaults))
		}
		return text.String()
	case *hclsyntax.FunctionCallExpr:
		return m.callPattern(e, defaults)
	case *hclsyntax.ScopeTraversalExpr:
		return m.referencePattern(e.Traversal, defaults)
	}
	return "*"
}

func (m *mentions) referencePattern(t hcl.Traversal, defaults bool) string {
	attr, ok := t[len(t)-1].(hcl.TraverseAttr)
	if m.steps++; !ok || len(t) != 2 || m.steps > maxPatternSteps {
		return "*"
	}
	switch name := t.RootName() + "." + attr.Name; {
	case name == "path.module":
		return moduleAnchor
	case name == "path.root" || name == "path.cwd":
		return workAnchor
	case m.values[name] != nil && (defaults || t.RootName() == "local"):
		text := m.pattern(m.values[name], defaults)
		if len(text) < maxPatternLength {
			return text
		}
		m.steps = maxPatternSteps // it is no path, and copies of it would add up
	}
	return "*"
}

func (m *mentions) callPattern(call *hclsyntax.FunctionCallExpr, defaults bool) string {
	args := call.Args
	next := func(string) string {
		if len(args) == 0 {
			return "*"
		}
		arg := args[0]
		args = args[1:]
		return m.pattern(arg, defaults)
	}
	switch call.Name {
	case "abspath", "pathexpand":
		return next("")
	case "dirname":
		return next("") + "/.."
	case "fileset":
		return next("") + "/" + next("")
	case "format":
		return formatVerb.ReplaceAllStringFunc(next(""), next)
	}
	return "*"
}
