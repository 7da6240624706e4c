package config

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// Builtins names the templates that come with Terrace.
var Builtins = []string{"aws-nacl", "azure-nsg", "gcp-firewall"}

// JSON is left out: it has no comments, so it could not carry the generated-file header.
var outputExtensions = []string{".tf", ".tofu", ".tfvars", ".hcl"}

// Generate says how one file is made from an inventory. Exactly one of Template and Builtin is set.
type Generate struct {
	Name      string
	Inventory string
	Firewall  string // the inventory key that holds UFW rules, or ""
	Template  string
	Builtin   string
	Output    string
	Pos       diag.Pos
}

func (c *Config) decodeGenerate(name string, s *section) {
	before := len(*s.diags)
	g := Generate{Name: name, Pos: s.pos}
	if !addr.ValidName(name) {
		s.report(diag.Errorf("Invalid generate name", "%s", NameRule).At(s.pos))
	}
	g.Inventory = s.file("inventory")
	s.text("firewall", &g.Firewall)
	g.Template = s.file("template")
	s.text("builtin", &g.Builtin)
	g.Output = s.file("output")
	if len(*s.diags) == before {
		c.checkGenerate(g, s)
	}
	if len(*s.diags) == before {
		c.Generate = append(c.Generate, g)
	}
}

// file returns a setting that is one path, or "".
func (s *section) file(key string) string {
	var text string
	if !s.text(key, &text) || text == "" {
		return ""
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		s.invalid(key, `Give a path on one line, with "/" between folders.`)
	}
	return s.path(Item{text, s.at(key)})
}

func (c *Config) checkGenerate(g Generate, s *section) {
	missing := func(key, remedy string) {
		s.report(diag.Errorf("The generate block has no "+key, "%s", remedy).At(s.pos))
	}
	if g.Inventory == "" {
		missing("inventory", `Name a CUE, JSON or YAML file, such as inventory = "inventory.cue".`)
	}
	switch builtins := strings.Join(Builtins, ", "); {
	case g.Template == "" && g.Builtin == "":
		missing("template", "Set template to a Jinja2 file, or builtin to one of "+builtins+".")
	case g.Template != "" && g.Builtin != "":
		s.invalid("builtin", "Set template or builtin, not both.")
	case g.Template != "" && !fs.ValidPath(g.Template):
		s.invalid("template", "A template must be inside the stack's folder.")
	case g.Builtin != "" && !slices.Contains(Builtins, g.Builtin):
		s.invalid("builtin", "%q is not one of %s.%s", g.Builtin, builtins, diag.Suggest(g.Builtin, Builtins))
	case g.Builtin != "" && g.Firewall == "":
		missing("firewall", `A built-in template needs the inventory key that holds the rules, such as firewall = "nacl".`)
	}
	// Some file systems ignore case.
	twin := slices.IndexFunc(c.Generate, func(o Generate) bool { return strings.EqualFold(o.Output, g.Output) })
	switch {
	case g.Output == "":
		missing("output", `Name the file to write, such as output = "`+g.Name+`.tf".`)
	case !fs.ValidPath(g.Output) || strings.Contains("/"+g.Output, "/."):
		s.invalid("output", "The output must be inside the stack's folder, and not hidden.")
	case !slices.Contains(outputExtensions, path.Ext(g.Output)):
		s.invalid("output", "The output is HCL, so its name must end in one of %s.", strings.Join(outputExtensions, ", "))
	case g.Output == g.Template || g.Output == FileName:
		s.invalid("output", "%s is an input. Give the output another name.", g.Output)
	case twin >= 0:
		s.invalid("output", "The generate block at %s writes the same file. Give each its own.", c.Generate[twin].Pos)
	}
}
