package format

import (
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/format/tfstacks"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// outline is how a folder relates to others. Unlike the readers, it takes what it can from faulty files:
// a slip in one stack must not make stacks of its modules.
type outline struct {
	uses      []string // local folders
	role      string   // what those are to it
	upstreams []string // the names of the stacks whose outputs it reads
	idle      string   // why it could deploy nothing, if so
}

func outlineOf(tree *source.Tree) outline {
	switch {
	case tfstacks.Has(tree):
		return outlineStacks(tree)
	case bundle.Has(tree, "."):
		return outlineBundle(tree)
	}
	// Both engines' files count: what either one calls as a module must not be deployed as a stack.
	o := outline{role: "a module"}
	for _, e := range tree.ReadDir(".") {
		if source.IsConfig(e.Name) {
			o.add(tree, e.Name)
		}
	}
	return o
}

func outlineStacks(tree *source.Tree) outline {
	o := outline{role: "a component", idle: "has no deployments"}
	for _, e := range tree.ReadDir(".") {
		if !strings.Contains(e.Name, ".tfcomponent.") && !strings.Contains(e.Name, ".tfstack.") && !strings.Contains(e.Name, ".tfdeploy.") {
			continue
		}
		o.add(tree, e.Name)
		if strings.Contains(e.Name, ".tfdeploy.") {
			o.idle = ""
		}
	}
	return o
}

func outlineBundle(tree *source.Tree) outline {
	o := outline{role: "a step"}
	var manifest struct {
		Schema, Params yaml.Node
		Steps          []struct{ Path string }
	}
	text, _ := tree.ReadText(bundle.ManifestName)
	if err := yaml.Unmarshal(text, &manifest); err != nil {
		for _, file := range tree.Walk(".") {
			o.uses = append(o.uses, path.Dir(file))
		}
		return o
	}
	if manifest.Schema.Kind == yaml.MappingNode && manifest.Params.IsZero() {
		o.idle = "a type, not a bundle"
	}
	for _, step := range manifest.Steps {
		o.uses = append(o.uses, strings.ReplaceAll(step.Path, `\`, "/"))
	}
	if len(manifest.Steps) == 0 {
		o.uses = []string{"src"}
	}
	return o
}

var sourcedBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "component", LabelNames: []string{"name"}},
	{Type: "stack", LabelNames: []string{"name"}},
	{Type: "upstream_input", LabelNames: []string{"name"}},
	{Type: "removed"},
}}

// sourced is a block with a source argument.
type sourced struct{ kind, source string }

// A line of this form is all that can be had from a file that does not parse.
var sourceLine = regexp.MustCompile(`(?m)\bsource"?\s*[=:]\s*"(\.[^"\n]*)"`)

func sourcesIn(tree *source.Tree, name string) (list []sourced) {
	file, _ := module.ParseFile(tree, name)
	if file == nil {
		text, _ := tree.ReadText(name)
		for _, m := range sourceLine.FindAllSubmatch(text, -1) {
			list = append(list, sourced{source: string(m[1])})
		}
		return list
	}
	content, _, _ := file.Body.PartialContent(sourcedBlocks)
	for _, b := range content.Blocks {
		args, _, _ := b.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "source"}}})
		if arg := args.Attributes["source"]; arg != nil {
			if value, diags := funcs.Eval(arg.Expr, nil); !diags.HasErrors() && value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
				list = append(list, sourced{b.Type, value.AsString()})
			}
		}
	}
	return list
}

func (o *outline) add(tree *source.Tree, file string) {
	for _, s := range sourcesIn(tree, file) {
		switch address := strings.ReplaceAll(s.source, `\`, "/"); {
		case s.kind == "upstream_input":
			o.upstreams = append(o.upstreams, path.Base(address))
		case strings.HasPrefix(address+"/", "./"), strings.HasPrefix(address+"/", "../"):
			o.uses = append(o.uses, address)
		}
	}
}
