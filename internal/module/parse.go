package module

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// MaxFileSize is the size of the largest file that is parsed, in bytes.
const MaxFileSize = 32 << 20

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
	return Parse(name, text)
}

// Parse is ParseFile for UTF-8 text that is not in a tree.
func Parse(name string, text []byte) (*hcl.File, diag.List) {
	if len(text) > MaxFileSize {
		return nil, tooLarge(name)
	}
	var (
		file  *hcl.File
		diags hcl.Diagnostics
	)
	if strings.HasSuffix(name, ".json") {
		if line := jsonTooDeep(text); line > 0 {
			return nil, nestingError(name, line)
		}
		file, diags = hcljson.Parse(text, name)
	} else {
		if line := tooDeep(hclsyntax.LexConfig, text); line > 0 {
			return nil, nestingError(name, line)
		}
		file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if !diags.HasErrors() {
		return file, diag.FromHCL(diags)
	}
	list := diag.FromHCL(diags)
	for i := range list {
		if list[i].Summary == "Invalid JSON keyword" { // its detail quotes the word, which may be a secret
			list[i].Detail = "Only true, false and null may stand without quotes."
		}
		list[i].Detail += likelyCause(text, list[i].Line)
	}
	return nil, list.Unique()
}

// ParseExpression parses one expression in native syntax, within the same limits as a file.
func ParseExpression(name string, text []byte) (hcl.Expression, diag.List) {
	if len(text) > MaxFileSize {
		return nil, tooLarge(name)
	}
	if line := tooDeep(hclsyntax.LexExpression, text); line > 0 {
		return nil, nestingError(name, line)
	}
	expr, diags := hclsyntax.ParseExpression(text, name, hcl.InitialPos)
	return expr, diag.FromHCL(diags)
}

func tooLarge(name string) diag.List {
	return diag.List{diag.Errorf("File is too large", "Terrace reads up to %d MiB of configuration from one file. Split it.", MaxFileSize>>20).At(diag.Pos{File: name})}
}
