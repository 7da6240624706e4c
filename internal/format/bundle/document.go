package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// MaxFileSize is the size of the largest JSON or YAML file that is parsed, in bytes.
const MaxFileSize = 8 << 20

// Limits for one document or jq result. Aliases and references could otherwise expand without end.
const (
	maxNodes = 500_000
	maxDepth = 200
)

const tooLarge = "It is larger than %d MB. Keep large data in a file of its own, for the module to read."

// codeInvalidFile marks the error for a file of which nothing could be read.
const codeInvalidFile diag.Code = "invalid bundle file"

func invalidFile(detail string, args ...any) diag.Diagnostic {
	return diag.Errorf("Invalid file", detail, args...).WithCode(codeInvalidFile)
}

// unparsed reports whether a file was refused as a whole.
func unparsed(diags diag.List) bool {
	return slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return d.Code == codeInvalidFile })
}

// readDocument parses a file of the tree. Errors refer to the file as shown.
func readDocument(tree *source.Tree, name, shown string) (*node, diag.List) {
	if f, _ := tree.File(name); f.Size > 2*MaxFileSize+2 { // even as UTF-16
		return nil, diag.List{invalidFile(tooLarge, MaxFileSize>>20).At(diag.Pos{File: shown})}
	}
	text, err := tree.ReadText(name)
	if err != nil {
		return nil, diag.List{diag.Errorf("Cannot read the file", "%s.", err).At(diag.Pos{File: shown})}
	}
	return parseDocument(shown, text)
}

// parseDocument reads JSON or YAML. An empty file is null. Its errors never quote a value.
func parseDocument(file string, text []byte) (*node, diag.List) {
	p := &parser{file: file, text: text, line: 1}
	var root *node
	switch isJSON := json.Valid(text); {
	case len(text) > MaxFileSize:
		p.fail(0, tooLarge, MaxFileSize>>20)
	case !utf8.Valid(text):
		return nil, source.CheckEncoding(file, text)
	case isJSON:
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		root = p.fromJSON(decoder, 0)
	case strings.HasSuffix(strings.ToLower(file), ".json"):
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
			line = p.lineAt(syntax.Offset - 1)
		}
		p.fail(line, "It is not valid JSON. Look for a missing quote, comma or bracket, a comma too many, or a comment.")
	default:
		root = p.parseYAML()
	}
	if p.diags != nil {
		return nil, p.diags
	}
	return root, nil
}

type parser struct {
	file   string
	text   []byte
	offset int64 // how far line has been counted
	line   int
	nodes  int
	diags  diag.List
}

func (p *parser) fail(line int, detail string, args ...any) {
	p.diags = append(p.diags, invalidFile(detail, args...).At(diag.Pos{File: p.file, Line: line}))
}

func (p *parser) lineAt(offset int64) int {
	if offset > p.offset {
		p.line += bytes.Count(p.text[p.offset:offset], []byte("\n"))
		p.offset = offset
	}
	return p.line
}

// withinLimits counts a value against the limits.
func (p *parser) withinLimits(depth, line int) bool {
	p.nodes++
	if p.nodes <= maxNodes && depth <= maxDepth {
		return true
	}
	p.nodes = maxNodes
	if p.diags == nil {
		p.fail(line, "It expands to more than %d values or %d levels. Look for an alias that contains itself.", maxNodes, maxDepth)
	}
	return false
}

// set adds a field, positioned at the line of its key, where a user would look for it.
func (p *parser) set(n *node, key string, line int, value *node) {
	if first := n.fields[key]; first != nil {
		p.fail(line, "The key %q is also set at line %d. Remove one of the two.", key, first.pos.Line)
	}
	value.pos.Line = line
	n.fields[key] = value
}

// fromJSON reads text that is known to be valid.
func (p *parser) fromJSON(d *json.Decoder, depth int) *node {
	token, _ := d.Token()
	n := &node{pos: diag.Pos{File: p.file, Line: p.lineAt(d.InputOffset())}}
	if !p.withinLimits(depth, n.pos.Line) {
		return n
	}
	switch token {
	case json.Delim('{'):
		for n.fields = map[string]*node{}; d.More() && p.diags == nil; {
			token, _ := d.Token()
			key, _ := token.(string)
			p.set(n, key, p.lineAt(d.InputOffset()), p.fromJSON(d, depth+1))
		}
	case json.Delim('['):
		for n.items = []*node{}; d.More() && p.diags == nil; {
			n.items = append(n.items, p.fromJSON(d, depth+1))
		}
	default:
		n.scalar = token
		if !inRange(token) {
			p.fail(n.pos.Line, "This number is out of range. If it is text, put it in quotes.")
		}
		return n
	}
	_, _ = d.Token() // the closing bracket
	return n
}

var (
	yamlError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?([^'"` + "`" + `\n]*)`)
	leadingZero = regexp.MustCompile(`^[-+]?0[\d_]+$`)
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	hugeNumber  = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{3}`)
)

// inRange is false for a number such as 1e999999999, which could never be written out.
func inRange(v any) bool {
	n, ok := v.(json.Number)
	return !ok || !hugeNumber.MatchString(string(n))
}

func (p *parser) parseYAML() *node {
	root := &node{pos: diag.Pos{File: p.file, Line: 1}}
	for decoder := yaml.NewDecoder(bytes.NewReader(p.text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return root
		}
		if err != nil {
			line, cause := 0, "it cannot be parsed"
			if m := yamlError.FindStringSubmatch(err.Error()); m != nil {
				line, _ = strconv.Atoi(m[1])
				cause = strings.TrimSpace(m[2])
			}
			p.fail(line, "It is not valid YAML: %s. Indent with spaces, and put quotes around text that holds a colon or starts with a symbol.", cause)
			return nil
		}
		switch n := p.fromYAML(doc.Content[0], 0); {
		case n.isNull():
		case root.isNull():
			root = n
		default:
			p.fail(doc.Line, "A second document starts here. Remove the --- line, or split the file.")
		}
	}
}

func (p *parser) fromYAML(y *yaml.Node, depth int) *node {
	n := &node{pos: diag.Pos{File: p.file, Line: y.Line}}
	if !p.withinLimits(depth, y.Line) {
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		return p.fromYAML(y.Alias, depth+1)
	case yaml.MappingNode:
		p.mapping(n, y, depth)
	case yaml.SequenceNode:
		n.items = make([]*node, len(y.Content))
		for i, item := range y.Content {
			n.items[i] = p.fromYAML(item, depth+1)
		}
	default:
		n.scalar = p.scalar(y)
	}
	return n
}

func (p *parser) mapping(n *node, y *yaml.Node, depth int) {
	var merged []*node
	n.fields = map[string]*node{}
	for pair := range slices.Chunk(y.Content, 2) {
		switch key, value := pair[0], p.fromYAML(pair[1], depth+1); {
		case key.ShortTag() == "!!merge" && value.isList():
			merged = append(merged, value.items...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			p.fail(key.Line, "A key must be plain text. If this is a template's {{ placeholder }}, fill it in.")
		default:
			p.set(n, key.Value, key.Line, value)
		}
	}
	for _, from := range merged {
		for key, value := range from.fields {
			if n.fields[key] == nil {
				n.fields[key] = value
			}
		}
	}
}

// scalar keeps a date, and digits with a leading zero such as an account number, as the text that they are.
func (p *parser) scalar(y *yaml.Node) any {
	var v any
	switch tag := y.ShortTag(); {
	case !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, tag), leadingZero.MatchString(y.Value):
		return y.Value
	case jsonNumber.MatchString(y.Value) && inRange(json.Number(y.Value)):
		return json.Number(y.Value)
	case y.Decode(&v) != nil:
	case tag == "!!null" || tag == "!!bool":
		return v
	default:
		if text, err := json.Marshal(v); err == nil {
			return json.Number(text)
		}
	}
	p.fail(y.Line, "JSON cannot hold this value. If it is text, put it in quotes.")
	return nil
}
