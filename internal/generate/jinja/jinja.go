// Package jinja renders Jinja2 templates that can read only the stack's folder.
// Undefined names are errors, mappings keep their order, and nothing is random.
package jinja

import (
	"bytes"
	"fmt"
	"path"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// MaxOutput is the most that a template may write, in bytes.
const MaxOutput = 32 << 20

// Render renders a template of the tree. The values are scalars, slices, and what Mapping and Record make.
// It cannot be interrupted, and endless recursion is fatal, so untrusted templates need a process of their own.
func Render(tree *source.Tree, name string, values map[string]any) (text []byte, diags diag.List) {
	files := &loader{tree: tree, dir: path.Dir(name), texts: map[string]string{}}
	defer func() {
		// The library panics on some mistakes, such as a division by zero.
		if r := recover(); r != nil {
			text, diags = nil, diag.List{files.explain(fmt.Errorf("%v", r), name, values)}
		}
	}()
	if f, found := tree.File(name); !found {
		return nil, diag.List{diag.Errorf("Template not found", "There is no such file, or it is a link that leads out of the repository.").At(diag.Pos{File: name})}
	} else if f.Size == 0 {
		return nil, diag.List{diag.Errorf("The template is empty", "Restore its content, or remove the generate block.").At(diag.Pos{File: name})}
	}
	settings := config.New()
	settings.StrictUndefined, settings.KeepTrailingNewline = true, true
	var out output
	template, err := exec.NewTemplate(path.Base(name), settings, files, environment())
	if err == nil {
		err = template.Execute(&out, exec.NewContext(values))
	}
	if err == nil {
		err = files.refusal // "ignore missing" does not excuse it
	}
	if err != nil {
		return nil, diag.List{files.explain(err, name, values)}
	}
	return out.text.Bytes(), nil
}

type output struct{ text bytes.Buffer }

func (o *output) Write(p []byte) (int, error) {
	if o.text.Len()+len(p) > MaxOutput {
		return 0, fmt.Errorf("the output is larger than %d MiB; split it", MaxOutput>>20)
	}
	return o.text.Write(p)
}
