package bundle

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// The keywords whose values are a schema or a list of them, and those that hold schemas by name.
var (
	schemaKeywords = []string{
		"items", "additionalItems", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else", "allOf", "anyOf", "oneOf",
	}
	schemaMapKeywords = []string{"properties", "patternProperties", "dependencies"}
	// With every reference inlined, these could only send a validator to the network.
	droppedKeywords = []string{"$ref", "$id", "$schema", "$md", "definitions", "$defs"}
	// A typo in one of these would leave a value unprotected.
	guardKeywords = []string{"$md.sensitive", "$md.immutable"}
)

// inliner replaces each $ref of a schema with what it names.
type inliner struct {
	*Types
	open       []*node // the targets that are being inlined
	nodes      int
	unresolved bool
	diags      diag.List
}

// schemaFile is the file that a schema is written in.
type schemaFile struct {
	name string
	root *node // what "#" means
}

func (r *inliner) inline(n *node, in schemaFile, depth int) *node {
	r.nodes++
	if r.nodes > maxNodes || depth > maxDepth {
		if !r.diags.HasErrors() {
			r.diags = append(r.diags, diag.Errorf("Schema is too large", "With its references filled in, it has more than %d parts or %d levels.", maxNodes, maxDepth).At(n.pos))
		}
		return object(n.pos)
	}
	if n.isList() {
		out := &node{pos: n.pos, items: make([]*node, len(n.items))}
		for i, item := range n.items {
			out.items[i] = r.inline(item, in, depth+1)
		}
		return out
	}
	if !n.isObject() {
		return n
	}
	out := object(n.pos)
	if ref := n.get("$ref"); ref != nil {
		maps.Copy(out.fields, r.inlineRef(ref, in, depth).fields)
	}
	// A key beside $ref replaces the target's.
	for _, key := range n.keys() {
		switch field := n.fields[key]; {
		case slices.Contains(droppedKeywords, key):
		case field.isNull() && key != "const" && key != "default": // a key that YAML has with nothing under it
		case slices.Contains(guardKeywords, key) && !field.isTrue() && field.scalar != false:
			r.diags = append(r.diags, diag.Errorf("Invalid annotation", "%s must be true or false, without quotes.", key).At(field.pos))
		case slices.Contains(schemaKeywords, key):
			out.fields[key] = r.inline(field, in, depth+1)
		case slices.Contains(schemaMapKeywords, key) && field.isObject():
			named := object(field.pos)
			for _, name := range field.keys() {
				named.fields[name] = r.inline(field.fields[name], in, depth+1)
			}
			out.fields[key] = named
		default:
			if hint := diag.Suggest(key, guardKeywords); hint != "" && field.isTrue() && !slices.Contains(guardKeywords, key) && key != "$md.copyable" {
				r.diags = append(r.diags, diag.Warnf("Unknown annotation", "%s has no effect.%s", key, hint).At(field.pos))
			}
			out.fields[key] = field
		}
	}
	return out
}

// inlineRef returns the inlined target of a reference. A reference that is not found, or that is recursive, allows any
// value.
func (r *inliner) inlineRef(ref *node, in schemaFile, depth int) *node {
	target, there := r.find(ref, in)
	if target == nil || slices.Contains(r.open, target) {
		return object(ref.pos)
	}
	r.open = append(r.open, target)
	defer func() { r.open = r.open[:len(r.open)-1] }()
	return r.inline(target, there, depth+1)
}

func (r *inliner) find(ref *node, in schemaFile) (*node, schemaFile) {
	invalid := func(detail string, args ...any) (*node, schemaFile) {
		r.diags = append(r.diags, diag.Errorf("Invalid $ref", detail, args...).At(ref.pos))
		return nil, in
	}
	if ref.text() == "" {
		return invalid("Give a type's name, a relative path or a URL. In YAML, one that starts with # needs quotes.")
	}
	address, pointer, _ := strings.Cut(ref.text(), "#")
	if address != "" {
		name := r.locate(address, in)
		if name == "" && isPath(address) && !isURL(address) {
			return invalid("There is no file %s in the repository or in a --types folder. A path starts at the folder of the file that has it.", address)
		}
		if name == "" {
			r.unresolved = true
			r.diags = append(r.diags, diag.Warnf("Type not found",
				"No --types folder has %s, so values of that type are not validated, and none of their fields is hidden. "+
					"Add --types DIR. A server also looks in the stack's folder named types.", withoutCredentials(address)).At(ref.pos))
			return nil, in
		}
		root, diags := r.read(name)
		r.diags = append(r.diags, diags...)
		if diags != nil {
			return nil, in
		}
		in = schemaFile{name, schemaIn(name, root)}
	}
	target := in.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		if unescaped, err := url.PathUnescape(step); err == nil {
			step = unescaped
		}
		target = target.get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	if !target.isObject() || pointer != "" && pointer[0] != '/' {
		return invalid("There is no schema at %s. Check what follows the #, and that the file holds a JSON Schema.", withoutCredentials(ref.text()))
	}
	return target, in
}

func (r *inliner) locate(address string, in schemaFile) string {
	switch name := path.Join(path.Dir(in.name), address); {
	case isURL(address):
		return r.byURL(address)
	case !isPath(address):
		return r.byName(typeName(address))
	default:
		if _, ok := r.tree.File(name); ok {
			return name
		}
	}
	// A type may refer to a file outside its own folder, which another --types folder supplies.
	if r.shown(in.name) != in.name {
		return r.byURL(address)
	}
	return ""
}

func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil || !isURL(address) {
		return address
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
