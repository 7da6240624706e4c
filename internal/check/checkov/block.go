package checkov

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	tfmodule "github.com/terrace/terrace/internal/module"
)

// file is one configuration file.
type file struct {
	name   string
	text   []byte
	blocks []*block
}

func (f *file) isJSON() bool { return strings.HasSuffix(f.name, ".json") }

// block is something that a finding can be about.
type block struct {
	kind    string // resource, data, module or provider
	labels  []string
	address string // within its module
	pos     diag.Pos
	endLine int
	skips   map[string]string // reasons by check

	body json.RawMessage // in a JSON file

	source      string // of a module call, if it is a literal
	sourceRange hcl.Range
	callee      *module // of a call to a local module
}

func parseFile(name string, text []byte) (*file, error) {
	f := &file{name: name, text: bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))}
	parsed, problems := tfmodule.Parse(name, f.text)
	if problems.HasErrors() {
		return nil, problems
	}
	blocks, diags := tfmodule.ReadBlocks(parsed.Body, "resource", "data", "module", "provider")
	if diags.HasErrors() {
		return nil, diags
	}
	lines := strings.Split(string(f.text), "\n")
	for _, h := range blocks {
		b := &block{kind: h.Type, labels: h.Labels, address: h.Address(), pos: diag.PosOf(h.DefRange), skips: map[string]string{}}
		if b.kind == "module" {
			b.source, b.sourceRange = h.Text("source")
		}
		if body, ok := h.Body.(*hclsyntax.Body); ok {
			b.endLine = body.SrcRange.End.Line
			b.readSkipComments(lines)
		} else {
			b.readJSONBody(f.text[h.DefRange.Start.Byte:])
		}
		f.blocks = append(f.blocks, b)
	}
	return f, nil
}

var skipComment = regexp.MustCompile(`(?:checkov|bridgecrew|cortex):skip= *(\w+(?:,\w+)*)(?::(.*))?`)

// readSkipComments reads only the lines between the braces' own, as Checkov does.
func (b *block) readSkipComments(lines []string) {
	for n := b.pos.Line + 1; n < b.endLine; n++ {
		if m := skipComment.FindStringSubmatch(lines[n-1]); m != nil {
			for id := range strings.SplitSeq(m[1], ",") {
				b.skips[id] = strings.TrimSpace(m[2])
			}
		}
	}
}

// readJSONBody keeps the value that text starts with, and the skips in its "//" property.
func (b *block) readJSONBody(text []byte) {
	_ = json.NewDecoder(bytes.NewReader(text)).Decode(&b.body) // the file has parsed already
	var list []json.RawMessage
	if json.Unmarshal(b.body, &list) == nil && len(list) > 0 {
		b.body = list[0]
	}
	var body struct {
		Comment struct {
			Checkov struct {
				Skip []struct{ ID, Comment string }
			}
		} `json:"//"`
	}
	_ = json.Unmarshal(b.body, &body) // a comment of any other shape is only a comment
	for _, s := range body.Comment.Checkov.Skip {
		b.skips[s.ID] = s.Comment
	}
}
