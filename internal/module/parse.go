package module

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/source"
)

// MaxFileSize is the size of the largest file that is parsed, in bytes.
const MaxFileSize = source.MaxTextSize

// ParseFile parses a file of the tree: as JSON if its name ends in .json, else as native syntax.
// The file is nil if there are errors.
func ParseFile(tree *source.Tree, name string) (*hcl.File, diag.List) {
	if f, ok := tree.File(name); ok && f.Size > MaxFileSize {
		return nil, tooLarge(name)
	}
	text, err := tree.ReadText(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, diag.List{diag.Errorf("File not found", "There is no such file, or it is a link that leads out of the repository.").At(diag.Pos{File: name})}
	case err != nil:
		return nil, diag.List{diag.Errorf("Cannot read file", "%s.", err).At(diag.Pos{File: name})}
	}
	file, diags := parse(name, text, tree.Syntax.File(name, text))
	if file != nil && len(diags) == 0 {
		tree.Syntax.Keep(name, file)
	}
	return file, diags
}

// Parse is ParseFile for UTF-8 text that is not in a tree.
func Parse(name string, text []byte) (*hcl.File, diag.List) { return parse(name, text, nil) }

// parse is Parse, but reuses file if the text has been parsed before.
func parse(name string, text []byte, file *hcl.File) (*hcl.File, diag.List) {
	if len(text) > MaxFileSize {
		return nil, tooLarge(name)
	}
	if stopped := try(trial{Name: name, Text: text}); stopped != nil {
		return nil, stopped
	}
	file, diags := parseSyntax(name, text, file)
	if file == nil {
		return nil, diags
	}
	if stopped := funcs.CheckConstants(file); stopped != nil {
		return nil, stopped
	}
	return file, diags
}

func parseSyntax(name string, text []byte, file *hcl.File) (*hcl.File, diag.List) {
	var diags hcl.Diagnostics
	if strings.HasSuffix(name, ".json") {
		if bad := source.CheckEncoding(name, text); bad != nil {
			return nil, bad
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return nil, diag.List{diag.Errorf("File is empty", "A JSON file holds one object. Restore its content, or write {}.").At(diag.Pos{File: name})}
		}
		if line := jsonTooDeep(text); line > 0 {
			return nil, nestingError(name, line)
		}
		file, diags = hcljson.Parse(text, name)
	} else {
		// If such a file starts with a comment, the parser would treat all of it as one.
		if bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
			return nil, diag.List{diag.Errorf("Unsupported line endings", "%s", bareReturns).At(diag.Pos{File: name, Line: 1})}
		}
		if line := tooDeep(hclsyntax.LexConfig, text); line > 0 {
			return nil, nestingError(name, line)
		}
		if file == nil {
			file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		}
	}
	if !diags.HasErrors() {
		return file, diag.FromHCL(diags)
	}
	list := diag.FromHCL(diags)
	if len(list) > 1 { // the JSON parser adds this to every syntax error
		list = slices.DeleteFunc(list, func(d diag.Diagnostic) bool { return d.Summary == "Root value must be object" })
	}
	for i := range list {
		if list[i].Summary == "Invalid JSON keyword" { // its detail quotes the word, which may be a secret
			list[i].Detail = "Only true, false and null may stand without quotes."
		}
		list[i].Detail += likelyCause(text, list[i].Line)
		if list[i].Summary == "Unterminated template string" && endsInMarker(text) {
			list[i].Detail += " The file ends right after a heredoc's closing marker. Add a line break."
		}
	}
	return nil, list.Unique()
}

// ParseExpression parses one expression in native syntax, within the same limits as a file. Evaluate it only with funcs.Eval.
func ParseExpression(name string, text []byte) (hcl.Expression, diag.List) {
	if len(text) > MaxFileSize {
		return nil, tooLarge(name)
	}
	if stopped := try(trial{Name: name, Text: text, Expression: true}); stopped != nil {
		return nil, stopped
	}
	if line := tooDeep(hclsyntax.LexExpression, text); line > 0 {
		return nil, nestingError(name, line)
	}
	expr, diags := hclsyntax.ParseExpression(text, name, hcl.InitialPos)
	return expr, diag.FromHCL(diags)
}

func tooLarge(name string) diag.List {
	return diag.List{source.TextTooLarge(name)}
}
