// Package bundle reads Massdriver bundles into the stack model, as a stack of their own or as a component's source.
//
// That includes validating their params, connections and artifacts, and emulating the part of Massdriver's API that their
// provider calls.
package bundle

import (
	"maps"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// ManifestName is the file that makes a folder a bundle.
const ManifestName = filenames.BundleManifest

// Bundle is a manifest with its types and steps. It does not change once loaded.
type Bundle struct {
	Name  string
	Dir   string
	Steps []*Step

	tree                           *source.Tree
	pos                            diag.Pos
	params, connections, artifacts section
	envs                           map[string]*program
	secrets                        map[string]*node
}

// section is params, connections or artifacts.
type section struct {
	schema
	word       string            // what one of its properties is called
	types      map[string]string // the name of each property's type, if it has one
	isParams   bool
	unresolved bool
	properties map[string]*node // including those that exist only under a condition
}

// Has reports whether a folder of the tree has a manifest.
func Has(tree *source.Tree, dir string) bool {
	_, ok := tree.File(path.Join(dir, ManifestName))
	return ok
}

// Load reads the bundle in a folder. It is nil if there are errors.
func Load(types *Types, dir string) (*Bundle, diag.List) {
	file := path.Join(dir, ManifestName)
	root, diags := types.read(file)
	if diags != nil {
		return nil, diags
	}
	b := &Bundle{Name: root.get("name").text(), Dir: dir, tree: types.tree, pos: diag.Pos{File: file}}
	switch {
	case !root.isObject():
		return nil, diag.List{diag.Errorf("Invalid manifest", "It must be a mapping, with keys such as name, params, connections and artifacts.").At(b.pos)}
	case root.get("schema").isObject() && root.get("params") == nil:
		return nil, diag.List{diag.Errorf("This is a type, not a bundle", "Run Terrace in the folder of a bundle, and name this one with --types.").At(b.pos)}
	}
	b.params.isParams = true
	diags = slices.Concat(
		b.params.load(types, file, root, "params", "param"),
		b.connections.load(types, file, root, "connections", "connection"),
		b.artifacts.load(types, file, root, "artifacts", "artifact"),
		b.loadApp(root.get("app")),
	)
	diags = append(diags, b.loadSteps(root.get("steps"))...).Unique()
	if diags.HasErrors() {
		return nil, diags
	}
	return b, diags
}

func (s *section) load(types *Types, file string, root *node, key, word string) diag.List {
	written := root.get(key)
	if written.isNull() {
		written = object(diag.Pos{File: file})
	}
	s.word, s.node = word, object(written.pos)
	if !written.isObject() {
		return diag.List{diag.Errorf("Invalid "+key, "It must be a JSON Schema, with each %s under properties.", word).At(written.pos)}
	}
	r := &inliner{Types: types}
	inlined := r.inline(written, schemaFile{file, written}, 0)
	s.unresolved, s.properties, s.types = r.unresolved, allProperties(inlined), map[string]string{}
	for _, name := range written.get("properties").keys() {
		s.types[name] = typeName(written.get("properties", name, "$ref").text())
	}
	var invalid diag.List
	s.schema, invalid = compileSchema(inlined)
	return append(r.diags, invalid...)
}

func (b *Bundle) loadApp(app *node) (diags diag.List) {
	b.envs, b.secrets = map[string]*program{}, map[string]*node{}
	for _, n := range []*node{app, app.get("envs"), app.get("secrets")} {
		if !n.isNull() && !n.isObject() {
			diags = append(diags, diag.Errorf("Invalid app", "app, and envs and secrets within it, are mappings by name.").At(n.pos))
		}
	}
	for _, name := range app.get("envs").keys() {
		p, invalid := compileSetting(app.get("envs", name), "app.envs."+name)
		b.envs[name], diags = p, append(diags, invalid...)
	}
	if secrets := app.get("secrets"); secrets.isObject() {
		maps.Copy(b.secrets, secrets.fields)
	}
	return diags
}

// compileSetting reads a value of the manifest. A string is a jq program; any other value is a constant.
func compileSetting(n *node, what string) (*program, diag.List) {
	text, isText := n.scalar.(string)
	if !isText {
		text = compact(n.plain())
	}
	return compileJQ(text, what, n.pos)
}

// inputs returns a variable for each value that the bundle takes: params, connections, secrets and md_metadata.
// None has a type, since the schemas decide.
func (b *Bundle) inputs() map[string]stack.Variable {
	inputs := map[string]stack.Variable{metadataName: untyped(nil, b.pos)}
	for name, secret := range b.secrets {
		v := untyped(nil, secret.pos)
		v.Typed, v.Sensitive = false, true
		inputs[name] = v
	}
	for _, s := range []section{b.params, b.connections} {
		for name, property := range s.properties {
			inputs[name] = untyped(property, property.pos)
		}
	}
	return inputs
}

// Artifacts returns the artifacts that the bundle declares, as outputs.
func (b *Bundle) Artifacts() map[string]stack.Output {
	outputs := map[string]stack.Output{}
	for name, property := range b.artifacts.properties {
		outputs[name] = stack.Output{Pos: property.pos}
	}
	return outputs
}

// ConnectionType returns the name of a connection's type, or "" if it names none.
func (b *Bundle) ConnectionType(name string) string { return b.connections.types[name] }

// ArtifactType returns the name of an artifact's type, or "" if it names none.
func (b *Bundle) ArtifactType(name string) string { return b.artifacts.types[name] }
