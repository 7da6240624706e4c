// Package generate renders static Terraform from inventories and templates, and tells whether the files are up to date.
// It reads only a snapshot, in a process of its own that has limits on time and memory.
package generate

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate/inventory"
	"github.com/terrace/terrace/internal/generate/jinja"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/source"
)

// Output is what one generate block makes.
type Output struct {
	Block    string // the generate block's label
	Name     string // the file, from the stack's folder
	Content  string
	Exists   bool
	Current  string // the file in the snapshot, as UTF-8 with LF line ends
	Warnings diag.List
}

// Stale reports whether the file is missing, or differs in more than its line ends and encoding.
func (o Output) Stale() bool { return !o.Exists || o.Current != o.Content }

// Diff returns the change that writing would make, as a unified diff.
func (o Output) Diff() string {
	from := "a/" + o.Name
	if !o.Exists {
		from = "/dev/null"
	}
	return udiff.Unified(from, "b/"+o.Name, o.Current, o.Content)
}

// Problem is the error for a stale output, for commands that must not continue with one.
func (o Output) Problem() diag.Diagnostic {
	summary := "Generated file is stale"
	if !o.Exists {
		summary = "Generated file is missing"
	}
	return diag.Errorf(summary, "It is not what generate %q gives now, so what was reviewed is not what would run. "+
		"Run terrace generate and commit the result; terrace generate --check shows the difference.", o.Block).At(diag.Pos{File: o.Name})
}

// Render renders every generate block. The diagnostics include each output's warnings; with errors there are no outputs.
func Render(ctx context.Context, tree *source.Tree, cfg *config.Config) ([]Output, diag.List) {
	if len(cfg.Generate) == 0 {
		return nil, nil
	}
	done, err := rendering.Run(ctx, tree, cfg.Generate)
	switch {
	case ctx.Err() != nil:
		return nil, diag.From(ctx.Err())
	case err != nil:
		return nil, diag.List{isolate.Explain(err, "Rendering was stopped", diag.Pos{})}
	}
	return done.Outputs, done.Diags
}

var rendering = isolate.Task[[]config.Generate, result]{
	Name: "generate", Limits: isolate.Limits{Time: time.Minute, Memory: 2 << 30},
	Do: func(job *isolate.Job, blocks []config.Generate) result {
		outputs, diags := renderAll(job.Tree(), blocks, func(name string) { job.At(diag.Pos{File: name}) })
		return result{outputs, diags}
	},
}

func init() { rendering.Serve() }

type result struct {
	Outputs []Output
	Diags   diag.List
}

// renderAll is Render in this process. It calls reading with each file that it starts to evaluate.
func renderAll(tree *source.Tree, blocks []config.Generate, reading func(name string)) ([]Output, diag.List) {
	var (
		outputs []Output
		diags   diag.List
	)
	for _, g := range blocks {
		output, found := renderBlock(tree, g, reading)
		output.Warnings = found
		outputs, diags = append(outputs, output), append(diags, found...)
	}
	diags = append(diags, leftovers(tree, blocks)...).Unique()
	if diags.HasErrors() {
		return nil, diags
	}
	return outputs, diags
}

func renderBlock(tree *source.Tree, g config.Generate, reading func(string)) (Output, diag.List) {
	out := Output{Block: g.Name, Name: g.Output}
	_, out.Exists = tree.File(g.Output)
	if out.Exists {
		text, err := tree.ReadText(g.Output)
		if err != nil {
			return out, diag.From(err)
		}
		out.Current = unixLines(text)
	}
	reading(g.Inventory)
	root, diags := inventory.Read(tree, g.Inventory)
	if diags.HasErrors() {
		return out, diags
	}
	wall, diags := readFirewall(root, g)
	if diags.HasErrors() {
		return out, diags
	}
	templates, name, values := tree, g.Template, wall.values(root)
	if g.Builtin != "" {
		cloud := clouds[g.Builtin]
		diags = append(diags, cloud.check(wall)...)
		if diags.HasErrors() {
			return out, diags
		}
		templates, name, values = builtinTree(), g.Builtin, wall.builtinValues()
	} else {
		reading(name)
	}
	text, problems := jinja.Render(templates, name, values)
	diags = append(diags, problems...)
	if diags.HasErrors() {
		return out, diags
	}
	body, blockTypes, problems := tidy(text, g)
	if blockTypes["aws_network_acl_rule"] {
		diags = append(diags, awsQuota(wall)...)
	}
	out.Content = header(g) + body + wall.ledger()
	return out, slices.Concat(diags, problems, wall.ignored(name), wall.compare(out.Current))
}

func unixLines(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }

// leftovers finds generated files that no block makes any more, as after renaming an output.
func leftovers(tree *source.Tree, blocks []config.Generate) diag.List {
	dirs, claimed := []string{"."}, map[string]bool{}
	for _, g := range blocks {
		dirs, claimed[g.Output] = append(dirs, path.Dir(g.Output)), true
	}
	var diags diag.List
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		for _, e := range tree.ReadDir(dir) {
			name := path.Join(dir, e.Name)
			if claimed[name] || !source.IsConfig(name) {
				continue
			}
			if text, err := tree.ReadText(name); err == nil && hasHeader(text) {
				diags = append(diags, diag.Warnf("No generate block makes this file",
					"It has the generated-file header, and the engine still reads it. Delete it, or remove the header to keep it as your own.").At(diag.Pos{File: name, Line: 1}))
			}
		}
	}
	return diags
}
