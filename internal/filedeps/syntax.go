package filedeps

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/format/filenames"
)

// A syntax tree takes about fifty times as much memory as its text. These limit the text of one parsed file, and of all
// cached files together.
const (
	maxFileSize = 2 << 20
	maxKeptText = 2 << 20
)

// Syntax caches files in native syntax that parsed without errors, so that each is parsed once. When it is full, it
// drops the least recently used. The zero value is ready, and it is safe for concurrent use.
type Syntax struct {
	mu    sync.Mutex
	files *simplelru.LRU[string, *hcl.File] // nil until the first file is added
	size  int                               // the bytes of text in files
}

// get returns the file that is cached under a name, or nil.
func (s *Syntax) get(name string) *hcl.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		return nil
	}
	file, _ := s.files.Get(name)
	return file
}

// File returns the cached file for a name, if it has exactly this text; otherwise nil.
func (s *Syntax) File(name string, text []byte) *hcl.File {
	if file := s.get(name); file != nil && bytes.Equal(file.Bytes, text) {
		return file
	}
	return nil
}

// Text returns the text of the cached file for a name, or nil. The caller must not change it.
func (s *Syntax) Text(name string) []byte {
	if file := s.get(name); file != nil {
		return file.Bytes
	}
	return nil
}

// Keep caches a file that parsed without errors. name must be the file name in its source ranges.
func (s *Syntax) Keep(name string, file *hcl.File) {
	_, native := file.Body.(*hclsyntax.Body)
	if !native || len(file.Bytes) > maxKeptText {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		// The limit is on bytes, not on files. NewLRU fails only for a size below one.
		s.files, _ = simplelru.NewLRU(math.MaxInt, func(_ string, dropped *hcl.File) { s.size -= len(dropped.Bytes) })
	}
	s.files.Remove(name)
	s.files.Add(name, file)
	s.size += len(file.Bytes)
	for s.size > maxKeptText {
		s.files.RemoveOldest()
	}
}

// parse returns as much of a file's body as it can, and whether that is the whole file. JSON is converted to native
// syntax.
func (s *Syntax) parse(name string, text []byte) (body *hclsyntax.Body, whole bool) {
	if strings.HasSuffix(name, ".json") {
		return parseJSON(name, text)
	}
	file, whole := s.File(name, text), true
	if file == nil {
		if TooDeep(hclsyntax.LexConfig, text) {
			return &hclsyntax.Body{}, false
		}
		var diags hcl.Diagnostics
		file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		whole = !diags.HasErrors()
		if len(diags) == 0 {
			s.Keep(name, file)
		}
	}
	body, _ = file.Body.(*hclsyntax.Body)
	return body, whole
}

// parseTemplate returns nil if the text is not a valid template.
func parseTemplate(name string, text []byte, start hcl.Pos) hclsyntax.Expression {
	if TooDeep(hclsyntax.LexTemplate, text) {
		return nil
	}
	expr, diags := hclsyntax.ParseTemplate(text, name, start)
	if diags.HasErrors() {
		return nil
	}
	return expr
}

// parseExpression returns nil if the text is not a valid expression.
func parseExpression(name string, text []byte) hclsyntax.Expression {
	if len(text) > maxFileSize || TooDeep(hclsyntax.LexExpression, text) {
		return nil
	}
	expr, diags := hclsyntax.ParseExpression(text, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil
	}
	return expr
}

const maxRecursion = 10_000

// TooDeep reports whether text might exhaust the parser's stack. Every operator that recurses counts as a level.
func TooDeep(lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics), text []byte) bool {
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

// In JSON a block looks like any other object. These tables list the blocks that matter to the analysis, with the
// number of labels of each: at the top of a file, and inside each type of block.
var (
	topBlocks = map[string]int{
		"resource": 2, "data": 2, "ephemeral": 2, "action": 2, "store": 2,
		"variable": 1, "output": 1, "module": 1, "provider": 1, "check": 1, "component": 1, "stack": 1, "deployment": 1,
		"locals": 0, "terraform": 0, "import": 0, "removed": 0,
	}
	innerBlocks = map[string]map[string]int{
		"resource":   {"dynamic": 1, "provisioner": 1, "lifecycle": 0},
		"data":       {"dynamic": 1, "lifecycle": 0},
		"ephemeral":  {"dynamic": 1, "lifecycle": 0},
		"action":     {"config": 0},
		"provider":   {"dynamic": 1, "config": 0},
		"removed":    {"provisioner": 1},
		"check":      {"data": 2},
		"dynamic":    {"content": 0},
		"content":    {"dynamic": 1},
		"terraform":  {"encryption": 0, "backend": 1, "required_providers": 0},
		"encryption": {"key_provider": 2, "method": 2},
	}
)

func parseJSON(name string, text []byte) (*hclsyntax.Body, bool) {
	if !json.Valid(text) { // this also limits the depth
		return &hclsyntax.Body{}, false
	}
	expr, diags := hcljson.ParseExpression(text, name)
	if diags.HasErrors() {
		return &hclsyntax.Body{}, false
	}
	blocks := topBlocks
	if filenames.Stacks.IsMarker(name) {
		blocks = map[string]int{"provider": 2, "variable": 1, "output": 1, "component": 1, "stack": 1, "locals": 0, "removed": 0}
	}
	return jsonBody(expr, blocks), true
}

// jsonPairs returns the properties of an object, or of each object in a list.
func jsonPairs(expr hcl.Expression) []hcl.KeyValuePair {
	pairs, _ := hcl.ExprMap(expr)
	items, _ := hcl.ExprList(expr)
	for _, item := range items {
		pairs = append(pairs, jsonPairs(item)...)
	}
	return pairs
}

func jsonString(expr hcl.Expression) string {
	v, _ := expr.Value(nil) // with no context, strings are not templates
	if v.Type() != cty.String {
		return ""
	}
	return v.AsString()
}

func jsonBody(expr hcl.Expression, blocks map[string]int) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, pair := range jsonPairs(expr) {
		name := jsonString(pair.Key)
		labels, isBlock := blocks[name]
		if isBlock {
			body.Blocks = append(body.Blocks, jsonBlocks(name, nil, labels, pair.Value)...)
			continue
		}
		if name == "//" {
			continue
		}
		attr := &hclsyntax.Attribute{Name: name, Expr: jsonExpression(pair.Value), SrcRange: pair.Key.Range()}
		if earlier := body.Attributes[name]; earlier != nil { // a nested block may be repeated
			attr.Expr = &hclsyntax.TupleConsExpr{Exprs: []hclsyntax.Expression{earlier.Expr, attr.Expr}}
		}
		body.Attributes[name] = attr
	}
	return body
}

func jsonBlocks(kind string, labels []string, missing int, expr hcl.Expression) (blocks []*hclsyntax.Block) {
	if missing > 0 {
		for _, pair := range jsonPairs(expr) {
			blocks = append(blocks, jsonBlocks(kind, extend(labels, jsonString(pair.Key)), missing-1, pair.Value)...)
		}
		return blocks
	}
	bodies, diags := hcl.ExprList(expr)
	if diags.HasErrors() {
		bodies = []hcl.Expression{expr}
	}
	for _, body := range bodies {
		blocks = append(blocks, &hclsyntax.Block{Type: kind, Labels: labels, Body: jsonBody(body, innerBlocks[kind]), TypeRange: body.Range()})
	}
	return blocks
}

func jsonExpression(expr hcl.Expression) hclsyntax.Expression {
	at := expr.Range()
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		list := &hclsyntax.TupleConsExpr{SrcRange: at}
		for _, item := range items {
			list.Exprs = append(list.Exprs, jsonExpression(item))
		}
		return list
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: jsonExpression(pair.Key), ValueExpr: jsonExpression(pair.Value)})
		}
		return object
	}
	if text := jsonString(expr); strings.Contains(text, "{") {
		if template := parseTemplate(at.Filename, []byte(text), at.Start); template != nil {
			return template
		}
	}
	v, _ := expr.Value(nil)
	return &hclsyntax.LiteralValueExpr{Val: v, SrcRange: at}
}

// extend appends to a copy, so that the original may be extended again.
func extend(names []string, name string) []string { return append(names[:len(names):len(names)], name) }
