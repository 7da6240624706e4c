package bundle

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// Step is one module of a bundle, with a state of its own.
type Step struct {
	Name   string
	Pos    diag.Pos
	Module *stack.Module // with the variables that a run generates
	Guards stack.Guards

	bundle    *Bundle
	engine    stack.EngineName // "" if the manifest names none
	config    map[string]*program
	templates map[string]*program // by artifact
	generated map[string][]byte
}

// defaultStep is the folder of the only step of a bundle that lists none.
const defaultStep = "src"

var stepKeys = []string{"path", "provisioner", "skip_on_delete", "config"}

var (
	templateName = regexp.MustCompile(`^(?:artifact|resource)_(.+)\.jq$`)
	notInName    = regexp.MustCompile(`[^\pL\pN_-]+`)
	wildcard     = regexp.MustCompile(`\?|\{[^}]*\}|\*\*`)
)

func (b *Bundle) loadSteps(steps *node) (diags diag.List) {
	written := steps.list()
	switch {
	case !steps.isNull() && !steps.isList():
		return diag.List{diag.Errorf("Invalid steps", "It must be a list, in which each item has a path and a provisioner.").At(steps.pos)}
	case len(written) == 0:
		written = []*node{{pos: b.pos, fields: map[string]*node{"path": {pos: b.pos, scalar: defaultStep}}}}
	}
	for _, n := range written {
		s := &Step{bundle: b, Pos: n.pos}
		diags = append(diags, s.load(n)...)
		if i := slices.IndexFunc(b.Steps, func(have *Step) bool { return have.Name == s.Name }); i >= 0 && s.Name != "" {
			diags = append(diags, diag.Errorf("Duplicate step", "The step at line %d is also called %s. Give each a folder of its own.", b.Steps[i].Pos.Line, s.Name).At(s.Pos))
		}
		b.Steps = append(b.Steps, s)
	}
	return diags
}

func (s *Step) load(n *node) diag.List {
	b, folder := s.bundle, strings.ReplaceAll(n.get("path").text(), `\`, "/")
	invalid := func(key, summary, detail string, args ...any) diag.List {
		return diag.List{diag.Errorf(summary, detail, args...).At(n.nearest([]string{key}))}
	}
	switch provisioner := strings.ToLower(n.get("provisioner").text()); {
	case strings.Contains(provisioner, "opentofu"):
		s.engine = stack.Tofu
	case strings.Contains(provisioner, "terraform"):
		s.engine = stack.Terraform
	case !n.get("provisioner").isNull():
		return invalid("provisioner", "Unsupported provisioner",
			"This step uses %q. Terrace runs terraform and opentofu steps, not Helm, Bicep or other ones. Deploy it with its own tool, or wrap it in a Terraform module.", provisioner)
	}
	dir := path.Join(b.Dir, folder)
	switch skip := n.get("skip_on_delete"); {
	case folder == "" || path.IsAbs(folder):
		return invalid("path", "Invalid step", "A step needs a path: the folder of its module, from the folder of %s.", ManifestName)
	case !module.Has(b.tree, dir):
		return invalid("path", "Step has no module", "There are no .tf or .tofu files in %s. Put the module there, or name its folder as the path of a step.", dir)
	case !skip.isNull() && !skip.isTrue() && skip.scalar != false:
		return invalid("skip_on_delete", "Invalid step", "skip_on_delete must be true or false, without quotes.")
	}
	s.Name = strings.Trim(notInName.ReplaceAllString(path.Clean(folder), "-"), "-")
	if s.Name == "" {
		s.Name = string(addr.Main)
	}
	s.Guards = stack.Guards{Retain: n.get("skip_on_delete").isTrue(), Immutable: immutables(b.params.node, nil)}
	var diags diag.List
	s.Module, diags = module.Read(b.tree, dir)
	for _, key := range n.keys() {
		if !slices.Contains(stepKeys, key) {
			diags = append(diags, diag.Warnf("Unknown step key", "%s has no effect. A step has %s.", key, strings.Join(stepKeys, ", ")).At(n.get(key).pos))
		}
	}
	return slices.Concat(diags, s.addVariables(), s.loadConfig(n.get("config")), s.loadTemplates(), s.loadValidations())
}

func (s *Step) loadTemplates() (diags diag.List) {
	b := s.bundle
	s.templates = map[string]*program{}
	for _, e := range b.tree.ReadDir(s.Module.Dir) {
		m := templateName.FindStringSubmatch(e.Name)
		if m == nil || e.IsDir {
			continue
		}
		name, at := m[1], diag.Pos{File: path.Join(s.Module.Dir, e.Name), Line: 1}
		text, err := b.tree.ReadValidText(at.File)
		twice := slices.ContainsFunc(append(slices.Clone(b.Steps), s), func(have *Step) bool { return have.templates[name] != nil })
		switch {
		case err != nil:
			diags = append(diags, diag.From(err)...)
		case b.artifacts.properties[name] == nil:
			diags = append(diags, b.undeclaredArtifact(name, "This template").At(at))
		case twice:
			diags = append(diags, diag.Errorf("Artifact is made twice", "Another template also makes %s. Remove one of the two.", name).At(at))
		default:
			p, invalid := compileJQ(string(text), "the template of artifact "+name, at)
			s.templates[name], diags = p, append(diags, invalid...)
		}
	}
	return diags
}

func (b *Bundle) undeclaredArtifact(name, maker string) diag.Diagnostic {
	return diag.Errorf("Undeclared artifact", "%s makes %q, which is not under artifacts.properties in %s. Add it there, or correct the name.%s",
		maker, name, ManifestName, diag.Suggest(name, keys(b.artifacts.properties)))
}

func (s *Step) loadValidations() diag.List {
	file := path.Join(s.Module.Dir, filenames.BundleValidations)
	if _, ok := s.bundle.tree.File(file); !ok {
		return nil
	}
	root, diags := readDocument(s.bundle.tree, file, file)
	if diags != nil {
		return diags
	}
	patterns := root.get("do_not_delete")
	s.Guards.ProtectPos = root.nearest([]string{"do_not_delete"})
	if !root.isObject() || !patterns.isNull() && !patterns.isList() || slices.ContainsFunc(patterns.list(), func(n *node) bool { return n.text() == "" }) {
		return diag.List{diag.Errorf("Invalid validations.json", `Write it as {"do_not_delete": ["aws_s3_bucket.main"]}.`).At(s.Guards.ProtectPos)}
	}
	for _, key := range root.keys() {
		if key != "do_not_delete" && root.get(key).isList() {
			diags = append(diags, diag.Warnf("Unknown validation", "%s has no effect. Only do_not_delete protects resources.", key).At(root.get(key).pos))
		}
	}
	for _, pattern := range patterns.list() {
		// addr.Pattern has only *. Turning the narrower wildcards into it may protect more resources, never fewer.
		s.Guards.Protect = append(s.Guards.Protect, addr.Pattern(wildcard.ReplaceAllString(strings.ReplaceAll(pattern.text(), `\`, ""), "*")))
	}
	return diags
}
