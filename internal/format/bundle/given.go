package bundle

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// The documents that a bundle takes from a command, named after their flags.
const (
	Params      stack.Document = "params"
	Connections stack.Document = "connections"
	Preset      stack.Document = "preset" // its text is the name of one of params.examples
)

const presetKey = "__name"

// gathering collects one deployment's values. A later place replaces a whole param or connection.
type gathering struct {
	*deployment
	values map[string]Value
	diags  diag.List
}

// gather collects the values in order of rising precedence: a preset, TF_VAR_, the deployment's files, the secret store,
// --params and --connections, --var.
func (d *deployment) gather(scope stack.Scope) (map[string]Value, diag.List) {
	g := &gathering{deployment: d, values: map[string]Value{}}
	documents := map[stack.Document][]stack.Given{}
	for _, given := range scope.Given {
		documents[given.Document] = append(documents[given.Document], given)
	}
	for _, given := range documents[Preset] {
		g.addPreset(given.Text)
	}
	env, diags := d.EnvVariables(scope)
	resolved, problems := vars.Resolve(d.variables, vars.Sources{Tree: d.bundle.tree, Files: d.varFiles, Env: env, Given: documents[""], Secrets: scope.Secrets})
	g.diags = slices.Concat(g.diags, diags, problems)
	add := func(kinds ...stack.OriginKind) {
		for name, input := range resolved {
			if slices.Contains(kinds, input.Origin.Kind) {
				g.set(name, Value{Input: input, lines: g.linesOf(name, input.Origin)})
			}
		}
	}
	add(stack.FromEnvironment, stack.FromFile)
	for _, file := range d.documents {
		root, diags := readDocument(d.bundle.tree, file.name, file.name)
		g.addDocument(file.kind, stack.FromFile, root, diags)
	}
	add(stack.FromSecret)
	for _, given := range slices.Concat(documents[Params], documents[Connections]) {
		root, diags := parseDocument(given.Origin.File, []byte(given.Text))
		g.addDocument(given.Document, stack.FromFlag, root, diags)
	}
	add(stack.FromFlag)
	return g.values, g.diags
}

func (g *gathering) set(name string, v Value) {
	if weaker, set := g.values[name]; set {
		v.Overridden = slices.Concat(v.Overridden, []stack.Origin{weaker.Origin}, weaker.Overridden)
	}
	g.values[name] = v
}

func (g *gathering) addPreset(name string) {
	var names []string
	for _, preset := range g.bundle.params.get("examples").list() {
		if strings.EqualFold(preset.get(presetKey).text(), name) {
			g.addDocument(Params, stack.FromFile, preset, nil)
			return
		}
		names = append(names, strconv.Quote(preset.get(presetKey).text()))
	}
	g.diags = append(g.diags, diag.Errorf("No preset named "+name, "The presets under params.examples are: %s.", cmp.Or(strings.Join(names, ", "), "(none)")).At(g.bundle.params.pos))
}

func (g *gathering) addDocument(kind stack.Document, origin stack.OriginKind, root *node, diags diag.List) {
	own, other := g.bundle.params, g.bundle.connections
	if kind == Connections {
		own, other = other, own
	}
	g.diags = append(g.diags, diags...)
	if !root.isNull() && !root.isObject() {
		g.diags = append(g.diags, invalidFile("It must hold an object with each %s under its name.", own.word).At(root.pos))
	}
	for _, name := range root.keys() {
		n := root.get(name)
		switch _, declared := g.variables[name]; {
		case name == presetKey || name == "$schema":
		case own.properties[name] == nil && other.properties[name] != nil:
			g.diags = append(g.diags, diag.Errorf("Not a "+own.word, "%s is a %s. Move it to the file of %ss.", name, other.word, other.word).At(n.pos))
		case declared:
			g.set(name, Value{Input: stack.Input{Value: n.value(), Origin: stack.Origin{Kind: origin, Pos: n.pos}}, lines: n, exact: true})
		default:
			report := diag.Warnf
			if extra := own.get("additionalProperties"); extra != nil && extra.scalar == false {
				report = diag.Errorf
			}
			g.diags = append(g.diags, report("Unknown "+own.word, "%s has no %s %q, so this value is not used.%s",
				ManifestName, own.word, name, diag.Suggest(name, keys(own.properties))).At(n.pos).WithCode(vars.Undeclared))
		}
	}
}

// checkGiven refuses a file from --params or --connections that is empty.
func checkGiven(given []stack.Given) (diags diag.List) {
	for _, g := range given {
		if g.Document != Params && g.Document != Connections {
			continue
		}
		if root, problems := parseDocument(g.Origin.File, []byte(g.Text)); problems == nil && root.isNull() {
			diags = append(diags, emptyDocument(g.Document, g.Origin.File))
		}
	}
	return diags
}

// emptyDocument is the error for an empty file, such as a failed export or download leaves. Accepting it would reset every
// value to its default.
func emptyDocument(kind stack.Document, file string) diag.Diagnostic {
	return diag.Errorf("File is empty", "It sets no %s, so each would take its default. Restore its content, or write {} if that is intended.", kind).At(diag.Pos{File: file})
}

// linesOf finds where the parts of a value are in one of the deployment's variable files.
func (g *gathering) linesOf(name string, origin stack.Origin) *node {
	if !slices.Contains(g.varFiles, origin.File) {
		return nil
	}
	file, _ := module.ParseFile(g.bundle.tree, origin.File)
	if file == nil {
		return nil
	}
	attrs, _ := file.Body.JustAttributes()
	if attrs[name] == nil {
		return nil
	}
	return positionsOf(attrs[name].Expr, origin.Pos)
}

// positionsOf returns a node with the shape and the line numbers of an expression, but none of its values.
func positionsOf(expr hcl.Expression, pos diag.Pos) *node {
	n := &node{pos: pos}
	items, _ := hcl.ExprList(expr)
	for _, item := range items {
		n.items = append(n.items, positionsOf(item, diag.PosOf(item.Range())))
	}
	pairs, _ := hcl.ExprMap(expr)
	if len(pairs) > 0 {
		n.fields = map[string]*node{}
	}
	for _, pair := range pairs {
		if key, _ := pair.Key.Value(nil); key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
			n.fields[key.AsString()] = positionsOf(pair.Value, diag.PosOf(pair.Key.Range()))
		}
	}
	return n
}

// Variables returns all that may be given a value: the bundle's inputs, and the other variables of its steps.
func (b *Bundle) Variables() map[string]stack.Variable {
	all := map[string]stack.Variable{}
	for _, s := range b.Steps {
		maps.Copy(all, s.Module.Variables)
	}
	for name, v := range b.inputs() {
		v.HoldsSecret = v.HoldsSecret || slices.ContainsFunc(b.Steps, func(s *Step) bool { return s.Module.Variables[name].Sensitive })
		all[name] = v
	}
	return all
}

// documentFile is a deployment's own file of params or of connections.
type documentFile struct {
	name string
	kind stack.Document
}

// Owner returns the deployment that a file in env_vars is for, or "" for any other file.
func Owner(file string) string {
	if name, _, ok := deploymentOf(path.Base(file)); ok && path.Dir(file) == envVars {
		return name
	}
	return ""
}

// deploymentOf says which deployment a file in env_vars is for, and its kind unless it is a variable file.
func deploymentOf(base string) (name string, kind stack.Document, ok bool) {
	if strings.HasPrefix(base, ".") {
		return "", "", false
	}
	if name, ok := strings.CutSuffix(strings.TrimSuffix(base, ".json"), ".tfvars"); ok {
		return name, "", true
	}
	for _, kind := range []stack.Document{Params, Connections} {
		if name, ok := strings.CutSuffix(stem(base), "."+string(kind)); ok && IsDocument(base) {
			return name, kind, true
		}
	}
	return "", "", false
}
