package docs

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/source"
)

// foreign blocks show that an unnamed snippet is Terraform or Stacks. Any other is terrace.hcl, so a misspelt block is caught.
var foreign = []string{
	"terraform", "resource", "data", "module", "variable", "output", "locals", "provider", "provider_installation",
	"component", "removed", "store", "publish_output", "upstream_input", "orchestrate", "deployment_group",
}

func TestSettings(t *testing.T) {
	fenced := func(text string) string { return "```hcl\n" + text + "\n```" }
	enforce(t, settingsOf, 12,
		fenced(`approval { atuo = "all" }`), fenced(`approve {}`), fenced("# terrace.hcl\nlocals {}"), fenced("# main.tf\nlocals {"))
}

func settingsOf(p *page) (problems []string, seen int) {
	for _, b := range p.blocks {
		if b.language != "hcl" {
			continue
		}
		file, diags := hclsyntax.ParseConfig([]byte(b.text), p.name, hcl.Pos{Line: b.line, Column: 1})
		if diags.HasErrors() {
			problems = append(problems, diags.Error())
			continue
		}
		isForeign := slices.ContainsFunc(file.Body.(*hclsyntax.Body).Blocks, func(b *hclsyntax.Block) bool { return slices.Contains(foreign, b.Type) })
		if b.file() == "" && isForeign || b.file() != "" && path.Base(b.file()) != config.FileName {
			continue
		}
		seen++
		_, invalid := config.Read(source.FromMap(".", map[string]string{config.FileName: b.text}))
		for _, d := range invalid {
			problems = append(problems, fmt.Sprintf("%s: %s: %s", p.at(b.line+d.Line-1), d.Summary, d.Detail))
		}
	}
	return problems, seen
}
